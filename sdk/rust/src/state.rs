//! Values that outlive the call, private to the plugin and kept as JSON. Needs `state`.

use anyhow::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::state;

pub fn get<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
    decode(state::get(key).map_err(Error::msg)?.as_deref())
}

pub fn set(key: &str, value: &impl Serialize) -> Result<()> {
    state::set(key, Some(&serde_json::to_vec(value)?)).map_err(Error::msg)
}

pub fn remove(key: &str) -> Result<()> {
    state::set(key, None).map_err(Error::msg)
}

/// Stores `change(old)` and returns it. If another call got there first, `change` runs again.
pub fn update<T: Serialize + DeserializeOwned>(
    key: &str,
    mut change: impl FnMut(Option<T>) -> T,
) -> Result<T> {
    loop {
        let old = state::get(key).map_err(Error::msg)?;
        let new = change(decode(old.as_deref())?);
        if state::swap(key, old.as_deref(), Some(&serde_json::to_vec(&new)?)).map_err(Error::msg)? {
            return Ok(new);
        }
    }
}

/// The keys that start with `prefix`, in order.
pub fn keys(prefix: &str) -> Result<Vec<String>> {
    state::keys(prefix).map_err(Error::msg)
}

fn decode<T: DeserializeOwned>(stored: Option<&[u8]>) -> Result<Option<T>> {
    Ok(stored.map(serde_json::from_slice).transpose()?)
}
