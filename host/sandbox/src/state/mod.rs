//! `state`: what a plugin keeps between calls, for everywhere, for one workspace or for one session.

mod store;

use std::sync::Arc;

use anyhow::Result;
use mortise_core::StateChange;
use mortise_policy::Capability;

use self::store::Shelf;
pub(crate) use self::store::Store;
use crate::Conversation;
use crate::bindings::scoped_state::{self, Scope};
use crate::bindings::state;
use crate::guest::Guest;

const MAX_KEY_BYTES: usize = 1024;

impl Guest {
    async fn with_store<T>(
        &mut self,
        act: impl FnOnce(&mut Store) -> Result<T>,
    ) -> Result<T, String> {
        self.gate.require(&Capability::State).await.map_err(|denial| denial.to_string())?;
        let store = self.state.take().map_or_else(|| Store::open(&self.gate.plugin.state_file), Ok);
        store.and_then(|store| act(self.state.insert(store))).map_err(failure)
    }

    async fn in_workspace<T>(
        &mut self,
        act: impl FnOnce(Shelf<'_>) -> Result<T>,
    ) -> Result<T, String> {
        let run = Arc::clone(&self.gate.run);
        self.with_store(|store| act(store.of_workspace(&run.workspace)?)).await
    }

    /// With the name that the plugin's state has there.
    async fn session(&mut self) -> Result<(Arc<dyn Conversation>, String), String> {
        let conversation = self.gate.conversation(&Capability::State).await?;
        let name = self.gate.plugin.state_file.file_stem().unwrap_or_default();
        Ok((conversation, name.to_string_lossy().into_owned()))
    }

    async fn change_session(
        &mut self,
        key: String,
        value: Option<String>,
        is_expected: impl FnOnce(Option<&str>) -> bool,
    ) -> Result<bool, String> {
        let (conversation, plugin) = self.session().await?;
        conversation
            .state()
            .change_if(StateChange { plugin, key, value }, is_expected)
            .map_err(failure)
    }
}

fn failure(cause: impl std::fmt::Display) -> String {
    format!("cannot use the plugin's state: {cause}")
}

fn check_key(key: &str) -> Result<(), String> {
    match key.len() {
        ..=MAX_KEY_BYTES => Ok(()),
        _ => Err(failure(format!("a key has at most {MAX_KEY_BYTES} bytes"))),
    }
}

fn bytes(text: Option<&String>) -> Option<&[u8]> {
    text.map(String::as_bytes)
}

impl state::Host for Guest {
    async fn get(&mut self, key: String) -> Result<Option<Vec<u8>>, String> {
        self.with_store(|store| store.shared().get(&key)).await
    }

    async fn set(&mut self, key: String, value: Option<Vec<u8>>) -> Result<(), String> {
        check_key(&key)?;
        self.with_store(|store| store.shared().set(&key, value.as_deref())).await
    }

    async fn swap(
        &mut self,
        key: String,
        expected: Option<Vec<u8>>,
        value: Option<Vec<u8>>,
    ) -> Result<bool, String> {
        check_key(&key)?;
        self.with_store(|store| store.shared().swap(&key, expected.as_deref(), value.as_deref()))
            .await
    }

    async fn keys(&mut self, prefix: String) -> Result<Vec<String>, String> {
        self.with_store(|store| store.shared().keys(&prefix)).await
    }
}

impl scoped_state::Host for Guest {
    async fn get(&mut self, scope: Scope, key: String) -> Result<Option<String>, String> {
        match scope {
            Scope::Workspace => {
                self.in_workspace(|it| Ok(it.get(&key)?.map(String::from_utf8).transpose()?)).await
            }
            Scope::Session => {
                self.session().await.map(|(it, plugin)| it.state().get(&plugin, &key))
            }
        }
    }

    async fn set(
        &mut self,
        scope: Scope,
        key: String,
        value: Option<String>,
    ) -> Result<(), String> {
        check_key(&key)?;
        match scope {
            Scope::Workspace => self.in_workspace(|it| it.set(&key, bytes(value.as_ref()))).await,
            Scope::Session => self.change_session(key, value, |_| true).await.map(drop),
        }
    }

    async fn swap(
        &mut self,
        scope: Scope,
        key: String,
        expected: Option<String>,
        value: Option<String>,
    ) -> Result<bool, String> {
        check_key(&key)?;
        match scope {
            Scope::Workspace => {
                self.in_workspace(|it| {
                    it.swap(&key, bytes(expected.as_ref()), bytes(value.as_ref()))
                })
                .await
            }
            Scope::Session => {
                self.change_session(key, value, |old| old == expected.as_deref()).await
            }
        }
    }

    async fn keys(&mut self, scope: Scope, prefix: String) -> Result<Vec<String>, String> {
        match scope {
            Scope::Workspace => self.in_workspace(|it| it.keys(&prefix)).await,
            Scope::Session => {
                self.session().await.map(|(it, plugin)| it.state().keys(&plugin, &prefix))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_has_a_limit() {
        check_key(&"k".repeat(1024)).unwrap();
        assert!(check_key(&"k".repeat(1025)).unwrap_err().ends_with("at most 1024 bytes"));
    }
}
