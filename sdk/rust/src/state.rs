//! Values that outlive the call, private to the plugin and kept as JSON. Needs `state`.
//!
//! The functions here see the same values everywhere. [`workspace`] and [`session`] have the same
//! functions, over values of their own.

use anyhow::{Error, Result};
use serde::de::DeserializeOwned;

use crate::bindings::scoped_state::{self, Scope};
use crate::bindings::state;

macro_rules! functions_over {
    ($store:expr) => {
        pub fn get<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
            decode($store.get(key)?.as_deref())
        }

        pub fn set(key: &str, value: &impl serde::Serialize) -> Result<()> {
            $store.set(key, Some(&serde_json::to_string(value)?))
        }

        pub fn remove(key: &str) -> Result<()> {
            $store.set(key, None)
        }

        /// Stores `change(old)` and returns it. If another call got there first, `change` runs again.
        pub fn update<T: serde::Serialize + DeserializeOwned>(
            key: &str,
            mut change: impl FnMut(Option<T>) -> T,
        ) -> Result<T> {
            loop {
                let old = $store.get(key)?;
                let new = change(decode(old.as_deref())?);
                if $store.swap(key, old.as_deref(), &serde_json::to_string(&new)?)? {
                    return Ok(new);
                }
            }
        }

        /// The keys that start with `prefix`, in order.
        pub fn keys(prefix: &str) -> Result<Vec<String>> {
            $store.keys(prefix)
        }
    };
}

functions_over!(Everywhere);

/// Values for this workspace alone.
pub mod workspace {
    use super::*;

    functions_over!(Scoped(Scope::Workspace));
}

/// Values in the session's file, up to 1 MiB for a plugin. They follow branches: after an undo or a
/// move they are as they were there, and a fork starts with a copy. This needs a conversation.
pub mod session {
    use super::*;

    functions_over!(Scoped(Scope::Session));
}

/// Where the JSON is kept.
trait Store {
    fn get(self, key: &str) -> Result<Option<String>>;
    fn set(self, key: &str, value: Option<&str>) -> Result<()>;
    fn swap(self, key: &str, expected: Option<&str>, value: &str) -> Result<bool>;
    fn keys(self, prefix: &str) -> Result<Vec<String>>;
}

struct Everywhere;

impl Store for Everywhere {
    fn get(self, key: &str) -> Result<Option<String>> {
        Ok(state::get(key).map_err(Error::msg)?.map(String::from_utf8).transpose()?)
    }

    fn set(self, key: &str, value: Option<&str>) -> Result<()> {
        state::set(key, value.map(str::as_bytes)).map_err(Error::msg)
    }

    fn swap(self, key: &str, expected: Option<&str>, value: &str) -> Result<bool> {
        state::swap(key, expected.map(str::as_bytes), Some(value.as_bytes())).map_err(Error::msg)
    }

    fn keys(self, prefix: &str) -> Result<Vec<String>> {
        state::keys(prefix).map_err(Error::msg)
    }
}

struct Scoped(Scope);

impl Store for Scoped {
    fn get(self, key: &str) -> Result<Option<String>> {
        scoped_state::get(self.0, key).map_err(Error::msg)
    }

    fn set(self, key: &str, value: Option<&str>) -> Result<()> {
        scoped_state::set(self.0, key, value).map_err(Error::msg)
    }

    fn swap(self, key: &str, expected: Option<&str>, value: &str) -> Result<bool> {
        scoped_state::swap(self.0, key, expected, Some(value)).map_err(Error::msg)
    }

    fn keys(self, prefix: &str) -> Result<Vec<String>> {
        scoped_state::keys(self.0, prefix).map_err(Error::msg)
    }
}

fn decode<T: DeserializeOwned>(stored: Option<&str>) -> Result<Option<T>> {
    Ok(stored.map(serde_json::from_str).transpose()?)
}
