//! `state`: one SQLite file for each plugin, so that calls and processes can share it safely.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use mortise_policy::Capability;
use rusqlite::{Connection, ErrorCode, OptionalExtension, TransactionBehavior};

use crate::bindings::state;
use crate::guest::Guest;

const FORMAT: u32 = 1;
const QUOTA_BYTES: u32 = 16 << 20;
const PAGE_BYTES: u32 = 4096;
const MAX_KEY_BYTES: usize = 1024;

pub(crate) struct Store(Connection);

impl Store {
    fn open(path: &Path) -> Result<Self> {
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

    fn swap(&mut self, key: &str, expected: Option<&[u8]>, value: Option<&[u8]>) -> Result<bool> {
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let unchanged = get(&transaction, key)?.as_deref() == expected;
        if unchanged {
            set(&transaction, key, value)?;
            transaction.commit()?;
        }
        Ok(unchanged)
    }

    fn keys(&self, prefix: &str) -> Result<Vec<String>> {
        let mut query = self.0.prepare("SELECT key FROM entries WHERE key >= ?1 ORDER BY key")?;
        let keys = query.query_map([prefix], |row| row.get::<_, String>(0))?;
        let keys = keys.take_while(|key| key.as_ref().map_or(true, |key| key.starts_with(prefix)));
        Ok(keys.collect::<Result<_, _>>()?)
    }
}

fn get(connection: &Connection, key: &str) -> Result<Option<Vec<u8>>> {
    let query = "SELECT value FROM entries WHERE key = ?1";
    Ok(connection.query_row(query, [key], |row| row.get(0)).optional()?)
}

fn set(connection: &Connection, key: &str, value: Option<&[u8]>) -> Result<()> {
    ensure!(key.len() <= MAX_KEY_BYTES, "a key has at most {MAX_KEY_BYTES} bytes");
    let changed = match value {
        Some(value) => connection.execute("REPLACE INTO entries VALUES (?1, ?2)", (key, value)),
        None => connection.execute("DELETE FROM entries WHERE key = ?1", [key]),
    };
    match changed {
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::DiskFull) => {
            bail!("its quota of {} MiB, or the disk, is full; remove some keys", QUOTA_BYTES >> 20)
        }
        other => Ok(other.map(drop)?),
    }
}

impl Guest {
    async fn with_state<T>(
        &mut self,
        act: impl FnOnce(&mut Store) -> Result<T>,
    ) -> Result<T, String> {
        self.gate.require(&Capability::State).await.map_err(|denial| denial.to_string())?;
        let store = self.state.take().map_or_else(|| Store::open(&self.gate.plugin.state_file), Ok);
        (store.and_then(|store| act(self.state.insert(store))))
            .map_err(|error| format!("cannot use the plugin's state: {error}"))
    }
}

impl state::Host for Guest {
    async fn get(&mut self, key: String) -> Result<Option<Vec<u8>>, String> {
        self.with_state(|store| get(&store.0, &key)).await
    }

    async fn set(&mut self, key: String, value: Option<Vec<u8>>) -> Result<(), String> {
        self.with_state(|store| set(&store.0, &key, value.as_deref())).await
    }

    async fn swap(
        &mut self,
        key: String,
        expected: Option<Vec<u8>>,
        value: Option<Vec<u8>>,
    ) -> Result<bool, String> {
        self.with_state(|store| store.swap(&key, expected.as_deref(), value.as_deref())).await
    }

    async fn keys(&mut self, prefix: String) -> Result<Vec<String>, String> {
        self.with_state(|store| store.keys(&prefix)).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_has_a_limit() {
        let Store(store) = Store::open(":memory:".as_ref()).unwrap();
        let set_key_of = |length| set(&store, &"k".repeat(length), Some(b"value"));
        set_key_of(1024).unwrap();
        assert_eq!(set_key_of(1025).unwrap_err().to_string(), "a key has at most 1024 bytes");
    }
}
