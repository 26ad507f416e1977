//! PostgreSQL. The statement becomes a cursor, which only a query can, inside a read-only
//! transaction that is always rolled back.

mod address;
mod forbidden;
mod values;

use std::pin::pin;

use anyhow::{Result, anyhow, bail};
use futures_util::TryStreamExt;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, SimpleQueryMessage};
use tokio_util::task::AbortOnDropHandle;

pub(super) use self::address::Address;
use self::values::{Param, value};
use super::{Collector, ONE_STATEMENT, READ_ONLY, check_param_count, too_slow};
use crate::Limits;
use crate::bindings::sql::{Table, Value};

/// A read-only transaction does not keep these powers from the server's files and programs.
/// A query can switch to any role that its own is a member of, so those count too.
const DANGEROUS_POWER: &str = "
    WITH reachable AS (
        SELECT oid, rolname, rolsuper FROM pg_catalog.pg_roles
        WHERE pg_catalog.pg_has_role(session_user, oid, 'MEMBER')
    )
    (SELECT 'is a superuser, or can become one' FROM reachable WHERE rolsuper)
    UNION ALL
    (SELECT 'is a member of ' || rolname FROM reachable
     WHERE rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program'))
    UNION ALL
    (SELECT 'can run ' || proname FROM pg_catalog.pg_proc AS function, reachable
     WHERE proname IN ('pg_read_file', 'pg_read_binary_file', 'pg_ls_dir', 'pg_stat_file', 'lo_import',
                       'lo_export', 'pg_file_write', 'pg_file_rename', 'pg_file_unlink', 'dblink',
                       'dblink_exec', 'dblink_connect', 'dblink_connect_u')
       AND prolang IN (12, 13) -- internal and C: the others only wrap these
       AND pg_catalog.has_function_privilege(reachable.oid, function.oid, 'EXECUTE'))
    LIMIT 1";

pub(crate) struct Connection {
    client: Client,
    _task: AbortOnDropHandle<()>,
}

impl Connection {
    pub(super) async fn open(address: &Address, limits: &Limits) -> Result<Self> {
        let connected = tokio::time::timeout(limits.query_time, address.connect()).await;
        let (client, task) = connected.map_err(|_| anyhow!("its server does not answer"))??;
        for message in client.simple_query(DANGEROUS_POWER).await.map_err(explain)? {
            if let SimpleQueryMessage::Row(row) = message {
                bail!(
                    "its role {}, so a query could reach the server's files or programs; the user \
                     can bind it with a role that has only SELECT",
                    row.get(0).unwrap_or_default()
                );
            }
        }
        Ok(Self { client, _task: task })
    }

    pub(super) async fn query(
        &mut self,
        statement: &str,
        params: &[Value],
        limits: &Limits,
    ) -> Result<Table> {
        forbidden::check(statement)?;
        // The server has the same limit, so that it stops working even if this process is killed.
        let table =
            tokio::time::timeout(limits.query_time, self.collect(statement, params, limits)).await;
        table.map_err(|_| too_slow(limits))?.map_err(|error| match error.downcast::<tokio_postgres::Error>() {
            Ok(error) if error.code() == Some(&SqlState::QUERY_CANCELED) => too_slow(limits),
            Ok(error) if error.as_db_error().is_none() => {
                anyhow!("the connection ended: the server went away, or the result was far too large")
            }
            Ok(error) => explain(error),
            Err(other) => other,
        })
    }

    async fn collect(&self, statement: &str, params: &[Value], limits: &Limits) -> Result<Table> {
        let (client, milliseconds) =
            (&self.client, limits.query_time.as_millis().clamp(1, i32::MAX as u128));
        let begin = format!(
            "BEGIN READ ONLY; SET LOCAL statement_timeout = {milliseconds}; SET LOCAL DateStyle = ISO;
             SET LOCAL bytea_output = hex; SET LOCAL cursor_tuple_fraction = 1"
        );
        client.batch_execute(&begin).await?;

        // Preparing runs nothing, takes one statement only, and tells the types of the columns.
        let shape = client.prepare(statement).await?;
        check_param_count(shape.params().len(), params.len())?;
        let cursor =
            match client.prepare(&format!("DECLARE result NO SCROLL CURSOR FOR {statement}")).await
            {
                Err(error) if error.as_db_error().is_some() => bail!(READ_ONLY),
                cursor => cursor?,
            };
        client.execute_raw(&cursor, params.iter().map(Param)).await?;

        let columns = shape.columns();
        let mut result =
            Collector::new(columns.iter().map(|column| column.name().to_owned()).collect(), limits);
        // One more than is wanted shows that there are more. The count is a 32-bit number.
        let count = limits.query_rows.saturating_add(1).min(i32::MAX as usize);
        let fetch = format!("FETCH {count} FROM result; ROLLBACK");
        let mut messages = pin!(client.simple_query_raw(&fetch).await?);
        while let Some(message) = messages.try_next().await? {
            if let SimpleQueryMessage::Row(row) = message
                && !result.push(
                    columns
                        .iter()
                        .enumerate()
                        .map(|(at, column)| value(row.get(at), column.type_())),
                )?
            {
                break;
            }
        }
        Ok(result.table)
    }
}

fn explain(error: tokio_postgres::Error) -> anyhow::Error {
    let Some(said) = error.as_db_error() else { return error.into() };
    match said.hint() {
        _ if *said.code() == SqlState::READ_ONLY_SQL_TRANSACTION => anyhow!(READ_ONLY),
        _ if said.message().contains("multiple commands") => anyhow!(ONE_STATEMENT),
        Some(hint) => anyhow!("{}. {hint}", said.message()),
        None => anyhow!("{}", said.message()),
    }
}
