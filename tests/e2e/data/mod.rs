//! Exports as tables, and what `sql` and `chart` make of a result.

mod cache;
mod chart;
mod functions;
mod reading;
mod saving;
mod sources;
mod totals;
mod workbooks;

use serde_json::{Value, json};

use crate::support::{Called, User};

const ORDERS: &str = "sku,qty,date\n007,2,2026-06-01\nTEA,3,2026-06-30\nTEA,9,2026-07-01\n";

impl User {
    fn sql(&self, database: &str, query: &str) -> Called {
        self.call("sql", json!({ "database": database, "query": query }))
    }

    /// The rows of a result that must have no warnings.
    #[track_caller]
    fn rows(&self, database: &str, query: &str) -> Value {
        let mut result = self.sql(database, query).json();
        assert_eq!(result.get("warnings"), None, "{result}");
        result["rows"].take()
    }

    #[track_caller]
    fn schema(&self, database: &str) -> String {
        self.sql(database, ".schema").ok()
    }
}
