//! Tries each bound database as a model would: by asking `sql` for its tables.

use std::sync::Arc;

use anyhow::Result;
use mortise::{Mortise, ToolCall};
use serde_json::json;

use super::{Mark, Report};

pub(super) async fn check(report: &mut Report, mortise: &Mortise, offline: bool) -> Result<()> {
    let has_sql = mortise.catalog().find("sql").is_ok();
    for (name, dialect) in mortise.databases() {
        let (mark, text) = match dialect {
            "postgres" if offline => (Mark::Note, "not tried, because of --offline".into()),
            _ if !has_sql => (Mark::Note, "not tried, because `sql` is not on offer".into()),
            _ => describe(mortise, name).await,
        };
        report.line(mark, "db", &format!("{name}: {text}"))?;
    }
    Ok(())
}

async fn describe(mortise: &Mortise, database: &str) -> (Mark, String) {
    let arguments = json!({ "database": database, "query": ".schema" });
    let call = ToolCall::parse("doctor", "sql", &arguments.to_string());
    let result = mortise.tools().call(&call, Arc::new(|_| {})).await;
    let text = result.text();
    if result.is_error {
        return (Mark::Failed, text);
    }
    let heading = text.lines().next().unwrap_or_default();
    (Mark::Ok, heading.trim_start_matches("-- ").to_owned())
}
