//! SQLite, held to reading by the engine and never by a look at the statement's text.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{ErrorCode, OpenFlags, Statement};
use url::Url;

use super::local::{LocalFile, Reading};
use super::{
    MAX_RESULT_BYTES, ONE_STATEMENT, READ_ONLY, Sink, catalog, check_param_count, too_slow,
};
use crate::Limits;
use crate::bindings::queries::Warning;
use crate::bindings::sql::Value;
use crate::gate::Gate;

/// For all of SQLite in this process. Sorts spill to disk long before it.
const HEAP_BYTES: i64 = 512 << 20;
/// Virtual machine steps between looks at the clock: a fraction of a millisecond.
const STEPS_PER_CHECK: i32 = 10_000;
/// They sort what does not fit in memory, as a large `GROUP BY` does.
const SORTING_THREADS: i32 = 2;
const MAX_WARNINGS: usize = 16;
const UNOPENED: &str = "its file cannot be opened";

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

pub(super) struct Connection {
    sqlite: rusqlite::Connection,
    /// Each with the name of its schema.
    files: Vec<(String, LocalFile)>,
}

/// What a statement reads. For a table of which it reads no column, the schema is not known.
#[derive(PartialEq, Eq, Hash)]
struct Read {
    schema: Option<String>,
    table: String,
    column: String,
}

impl Connection {
    pub(super) fn open(file: LocalFile) -> Result<Self> {
        super::locks::install()?;
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
            | OpenFlags::SQLITE_OPEN_NO_MUTEX
            | OpenFlags::SQLITE_OPEN_NOFOLLOW
            | OpenFlags::SQLITE_OPEN_URI;
        // The library's message would show the path.
        let sqlite = rusqlite::Connection::open_with_flags(uri(&file)?, flags)
            .map_err(|_| anyhow!(UNOPENED))?;
        sqlite.busy_timeout(Duration::from_secs(5))?;
        sqlite.pragma_update(None, "hard_heap_limit", HEAP_BYTES)?;
        sqlite.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        sqlite.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        // Otherwise a misspelt "column" is taken for a string, and its sum is 0.
        sqlite.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        sqlite.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_RESULT_BYTES.try_into()?)?;
        sqlite.set_limit(Limit::SQLITE_LIMIT_WORKER_THREADS, SORTING_THREADS)?;
        super::functions::add_to(&sqlite)?;

        let mut connection = Self { sqlite, files: Vec::new() };
        connection.first_read("main", file, |sqlite| {
            sqlite.prepare("SELECT 1 FROM sqlite_schema").map(drop)
        })?;
        Ok(connection)
    }

    /// Only before the first statement, which ends the right to.
    pub(super) fn attach(&mut self, name: &str, file: LocalFile) -> Result<()> {
        let uri = uri(&file)?;
        self.first_read(name, file, |sqlite| {
            sqlite.execute("ATTACH ?1 AS ?2", [&uri, name]).map(drop)
        })
    }

    /// In exclusive mode, a file's first read makes the index of its log in memory, and for good.
    fn first_read(
        &mut self,
        name: &str,
        file: LocalFile,
        read: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<()>,
    ) -> Result<()> {
        let set_mode = |mode| match file.reading {
            Reading::WithLog => self.sqlite.pragma_update(None, "locking_mode", mode),
            _ => Ok(()),
        };
        set_mode("EXCLUSIVE")?;
        read(&self.sqlite).map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::CannotOpen) => anyhow!(UNOPENED),
            _ => anyhow!("{error}"),
        })?;
        set_mode("NORMAL")?;
        self.files.push((name.to_owned(), file));
        Ok(())
    }

    /// Gives the rows to the sink that `start` makes for the columns. The time limit does not count
    /// the sink's share.
    pub(super) fn run<S: Sink>(
        &mut self,
        statement: &str,
        params: &[Value],
        gate: &Arc<Gate>,
        start: impl FnOnce(Vec<String>) -> Result<S>,
    ) -> Result<(S, Vec<Warning>)> {
        let limits = gate.run.limits;
        let deadline = Instant::now() + limits.query_time;
        let sink_nanoseconds = Arc::new(AtomicU64::new(0));
        let excused = Arc::clone(&sink_nanoseconds);
        let clock = Arc::clone(&gate.clock);
        let is_over = move || {
            clock.is_stopped()
                || Instant::now() > deadline + Duration::from_nanos(excused.load(Relaxed))
        };
        self.sqlite.progress_handler(STEPS_PER_CHECK, Some(is_over))?;
        let reads = self.restrict()?;

        let sink = self.step(statement, params, start, &sink_nanoseconds);
        self.files.iter().try_for_each(|(_, file)| file.check_unchanged())?;
        let sink = sink.map_err(|error| self.explain(error, statement, &limits))?;
        // The lock is not held on, since a look at the schema notes reads too.
        let reads = std::mem::take(&mut *reads.lock());
        let warnings = self.warnings(&reads, statement);
        Ok((sink, warnings))
    }

    /// Holds statements to reading, and notes what they read.
    fn restrict(&mut self) -> Result<Arc<Mutex<HashSet<Read>>>> {
        let reads = Arc::new(Mutex::new(HashSet::new()));
        let noted = Arc::clone(&reads);
        self.sqlite.authorizer(Some(move |context: AuthContext<'_>| {
            if let AuthAction::Read { table_name, column_name } = context.action {
                noted.lock().insert(Read {
                    schema: context.database_name.map(String::from),
                    table: table_name.to_owned(),
                    column: column_name.to_owned(),
                });
            }
            authorize(context)
        }))?;
        Ok(reads)
    }

    fn step<S: Sink>(
        &self,
        statement: &str,
        params: &[Value],
        start: impl FnOnce(Vec<String>) -> Result<S>,
        sink_nanoseconds: &AtomicU64,
    ) -> Result<S> {
        let mut statement = self.sqlite.prepare(statement)?;
        // Opening the file read-only leaves temporary tables and VACUUM INTO.
        ensure!(statement.readonly() && statement.column_count() > 0, READ_ONLY);
        bind(&mut statement, params)?;

        let width = statement.column_count();
        let mut sink = start(statement.column_names().map(String::from).collect())?;
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            let began = Instant::now();
            if !sink.push((0..width).map(|column| Ok(value(row.get_ref(column)?))))? {
                break;
            }
            sink_nanoseconds.fetch_add(began.elapsed().as_nanos() as u64, Relaxed);
        }
        Ok(sink)
    }

    fn explain(&self, error: anyhow::Error, statement: &str, limits: &Limits) -> anyhow::Error {
        match error.downcast_ref() {
            Some(rusqlite::Error::MultipleStatement) => anyhow!(ONE_STATEMENT),
            Some(rusqlite::Error::SqlInputError { msg, .. }) => {
                let is_unknown = msg.starts_with("no such column");
                let columns = is_unknown.then(|| catalog::columns(&self.sqlite, statement));
                anyhow!("{msg}{}", columns.flatten().unwrap_or_default())
            }
            Some(failure) => match failure.sqlite_error_code() {
                Some(ErrorCode::OperationInterrupted) => too_slow(limits),
                Some(ErrorCode::AuthorizationForStatementDenied | ErrorCode::ReadOnly) => {
                    anyhow!(READ_ONLY)
                }
                _ => anyhow!("{failure}{}", self.imported_tables().unwrap_or_default()),
            },
            None => error,
        }
    }

    /// Their names come from files and sheets, so a model may well guess wrong.
    fn imported_tables(&self) -> Option<String> {
        self.files.iter().find(|(_, file)| file.import.is_some())?;
        let tables = catalog::tables(&self.sqlite)?;
        let left_out =
            self.warnings(&HashSet::new(), "").into_iter().map(|it| format!(" {}.", it.text));
        Some(format!(". The tables are: {tables:.4000}.{}", left_out.collect::<String>()))
    }

    fn warnings(&self, reads: &HashSet<Read>, statement: &str) -> Vec<Warning> {
        let all = self.files.iter();
        let all = all.flat_map(|(schema, file)| file.warnings.iter().map(move |it| (schema, it)));
        let relevant = all.filter(|(schema, warning)| {
            let Some(table) = &warning.table else { return true };
            if let (true, Some(column)) = (warning.is_about_joins, &warning.column) {
                return catalog::may_join_to_numbers(&self.sqlite, statement, table, column);
            }
            reads.iter().any(|read| {
                read.table.eq_ignore_ascii_case(table)
                    && read.schema.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(schema))
                    && warning.column.as_ref().is_none_or(|column| *column == read.column)
            })
        });
        let mut warnings: Vec<_> = relevant
            .map(|(_, it)| Warning { column: it.column.clone(), text: it.text.clone() })
            .collect();
        if warnings.len() > MAX_WARNINGS {
            // Those about the very columns that were read matter most.
            warnings.sort_by_key(|warning| warning.column.is_none());
            let text = format!("There are {} more warnings.", warnings.len() - MAX_WARNINGS);
            warnings.truncate(MAX_WARNINGS);
            warnings.push(Warning { column: None, text });
        }
        warnings
    }
}

fn uri(file: &LocalFile) -> Result<String> {
    let mut uri = Url::from_file_path(&file.path).map_err(|()| anyhow!(UNOPENED))?;
    uri.set_query(match file.reading {
        Reading::Locked => None,
        Reading::Alone => Some("immutable=1"),
        Reading::WithLog => Some("vfs=unix-none"),
    });
    Ok(uri.into())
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
