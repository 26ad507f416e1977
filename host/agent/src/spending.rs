//! Holds a conversation to its cap on cost.

use std::sync::Arc;

use mortise_core::{Dollars, Limit, ModelError, RunError, Usage};
use parking_lot::Mutex;

/// Clones share one account.
#[derive(Clone, Debug, Default)]
pub struct Spending {
    cap: Option<Limit<Dollars>>,
    account: Arc<Mutex<Account>>,
    /// The account that this one is a part of.
    whole: Option<Box<Self>>,
}

#[derive(Debug, Default)]
struct Account {
    spent: f64,
    /// A reply came with nothing to tell its cost by.
    has_gap: bool,
}

impl Spending {
    pub fn new(cap: Option<Limit<Dollars>>) -> Self {
        Self { cap, ..Self::default() }
    }

    /// A new account with a cap of its own, which also counts towards this one.
    pub fn part(&self, cap: Option<Limit<Dollars>>) -> Self {
        Self { whole: Some(self.clone().into()), ..Self::new(cap) }
    }

    pub fn cap(&self) -> Option<&Limit<Dollars>> {
        self.cap.as_ref().or_else(|| self.whole.as_ref()?.cap())
    }

    pub(crate) fn add(&self, usage: &Usage) {
        self.whole.iter().for_each(|whole| whole.add(usage));
        let mut account = self.account.lock();
        match usage.cost {
            Some(cost) if cost.total > 0.0 || usage.prompt() > 0 => {
                account.spent += cost.total.max(0.0);
            }
            _ => account.has_gap = true,
        }
    }

    /// Whether another request may be sent.
    pub(crate) fn check(&self) -> Result<(), RunError> {
        self.whole.iter().try_for_each(|whole| whole.check())?;
        let Some(cap) = &self.cap else { return Ok(()) };
        let Account { spent, has_gap } = *self.account.lock();
        if spent >= cap.value.get() {
            return Err(RunError::CostCap { cap: cap.clone(), spent });
        }
        if has_gap {
            return Err(RunError::Model(ModelError::fatal(format!(
                "the server did not say what its reply used, so {} cannot be kept; go on with -c, \
                 and --max-turns in its place",
                cap.name("max_cost")
            ))));
        }
        Ok(())
    }
}
