//! Logging in by OAuth, in the user's browser.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use mortise_log::OrLog;
use rmcp::transport::auth::{
    AuthorizationRequest, AuthorizationSession, CredentialStore, InMemoryCredentialStore,
};
use url::Url;

use super::callback::Callback;
use super::stored::{Registration, Store};
use super::{Remote, reach};
use crate::fill::first_secret;
use crate::keys::is_credential;
use crate::{McpServer, McpTransport};

#[derive(Debug, thiserror::Error)]
pub enum LoginNeeded {
    #[error(
        "it wants a login, or one for more than the last; the user can run `mortise mcp login {0}`"
    )]
    Login(String),
    #[error("it refused its key; the user can {remedy}, or else run `mortise mcp login {name}`")]
    Key { name: String, remedy: String },
}

impl LoginNeeded {
    /// Keeps the server's `challenge` for the next login, which may have to ask for more.
    pub(crate) fn note(server: &McpServer, directory: &Path, challenge: &str) -> Self {
        let challenge = Some(challenge.to_owned()).filter(|it| !it.is_empty());
        let store = Store::new(directory, &server.target());
        store.update(|login| login.challenge = challenge).or_warn("keep a server's challenge");
        let name = server.name().to_owned();
        let secret = server.texts().into_iter().find_map(first_secret);
        let McpTransport::Http(endpoint) = &server.transport else { return Self::Login(name) };
        let is_key = |header: &&String| is_credential(header, "key");
        let remedy = match (secret, endpoint.headers.keys().find(is_key)) {
            (Some(secret), _) if endpoint.oauth.client_secret.is_none() => {
                format!("replace that with `mortise secret set {secret}`")
            }
            (_, Some(header)) => format!("correct its header {header}"),
            _ => return Self::Login(name),
        };
        Self::Key { name, remedy }
    }
}

impl Remote {
    /// The last login stays until this one has succeeded.
    pub(crate) async fn login(&self, open: &(dyn Fn(&Url) + Sync)) -> Result<()> {
        ensure!(reach::is_confidential(&self.url), "a login travels only over HTTPS or loopback");
        let last = self.store.read()?;
        let obtained = InMemoryCredentialStore::new();
        let mut manager = self.manager().await?;
        manager.set_credential_store(obtained.clone());
        let metadata =
            manager.resolve_metadata_from_challenge(last.challenge.as_deref()).await?.metadata;
        // The browser is not ours to hold back, and the user should not log in for nothing.
        for endpoint in [&metadata.authorization_endpoint, &metadata.token_endpoint] {
            let url = Url::parse(endpoint).context("its metadata has a bad URL")?;
            self.reach.judge(&url)?;
            ensure!(reach::is_confidential(&url), "a login travels only over HTTPS or loopback");
        }
        let issuer = metadata.issuer.clone();
        manager.set_metadata(metadata);

        // What was granted before is asked for again, or one tool's scope would displace another's.
        let mut scopes = manager.select_initial_scopes(&[]).await;
        let before = last.credentials.filter(|credentials| credentials.issuer == issuer);
        for scope in before.into_iter().flat_map(|credentials| credentials.granted_scopes) {
            if !scopes.contains(&scope) {
                scopes.push(scope);
            }
        }

        let callback = Callback::listen(self.oauth.callback_port).await?;
        let client = match self.oauth.client_id.clone() {
            Some(id) => Registration { id, secret: None, challenge: last.challenge },
            None => {
                let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
                let registered = manager.register_client("Mortise", &callback.url, &scopes).await;
                let registered = registered.context(
                    "cannot register with the server. Get a client id from its owner, and pass --client-id to `mortise mcp add`",
                )?;
                Registration {
                    id: registered.client_id,
                    secret: registered.client_secret,
                    challenge: last.challenge,
                }
            }
        };
        let mut request = AuthorizationRequest::new(&callback.url)
            .with_initial_scope_selection()
            .with_scopes(scopes)
            .with_preregistered_client(&client.id);
        request.client_secret = client.secret.clone().or(self.oauth.client_secret.clone());
        let session =
            AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;

        let page = Url::parse(session.get_authorization_url())?;
        open(&page);
        session.handle_callback_url(callback.wait(&page).await?.as_str()).await?;
        let credentials = obtained.load().await?;
        self.store.update(|login| {
            login.client = Some(client);
            login.credentials = credentials;
        })
    }
}
