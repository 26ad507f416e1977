//! SQLite, held to reading by the engine and never by a look at the statement's text.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{ErrorCode, OpenFlags, Statement};

use super::{Collector, MAX_RESULT_BYTES, ONE_STATEMENT, READ_ONLY, check_param_count, too_slow};
use crate::Limits;
use crate::bindings::sql::{Table, Value};
use crate::gate::Gate;

/// For all of SQLite in this process. Sorts spill to disk long before it.
const HEAP_BYTES: i64 = 512 << 20;
/// Virtual machine steps between looks at the clock: a fraction of a millisecond.
const STEPS_PER_CHECK: i32 = 10_000;

/// Those that only describe the schema. Full-text search runs `data_version` by itself.
const PRAGMAS: &[&str] = &[
    "data_version",
    "foreign_key_list",
    "index_info",
    "index_list",
    "index_xinfo",
    "table_info",
    "table_list",
    "table_xinfo",
];

pub(crate) struct Connection(rusqlite::Connection);

impl Connection {
    pub(super) fn open(path: &Path) -> Result<Self> {
        super::locks::install()?;
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        // The library's message would show the path.
        let mut connection = rusqlite::Connection::open_with_flags(path, flags)
            .map_err(|_| anyhow!("its file cannot be opened"))?;
        connection.busy_timeout(Duration::from_secs(5))?;
        connection.pragma_update(None, "hard_heap_limit", HEAP_BYTES)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        // Otherwise a misspelt "column" is taken for a string, and its sum is 0.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_RESULT_BYTES.try_into()?)?;
        connection.authorizer(Some(authorize))?;
        Ok(Self(connection))
    }

    pub(super) fn query(
        &mut self,
        statement: &str,
        params: &[Value],
        limits: &Limits,
        gate: &Arc<Gate>,
    ) -> Result<Table> {
        let (deadline, watched) = (Instant::now() + limits.query_time, Arc::clone(gate));
        let is_over = move || watched.clock.is_stopped() || Instant::now() > deadline;
        self.0.progress_handler(STEPS_PER_CHECK, Some(is_over))?;

        self.collect(statement, params, limits).map_err(|error| match error.downcast_ref() {
            Some(rusqlite::Error::MultipleStatement) => anyhow!(ONE_STATEMENT),
            Some(rusqlite::Error::SqlInputError { msg, .. }) => anyhow!("{msg}"),
            Some(failure) => match failure.sqlite_error_code() {
                Some(ErrorCode::OperationInterrupted) => too_slow(limits),
                Some(ErrorCode::AuthorizationForStatementDenied | ErrorCode::ReadOnly) => {
                    anyhow!(READ_ONLY)
                }
                _ => anyhow!("{failure}"),
            },
            None => error,
        })
    }

    fn collect(&self, statement: &str, params: &[Value], limits: &Limits) -> Result<Table> {
        let mut statement = self.0.prepare(statement)?;
        // Opening the file read-only leaves temporary tables and VACUUM INTO.
        ensure!(statement.readonly() && statement.column_count() > 0, READ_ONLY);
        bind(&mut statement, params)?;

        let columns: Vec<_> = statement.column_names().map(String::from).collect();
        let width = columns.len();
        let mut result = Collector::new(columns, limits);
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()?
            && result.push((0..width).map(|column| Ok(value(row.get_ref(column)?))))?
        {}
        Ok(result.table)
    }
}

fn authorize(context: AuthContext<'_>) -> Authorization {
    let allowed = match context.action {
        AuthAction::Select | AuthAction::Read { .. } | AuthAction::Recursive => true,
        AuthAction::Function { function_name } => {
            !matches!(function_name, "load_extension" | "fts3_tokenizer")
        }
        AuthAction::Pragma { pragma_name, .. } => {
            PRAGMAS.iter().any(|name| name.eq_ignore_ascii_case(pragma_name))
        }
        // Virtual tables prepare writes when they open. `collect` lets none of them run.
        AuthAction::Insert { .. } | AuthAction::Update { .. } | AuthAction::Delete { .. } => true,
        _ => false,
    };
    if allowed { Authorization::Allow } else { Authorization::Deny }
}

/// To SQLite `$2` is a name, numbered by where it first appears, so values go by the digits.
fn bind(statement: &mut Statement<'_>, params: &[Value]) -> Result<()> {
    let numbers = (1..=statement.parameter_count())
        .map(|slot| match statement.parameter_name(slot) {
            Some(name) => name[1..]
                .parse()
                .ok()
                .filter(|&number| number > 0)
                .context("write parameters as $1, $2 and so on"),
            None => Ok(slot),
        })
        .collect::<Result<Vec<usize>>>()?;
    check_param_count(numbers.iter().copied().max().unwrap_or(0), params.len())?;
    for (slot, number) in (1..).zip(numbers) {
        let value = match &params[number - 1] {
            Value::Null => ValueRef::Null,
            Value::Boolean(value) => ValueRef::Integer((*value).into()),
            Value::Integer(value) => ValueRef::Integer(*value),
            Value::Real(value) => ValueRef::Real(*value),
            Value::Text(text) => ValueRef::Text(text.as_bytes()),
            Value::Blob(bytes) => ValueRef::Blob(bytes),
        };
        statement.raw_bind_parameter(slot, value)?;
    }
    Ok(())
}

fn value(stored: ValueRef<'_>) -> Value {
    match stored {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(value) => Value::Integer(value),
        ValueRef::Real(value) => Value::Real(value),
        // Text that is not UTF-8 keeps its bytes, so that different values stay different.
        ValueRef::Text(bytes) => str::from_utf8(bytes)
            .map_or_else(|_| Value::Blob(bytes.into()), |text| Value::Text(text.into())),
        ValueRef::Blob(bytes) => Value::Blob(bytes.into()),
    }
}
