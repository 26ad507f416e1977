//! `mortise:plugin/sql` and `mortise:plugin/queries`: from a request to an open connection, and on
//! to its rows.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use mortise_policy::{Capability, Name, is_name};
use mortise_tables::ShouldStop;
use wasmtime::component::Resource;

use super::local::LocalFile;
use super::{Collector, Database, Location, MAX_STATEMENT_BYTES, postgres, sqlite};
use crate::bindings::queries::{self, Answer, Attachment, Request, Saved, Source};
use crate::bindings::sql::{self, Table, Value};
use crate::files::Draft;
use crate::guest::Guest;

/// SQLite's own limit.
const MAX_ATTACHED: usize = 10;

/// For reading exports and saving results, which the call's clock does not count.
pub(super) const MAX_UNCOUNTED: Duration = Duration::from_secs(600);

/// A connection lasts for one call, so nothing that a query sets can reach another tool.
#[derive(Default)]
pub(crate) struct Connections {
    /// By the name of a bound database.
    open: HashMap<String, Connection>,
    pub(super) uncounted: Duration,
}

pub(super) enum Connection {
    Sqlite(sqlite::Connection),
    Postgres(postgres::Connection),
}

impl sql::Host for Guest {
    fn databases(&mut self) -> Vec<sql::Database> {
        let policy = self.gate.policy();
        let usable = self.gate.run.databases.iter().filter(|(name, _)| {
            policy.decide(&capability(name)).err().is_none_or(|refusal| refusal.is_open())
        });
        let describe = |(name, database): (&String, &Database)| sql::Database {
            name: name.clone(),
            dialect: database.dialect().into(),
        };
        usable.map(describe).collect()
    }

    async fn query(
        &mut self,
        database: String,
        statement: String,
        params: Vec<Value>,
        max_rows: Option<u32>,
    ) -> Result<Table, String> {
        let source = Source::Bound(database);
        let request = Request { source, attach: Vec::new(), statement, params };
        Ok(queries::Host::run(self, request, max_rows).await?.table)
    }
}

impl queries::Host for Guest {
    async fn run(&mut self, request: Request, max_rows: Option<u32>) -> Result<Answer, String> {
        self.answer(&request, max_rows).await.map_err(|error| format!("{error:#}"))
    }

    async fn save(
        &mut self,
        request: Request,
        format: String,
        into: Resource<Draft>,
    ) -> wasmtime::Result<Result<Saved, String>> {
        let file = self.table.get_mut(&into)?.lend();
        let saved = async { self.save_rows(&request, &format, file?).await }.await;
        if saved.is_ok() {
            self.table.get_mut(&into)?.take_back();
        }
        Ok(saved.map_err(|error| format!("{error:#}")))
    }
}

impl Guest {
    async fn answer(&mut self, request: &Request, max_rows: Option<u32>) -> Result<Answer> {
        let Request { statement, params, .. } = request;
        let mut limits = self.gate.run.limits;
        limits.query_rows =
            limits.query_rows.min(max_rows.map_or(usize::MAX, |rows| rows as usize));

        let mut connection = self.connect(request).await?;
        let (table, warnings) = match &mut connection {
            Connection::Sqlite(open) => {
                let start = |columns| Ok(Collector::new(columns, &limits));
                let (collector, warnings) = open.run(statement, params, &self.gate, start)?;
                (collector.table, warnings)
            }
            Connection::Postgres(open) => (open.query(statement, params, &limits).await?, vec![]),
        };
        // After an error the connection is dropped, and whatever state it was in goes with it.
        if let Some(name) = lone_database(request) {
            self.connections.open.insert(name.clone(), connection);
        }
        Ok(Answer { table, warnings })
    }

    /// Checks the rights to all of the request's sources, and puts the request on the receipt.
    pub(super) async fn connect(&mut self, request: &Request) -> Result<Connection> {
        let Request { source, attach, statement, .. } = request;
        ensure!(attach.len() <= MAX_ATTACHED, "at most {MAX_ATTACHED} sources can be attached");
        ensure!(
            statement.len() <= MAX_STATEMENT_BYTES,
            "the statement is over {} KiB",
            MAX_STATEMENT_BYTES >> 10
        );
        let bound = match source {
            Source::Bound(name) => Some(self.bound(name).await?),
            Source::File(_) => None,
        };
        let labels = [source].into_iter().chain(attach.iter().map(|it| &it.source));
        let labels: Vec<_> = labels.map(|source| self.label(source)).collect();
        let entry = format!("{}: {statement}", labels.join(", "));
        self.gate.record(|receipt| &mut receipt.queries, &entry);

        let kept = lone_database(request).and_then(|name| self.connections.open.remove(name));
        if let Some(connection) = kept {
            return Ok(connection);
        }
        let context = || format!("cannot use the database `{}`", labels[0]);
        if let Some(Database(Location::Postgres(address))) = bound.filter(|_| attach.is_empty()) {
            let opened = postgres::Connection::open(&address, &self.gate.run.limits).await;
            return opened.map(Connection::Postgres).with_context(context);
        }
        let mut connection =
            sqlite::Connection::open(self.local(source).await?).with_context(context)?;
        for Attachment { name, source } in attach {
            let attached = connection.attach(name, self.local(source).await?);
            attached.with_context(|| format!("cannot attach `{}`", self.label(source)))?;
        }
        Ok(Connection::Sqlite(connection))
    }

    async fn bound(&mut self, name: &str) -> Result<Database> {
        ensure!(is_name(name) && name.len() < 256, "that is not the name of a database");
        self.gate.require(&capability(name)).await.map_err(|denial| anyhow!("{denial}"))?;
        self.gate.run.databases.get(name).cloned().with_context(|| {
            format!("no database `{name}` is bound; the user can bind one with --db {name}=FILE")
        })
    }

    async fn local(&mut self, source: &Source) -> Result<LocalFile> {
        let label = self.label(source);
        let found = match source {
            Source::File(path) => self.find_by_path(path).await,
            Source::Bound(name) => match self.bound(name).await?.0 {
                Location::File(path) => super::local::find_bound_file(&path),
                Location::Directory(path) => super::local::find_bound_directory(&path, &self.gate),
                Location::Postgres(_) => bail!(
                    "`{label}` is on PostgreSQL, which cannot be joined with another source. Save the rows that you need of it to a file, and attach that"
                ),
            },
        };
        let cache = self.gate.run.imports.clone();
        let file =
            async { self.uncounted(|should_stop| found?.prepare(&cache, should_stop)).await };
        file.await.with_context(|| match source {
            Source::Bound(_) => format!("cannot use the database `{label}`"),
            Source::File(_) => format!("cannot read {label}"),
        })
    }

    /// Runs `work` with the call's clock stopped, within a limit of its own.
    async fn uncounted<T>(&mut self, work: impl FnOnce(ShouldStop<'_>) -> Result<T>) -> Result<T> {
        let clock = &self.gate.clock;
        let start = Instant::now();
        let left = MAX_UNCOUNTED.saturating_sub(self.connections.uncounted);
        let is_over = || start.elapsed() >= left;
        let done = clock.paused(async { work(&|| clock.is_stopped() || is_over()) }).await;
        self.connections.uncounted += start.elapsed();
        done.map_err(|error| if is_over() { too_long() } else { error })
    }

    fn label(&self, source: &Source) -> String {
        let (Source::Bound(name) | Source::File(name)) = source;
        let relative = std::path::Path::new(name).strip_prefix(&self.gate.run.workspace);
        match relative.ok().and_then(|rest| rest.to_str()) {
            Some("") => ".".into(),
            rest => format!("{:.1000}", rest.unwrap_or(name)),
        }
    }
}

pub(super) fn too_long() -> anyhow::Error {
    let minutes = MAX_UNCOUNTED.as_secs() / 60;
    anyhow!(
        "reading exports and saving rows took over the limit of {minutes} minutes; use less data"
    )
}

/// The bound database, if it is the request's only source.
fn lone_database(request: &Request) -> Option<&String> {
    match &request.source {
        Source::Bound(name) if request.attach.is_empty() => Some(name),
        _ => None,
    }
}

fn capability(database: &str) -> Capability {
    Capability::Sql(Name::Exact(database.to_owned()))
}
