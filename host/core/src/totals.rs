//! What a run has used, and amounts of money.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

use crate::{Denial, Event, Usage};

/// Sums up the events that it is shown.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// Of every request, those for compaction included.
    pub usage: Usage,
    pub denials: BTreeSet<Denial>,
}

impl Totals {
    pub fn add(&mut self, event: Event<'_>) {
        match event {
            Event::Usage(usage) => self.usage += *usage,
            Event::ToolExecutionEnd { result, .. } => {
                self.denials.extend(result.receipt.denials.iter().cloned());
            }
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.usage.prompt() == 0 && self.usage.output == 0 && self.denials.is_empty()
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Usage { output, cache_read, cost, .. } = self.usage;
        write!(f, "{} tokens in ({cache_read} cached), {output} out; ", self.usage.prompt())?;
        match cost {
            Some(cost) => write!(f, "cost ${:.4}; ", cost.total)?,
            None => write!(f, "cost unknown; ")?,
        }
        let denials = self.denials.len();
        write!(f, "{denials} denial{}", if denials == 1 { "" } else { "s" })
    }
}

/// US dollars, above zero.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub struct Dollars(f64);

const NOT_DOLLARS: &str = "give a number of US dollars above 0, such as 2.50";

impl Dollars {
    pub fn get(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        (amount.is_finite() && amount > 0.0).then_some(Self(amount)).ok_or(NOT_DOLLARS)
    }
}

impl FromStr for Dollars {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let amount: f64 = text.trim().trim_start_matches('$').parse().map_err(|_| NOT_DOLLARS)?;
        amount.try_into()
    }
}

impl fmt::Display for Dollars {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${}", self.0)
    }
}
