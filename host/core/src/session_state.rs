//! What plugins keep for one branch of a session.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// For one plugin's keys and values together.
const QUOTA_BYTES: usize = 1 << 20;

/// Plugins change it at any time, and the changes are written to the session between its messages.
#[derive(Default)]
pub struct SessionState(Mutex<BTreeMap<String, Store>>);

#[derive(Default)]
struct Store {
    values: BTreeMap<String, String>,
    bytes: usize,
    unsaved: BTreeSet<String>,
}

/// It is part of the session's format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateChange {
    /// The name of the plugin's storage.
    pub plugin: String,
    pub key: String,
    /// `None` removes the key.
    pub value: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("its quota of {} MiB in this session is full; remove some keys", QUOTA_BYTES >> 20)]
pub struct StateIsFull;

impl SessionState {
    /// Starts again from a branch's changes, oldest first.
    pub fn replay(&self, changes: impl IntoIterator<Item = StateChange>) {
        let mut stores = BTreeMap::<_, Store>::new();
        for StateChange { plugin, key, value } in changes {
            stores.entry(plugin).or_default().put(key, value);
        }
        *self.0.lock() = stores;
    }

    pub fn get(&self, plugin: &str, key: &str) -> Option<String> {
        self.0.lock().get(plugin)?.values.get(key).cloned()
    }

    pub fn keys(&self, plugin: &str, prefix: &str) -> Vec<String> {
        let stores = self.0.lock();
        let keys = stores.get(plugin).into_iter().flat_map(|store| store.values.keys());
        keys.filter(|key| key.starts_with(prefix)).cloned().collect()
    }

    /// Makes the change if `is_expected` accepts what the key holds, and says whether it did.
    pub fn change_if(
        &self,
        StateChange { plugin, key, value }: StateChange,
        is_expected: impl FnOnce(Option<&str>) -> bool,
    ) -> Result<bool, StateIsFull> {
        let mut stores = self.0.lock();
        let store = stores.entry(plugin).or_default();
        let old = store.values.get(&key);
        if !is_expected(old.map(String::as_str)) {
            return Ok(false);
        }
        if old == value.as_ref() {
            return Ok(true);
        }
        if value.is_some()
            && store.bytes - size(&key, old) + size(&key, value.as_ref()) > QUOTA_BYTES
        {
            return Err(StateIsFull);
        }
        store.unsaved.insert(key.clone());
        store.put(key, value);
        Ok(true)
    }

    /// Gives `write` the changes since the last time. Any that it fails on are given again.
    pub fn save<E>(&self, mut write: impl FnMut(&StateChange) -> Result<(), E>) -> Result<(), E> {
        for (plugin, store) in &mut *self.0.lock() {
            while let Some(key) = store.unsaved.first().cloned() {
                let value = store.values.get(&key).cloned();
                write(&StateChange { plugin: plugin.clone(), key, value })?;
                store.unsaved.pop_first();
            }
        }
        Ok(())
    }
}

impl Store {
    fn put(&mut self, key: String, value: Option<String>) {
        self.bytes -= size(&key, self.values.remove(&key).as_ref());
        self.bytes += size(&key, value.as_ref());
        self.values.extend(value.map(|value| (key, value)));
    }
}

fn size(key: &str, value: Option<&String>) -> usize {
    value.map_or(0, |value| key.len() + value.len())
}
