//! One SQLite file for each plugin, so that calls and processes can share its state safely.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use rusqlite::{Connection, ErrorCode, OptionalExtension, TransactionBehavior};

const FORMAT: u32 = 1;
const QUOTA_BYTES: u32 = 16 << 20;
const PAGE_BYTES: u32 = 4096;

pub(crate) struct Store(Connection);

impl Store {
    pub(super) fn open(path: &Path) -> Result<Self> {
        if let Some(directory) = path.parent() {
            DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
        }
        crate::sql::locks::install()?;
        let connection = Connection::open(path)?;
        connection.busy_timeout(Duration::from_secs(20))?;
        match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
            0 => connection.execute_batch(&format!(
                "PRAGMA page_size = {PAGE_BYTES};
                 BEGIN IMMEDIATE;
                 CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL);
                 PRAGMA user_version = {FORMAT};
                 COMMIT;"
            ))?,
            FORMAT => {}
            newer => bail!("it has format {newer}, from a newer Mortise; upgrade to use it"),
        }
        connection.pragma_update(None, "max_page_count", QUOTA_BYTES / PAGE_BYTES)?;
        Ok(Self(connection))
    }

    pub(super) fn shared(&mut self) -> Shelf<'_> {
        Shelf { connection: &mut self.0, table: "entries", start: String::new() }
    }

    /// Format 1 has no table for these until they are used, and older versions leave it alone.
    pub(super) fn of_workspace(&mut self, workspace: &Path) -> Result<Shelf<'_>> {
        self.0.execute_batch(
            "CREATE TABLE IF NOT EXISTS workspace_entries (key TEXT PRIMARY KEY, value BLOB NOT NULL)",
        )?;
        // Quoted, so that no path is the start of another.
        Ok(Shelf {
            connection: &mut self.0,
            table: "workspace_entries",
            start: format!("{workspace:?}"),
        })
    }
}

/// The entries of one scope.
pub(super) struct Shelf<'a> {
    connection: &'a mut Connection,
    table: &'static str,
    /// What each of its keys is stored after.
    start: String,
}

impl Shelf<'_> {
    pub(super) fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        get(self.connection, self.table, &self.stored(key))
    }

    pub(super) fn set(&self, key: &str, value: Option<&[u8]>) -> Result<()> {
        set(self.connection, self.table, &self.stored(key), value)
    }

    pub(super) fn swap(
        self,
        key: &str,
        expected: Option<&[u8]>,
        value: Option<&[u8]>,
    ) -> Result<bool> {
        let key = self.stored(key);
        let transaction =
            self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let unchanged = get(&transaction, self.table, &key)?.as_deref() == expected;
        if unchanged {
            set(&transaction, self.table, &key, value)?;
            transaction.commit()?;
        }
        Ok(unchanged)
    }

    pub(super) fn keys(&self, prefix: &str) -> Result<Vec<String>> {
        let prefix = self.stored(prefix);
        let query = format!("SELECT key FROM {} WHERE key >= ?1 ORDER BY key", self.table);
        let mut query = self.connection.prepare(&query)?;
        let keys = query.query_map([&prefix], |row| row.get::<_, String>(0))?;
        let keys = keys.take_while(|key| key.as_ref().map_or(true, |key| key.starts_with(&prefix)));
        keys.map(|key| Ok(key?.split_off(self.start.len()))).collect()
    }

    fn stored(&self, key: &str) -> String {
        format!("{}{key}", self.start)
    }
}

fn get(connection: &Connection, table: &str, key: &str) -> Result<Option<Vec<u8>>> {
    let query = format!("SELECT value FROM {table} WHERE key = ?1");
    Ok(connection.query_row(&query, [key], |row| row.get(0)).optional()?)
}

fn set(connection: &Connection, table: &str, key: &str, value: Option<&[u8]>) -> Result<()> {
    let changed = match value {
        Some(value) => {
            connection.execute(&format!("REPLACE INTO {table} VALUES (?1, ?2)"), (key, value))
        }
        None => connection.execute(&format!("DELETE FROM {table} WHERE key = ?1"), [key]),
    };
    match changed {
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::DiskFull) => {
            bail!("its quota of {} MiB, or the disk, is full; remove some keys", QUOTA_BYTES >> 20)
        }
        other => Ok(other.map(drop)?),
    }
}
