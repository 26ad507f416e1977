//! Whether a row's numbers are the sums of other rows, and how likely that is to be chance.

use crate::number::{Mark, Number, Numeral};

/// Of some rows of one column.
#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    /// These two are by mark, which is not known until the end.
    net: [f64; 2],
    gross: [f64; 2],
    /// The numbers other than zero.
    terms: f64,
}

impl Sum {
    pub(super) fn of(numeral: Option<&Numeral>) -> Self {
        let Some(Numeral::Amount(amount)) = numeral else { return Self::default() };
        let net = Mark::ALL.map(|mark| amount.under(mark).map_or(0.0, Number::as_f64));
        Self { net, gross: net.map(f64::abs), terms: f64::from(net != [0.0; 2]) }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        self.with(other, 1.0)
    }

    pub(super) fn minus(self, other: Self) -> Self {
        self.with(other, -1.0)
    }

    fn with(self, other: Self, sign: f64) -> Self {
        let both = |a: [f64; 2], b: [f64; 2]| [a[0] + sign * b[0], a[1] + sign * b[1]];
        Self {
            net: both(self.net, other.net),
            gross: both(self.gross, other.gross),
            terms: self.terms + sign * other.terms,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Fit {
    /// The columns in which the row has the sum, and those in which it has another number.
    pub(super) hits: u32,
    pub(super) misses: u32,
    /// The most numbers that went into a hit, and the largest hit.
    pub(super) terms: f64,
    size: f64,
    /// Hit or not, a number is about as large as several others together.
    pub(super) is_large: bool,
}

impl Fit {
    pub(super) fn of(row: &[Sum], sum_of: impl Fn(usize) -> Sum) -> Self {
        let mut fit = Self::default();
        for (column, cell) in row.iter().enumerate().filter(|(_, cell)| cell.terms > 0.0) {
            let sum = sum_of(column);
            let is_large = |at: usize| cell.gross[at] * 2.0 > sum.gross[at] && sum.gross[at] > 0.0;
            let is_hit = |&at: &usize| {
                let size = cell.gross[at];
                let rounding = size * 1e-4 + (sum.terms * 0.005).min(size * 1e-3);
                (cell.net[at] - sum.net[at]).abs() < rounding
            };
            fit.is_large |= sum.terms >= 3.0 && (0..2).any(is_large);
            let Some(at) = (0..2).find(is_hit) else {
                fit.misses += 1;
                continue;
            };
            fit.hits += 1;
            // Numbers that mostly cancel out meet their own sum again and again.
            fit.terms = fit.terms.max(if is_large(at) { sum.terms } else { sum.terms.min(2.0) });
            fit.size = fit.size.max(cell.gross[at]);
        }
        fit
    }

    pub(super) fn is_better_than(self, other: Self) -> bool {
        (self.hits, self.terms) > (other.hits, other.terms)
    }

    pub(super) fn is_mostly_hits(self) -> bool {
        self.hits > 0 && self.hits >= self.misses
    }

    /// More than the chance of 1, 1, 2.
    pub(super) fn is_firm(self) -> bool {
        (self.terms >= 3.0 && self.size >= 20.0 && self.is_mostly_hits())
            || (self.terms >= 2.0 && self.hits >= 2 && self.misses == 0)
            || self.is_sure()
    }

    /// Enough with no other sign.
    pub(super) fn is_sure(self) -> bool {
        self.terms >= 10.0 && self.size >= 100.0
    }
}
