//! One statement, from `BEGIN` to `ROLLBACK`.

use std::pin::Pin;

use anyhow::{Result, anyhow, bail};
use futures_util::TryStreamExt;
use mortise_log::OrLog;
use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, RowStream, SimpleQueryMessage, SimpleQueryStream, Statement};

use super::link::Link;
use super::statement::Report;
use super::values::{Param, Text, value};
use crate::Limits;
use crate::bindings::sql::Value;
use crate::sql::{READ_ONLY, check_param_count, too_slow};

/// The server holds all of a `FETCH` before it sends any.
const BATCH_ROWS: usize = 10_000;

/// Dropping it closes the connection, which also ends the transaction.
pub(in crate::sql) struct Rows {
    link: Link,
    limits: Limits,
    columns: Vec<(String, Type)>,
    /// The driver looked a type up, with prepared statements of its own that it never closes.
    has_leftovers: bool,
    source: Source,
    /// How many more rows may be asked of the cursor.
    wanted: usize,
}

enum Source {
    /// The cursor, between two batches.
    Cursor,
    /// A batch, and how many rows it still has if it is a full one.
    Batch(Pin<Box<SimpleQueryStream>>, usize),
    Report(Pin<Box<RowStream>>),
    Ended,
}

impl Rows {
    pub(super) async fn start(
        link: Link,
        time_zone: Option<&str>,
        statement: &str,
        params: &[Value],
        limits: &Limits,
    ) -> Result<Self> {
        let (shape, source) = within(limits, async {
            begin(&link.client, time_zone, limits).await?;
            run(&link.client, statement, params).await
        })
        .await?;
        let columns = shape.columns().iter();
        let columns: Vec<_> =
            columns.map(|it| (it.name().to_owned(), it.type_().clone())).collect();
        let mut types = columns.iter().map(|(_, kind)| kind).chain(shape.params());
        let has_leftovers = types.any(|kind| Type::from_oid(kind.oid()).is_none());
        let wanted = limits.query_rows.saturating_add(1);
        Ok(Self { link, limits: *limits, columns, has_leftovers, source, wanted })
    }

    pub(in crate::sql) fn columns(&self) -> Vec<String> {
        self.columns.iter().map(|(name, _)| name.clone()).collect()
    }

    pub(in crate::sql) async fn next(&mut self) -> Result<Option<Vec<Value>>> {
        let limits = self.limits;
        self.link.renew_allowance();
        within(&limits, self.read()).await
    }

    async fn read(&mut self) -> Result<Option<Vec<Value>>> {
        let types = || self.columns.iter().map(|(_, kind)| kind).enumerate();
        loop {
            self.source = match &mut self.source {
                Source::Ended => return Ok(None),
                Source::Cursor if self.wanted == 0 => Source::Ended,
                Source::Cursor => {
                    let count = self.wanted.min(BATCH_ROWS);
                    self.wanted -= count;
                    // An earlier batch may have lifted the limit with `set_config`.
                    let fetch = format!("{}; FETCH {count} FROM result", time_limit(&self.limits));
                    Source::Batch(Box::pin(self.link.client.simple_query_raw(&fetch).await?), count)
                }
                Source::Batch(messages, left) => match messages.try_next().await? {
                    Some(SimpleQueryMessage::Row(row)) => {
                        *left = left.saturating_sub(1);
                        let values = types().map(|(at, kind)| value(row.try_get(at)?, kind));
                        return values.collect::<Result<_>>().map(Some);
                    }
                    Some(_) => continue,
                    None if *left == 0 => Source::Cursor,
                    None => Source::Ended,
                },
                Source::Report(rows) => match rows.try_next().await? {
                    Some(row) => {
                        let values = types().map(|(at, _)| Ok(row.try_get::<_, Text>(at)?.0));
                        return values.collect::<Result<_>>().map(Some);
                    }
                    None => Source::Ended,
                },
            };
        }
    }

    /// Gives the link back if it is fit for another statement. Otherwise it is closed in the midst
    /// of its transaction, after which a pooler lends that session to nobody.
    pub(super) async fn finish(self) -> Option<Link> {
        let is_read = !matches!(self.source, Source::Batch(_, 1..));
        if self.has_leftovers || !is_read {
            return None;
        }
        drop(self.source);
        self.link.client.batch_execute("ROLLBACK").await.or_debug("end the transaction")?;
        Some(self.link)
    }
}

async fn begin(client: &Client, time_zone: Option<&str>, limits: &Limits) -> Result<()> {
    let begin = format!(
        "BEGIN READ ONLY; {}; SET LOCAL DateStyle = ISO; SET LOCAL bytea_output = hex;
         SET LOCAL cursor_tuple_fraction = 1",
        time_limit(limits)
    );
    client.batch_execute(&begin).await?;
    if let Some(zone) = time_zone {
        let set = "SELECT pg_catalog.set_config('TimeZone', $1, true)";
        client.execute_typed(set, &[(&zone, Type::TEXT)]).await?;
    }
    Ok(())
}

/// The server has the limit too, so that it stops working even if this process is killed.
fn time_limit(limits: &Limits) -> String {
    let milliseconds = limits.query_time.as_millis().clamp(1, i32::MAX as u128);
    format!("SET LOCAL statement_timeout = {milliseconds}")
}

/// The prepared statement tells the types of the columns. Preparing runs nothing, and takes one
/// statement only.
async fn run(client: &Client, statement: &str, params: &[Value]) -> Result<(Statement, Source)> {
    let report = Report::of(statement);
    let shape = client.prepare(report.as_ref().map_or(statement, |report| &report.text)).await?;
    check_param_count(shape.params().len(), params.len())?;
    let params = params.iter().map(Param);
    let Some(report) = report else {
        client.execute_raw(&as_cursor(client, statement).await?, params).await?;
        return Ok((shape, Source::Cursor));
    };
    // Even in a read-only transaction, EXPLAIN ANALYZE would carry out a CREATE TABLE AS.
    if let Some(query) = report.explained {
        as_cursor(client, query).await?;
    }
    let rows = client.query_raw(&shape, params).await?;
    Ok((shape, Source::Report(Box::pin(rows))))
}

/// Only a query that reads can be a cursor.
async fn as_cursor(client: &Client, query: &str) -> Result<Statement> {
    match client.prepare(&format!("DECLARE result NO SCROLL CURSOR FOR {query}")).await {
        Err(error) if error.as_db_error().is_some() => bail!(READ_ONLY),
        cursor => Ok(cursor?),
    }
}

/// Holds one wait for the server to the time limit, and puts its errors in the user's terms.
async fn within<T>(limits: &Limits, work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = timeout(limits.query_time, work).await.map_err(|_| too_slow(limits))?;
    outcome.map_err(|error| match error.downcast::<tokio_postgres::Error>() {
        Ok(error) if error.code() == Some(&SqlState::QUERY_CANCELED) => too_slow(limits),
        Ok(error) if error.as_db_error().is_none() => {
            anyhow!("the connection ended: the server went away, or a row was far too large")
        }
        Ok(error) => super::explain(error),
        Err(other) => other,
    })
}
