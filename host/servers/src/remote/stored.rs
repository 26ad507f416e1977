//! A server's login, in a file that only the user can read.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use async_trait::async_trait;
use mortise_store::StoredFile;
use rmcp::transport::auth::{
    AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

const FORMAT: u32 = 1;

#[derive(Clone)]
pub(super) struct Store {
    directory: PathBuf,
    url: String,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Login {
    /// The server that this is for. Under the same name, another gets none of it.
    url: String,
    pub(super) client: Option<Registration>,
    pub(super) credentials: Option<StoredCredentials>,
    /// What the server said when it last wanted a login.
    pub(super) challenge: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Registration {
    pub(super) id: String,
    pub(super) secret: Option<String>,
    /// The one that led to the authorization server that knows this client.
    pub(super) challenge: Option<String>,
}

impl Store {
    pub(super) fn new(directory: &Path, url: &str) -> Self {
        Self { directory: directory.to_owned(), url: url.to_owned() }
    }

    pub(super) fn read(&self) -> Result<Login> {
        Ok(Some(self.file().read()?).filter(|login| login.url == self.url).unwrap_or_default())
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut Login)) -> Result<()> {
        self.file().update(|login| {
            if login.url != self.url {
                *login = Login { url: self.url.clone(), ..Login::default() };
            }
            change(login);
        })
    }

    fn file(&self) -> StoredFile<Login> {
        StoredFile::new(self.directory.join("login.json"), FORMAT)
    }
}

#[async_trait]
impl CredentialStore for Store {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        let credentials = self.read().map_err(failed)?.credentials;
        let tokens = json!(credentials.as_ref().map(|it| &it.token_response));
        let tokens = ["access_token", "refresh_token"].map(|name| tokens[name].as_str());
        tokens.into_iter().flatten().for_each(mortise_log::conceal);
        Ok(credentials)
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.update(|login| login.credentials = Some(credentials)).map_err(failed)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.update(|login| login.credentials = None).map_err(failed)
    }

    /// A refresh token may be good for one use, so runs take turns.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.directory.join("refresh.lock");
        let lock = move || File::create(path).and_then(|file| file.lock().map(|()| file));
        let file = tokio::task::spawn_blocking(lock).await.map_err(failed)?.map_err(failed)?;
        Ok(Some(CredentialRefreshGuard::new(file)))
    }
}

fn failed(error: impl Into<anyhow::Error>) -> AuthError {
    AuthError::CredentialStoreError(format!("{:#}", error.into()))
}
