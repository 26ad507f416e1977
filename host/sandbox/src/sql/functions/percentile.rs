//! `median` and the percentiles, as aggregates and over windows.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rusqlite::functions::{Aggregate, Context, WindowAggregate};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, Result};

use super::{PURE, real};

/// For all queries in this process. SQLite's limit on its own memory does not cover these.
const MAX_HELD: usize = 32_000_000;

/// How many numbers all samples hold.
static HELD: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy)]
struct Percentile {
    name: &'static str,
    /// The second argument that asks for the greatest number. `median` has no such argument.
    whole: Option<f64>,
    /// Whether a place between two numbers gives a blend of them, or the lower one.
    blends: bool,
}

const PERCENTILES: [Percentile; 4] = [
    Percentile { name: "median", whole: None, blends: true },
    Percentile { name: "percentile", whole: Some(100.0), blends: true },
    Percentile { name: "percentile_cont", whole: Some(1.0), blends: true },
    Percentile { name: "percentile_disc", whole: Some(1.0), blends: false },
];

pub(super) fn add_to(connection: &Connection) -> Result<()> {
    PERCENTILES.into_iter().try_for_each(|it| {
        connection.create_window_function(it.name, 1 + i32::from(it.whole.is_some()), PURE, it)
    })
}

/// The numbers of one group or window.
struct Sample {
    numbers: Vec<f64>,
    /// Set by the first answer for a window, which is then asked again at each row.
    is_kept_sorted: bool,
    /// From 0 for the least number to 1 for the greatest.
    fraction: f64,
    blends: bool,
}

impl Sample {
    fn sorted(&mut self) -> &mut Vec<f64> {
        if !std::mem::replace(&mut self.is_kept_sorted, true) {
            self.numbers.sort_unstable_by(f64::total_cmp);
        }
        &mut self.numbers
    }

    fn answer(&mut self) -> Option<f64> {
        let place = self.fraction * self.numbers.len().checked_sub(1)? as f64;
        let share = if self.blends { place.fract() } else { 0.0 };
        Some(match self.sorted()[place as usize..] {
            [lower, upper, ..] if share > 0.0 => lower * (1.0 - share) + upper * share,
            ref rest => rest[0],
        })
    }
}

impl Drop for Sample {
    fn drop(&mut self) {
        HELD.fetch_sub(self.numbers.len(), Relaxed);
    }
}

impl Percentile {
    fn fraction(&self, call: &Context<'_>) -> Result<f64> {
        let Some(whole) = self.whole else { return Ok(0.5) };
        let asked = real(call.get_raw(1)).filter(|asked| (0.0..=whole).contains(asked));
        let wrong = || self.error(&format!("takes a second argument from 0 to {whole}"));
        Ok(asked.ok_or_else(wrong)? / whole)
    }

    fn number(&self, call: &Context<'_>) -> Result<Option<f64>> {
        match call.get_raw(0) {
            ValueRef::Null => Ok(None),
            ValueRef::Integer(number) => Ok(Some(number as f64)),
            ValueRef::Real(number) if number.is_finite() => Ok(Some(number)),
            _ => Err(self.error("takes only finite numbers; CAST the rest, or leave it out")),
        }
    }

    fn error(&self, fault: &str) -> Error {
        Error::UserFunctionError(format!("{}() {fault}", self.name).into())
    }
}

impl Aggregate<Sample, Option<f64>> for Percentile {
    fn init(&self, call: &mut Context<'_>) -> Result<Sample> {
        let fraction = self.fraction(call)?;
        Ok(Sample { numbers: Vec::new(), is_kept_sorted: false, fraction, blends: self.blends })
    }

    fn step(&self, call: &mut Context<'_>, sample: &mut Sample) -> Result<()> {
        if self.fraction(call)? != sample.fraction {
            return Err(self.error("takes the same second argument for every row"));
        }
        let Some(number) = self.number(call)? else { return Ok(()) };
        if HELD.fetch_add(1, Relaxed) >= MAX_HELD {
            HELD.fetch_sub(1, Relaxed);
            return Err(self.error(&format!("holds up to {MAX_HELD} numbers; give it fewer rows")));
        }
        let at = match sample.is_kept_sorted {
            true => sample.numbers.partition_point(|&it| it <= number),
            false => sample.numbers.len(),
        };
        sample.numbers.insert(at, number);
        Ok(())
    }

    fn finalize(&self, _: &mut Context<'_>, mut sample: Option<Sample>) -> Result<Option<f64>> {
        self.value(sample.as_mut())
    }
}

impl WindowAggregate<Sample, Option<f64>> for Percentile {
    fn value(&self, sample: Option<&mut Sample>) -> Result<Option<f64>> {
        Ok(sample.and_then(Sample::answer))
    }

    fn inverse(&self, call: &mut Context<'_>, sample: &mut Sample) -> Result<()> {
        let Some(number) = self.number(call)? else { return Ok(()) };
        let numbers = sample.sorted();
        let at = numbers.partition_point(|&it| it < number);
        if numbers.get(at) == Some(&number) {
            numbers.remove(at);
            HELD.fetch_sub(1, Relaxed);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_share_a_limit_and_give_their_room_back() {
        let connection = Connection::open_in_memory().unwrap();
        add_to(&connection).unwrap();
        let median = |rows: &str| {
            let query = format!("SELECT median(column1) FROM (VALUES {rows})");
            connection.query_row(&query, [], |row| row.get::<_, f64>(0))
        };
        HELD.fetch_add(MAX_HELD - 2, Relaxed);
        let refusal = median("(1), (2), (3)").unwrap_err().to_string();
        assert!(refusal.contains("give it fewer rows"), "{refusal}");
        assert_eq!(median("(1), (2)").unwrap(), 1.5);
        assert_eq!(HELD.swap(0, Relaxed), MAX_HELD - 2);
    }
}
