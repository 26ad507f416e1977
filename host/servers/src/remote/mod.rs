//! A server that is reached by streamable HTTP.

mod callback;
mod login;
mod reach;
mod stored;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::{HeaderName, HeaderValue};
use mortise_policy::{Capability, HostPattern, Refusal};
use mortise_sandbox::Gate;
use rmcp::service::ClientInitializeError;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{
    AuthClient, AuthorizationManager, StreamableHttpClientTransport, Transport,
    auth::OAuthClientConfig,
};
use rmcp::{RoleClient, ServiceError};
use url::Url;

pub use self::login::LoginNeeded;
use self::reach::Reach;
use self::stored::Store;
use crate::fill::Filler;
use crate::{McpEndpoint, McpOAuth};

const MAX_MESSAGE_BYTES: usize = 32 << 20;

pub(crate) struct Remote {
    url: Url,
    headers: Vec<(HeaderName, HeaderValue)>,
    oauth: McpOAuth,
    reach: Arc<Reach>,
    store: Store,
}

impl Remote {
    /// To describe a server is to allow its host, so only a denial stops a call.
    pub(crate) fn admit(
        endpoint: &McpEndpoint,
        gate: &Gate,
        filler: &mut Filler<'_>,
    ) -> Result<(Url, HostPattern)> {
        let url = Url::parse(&filler.fill(&endpoint.url)?).ok();
        let url = url.filter(|url| ["http", "https"].contains(&url.scheme()));
        let (host, url) = url
            .and_then(|url| Some((HostPattern::of(&url)?, url)))
            .context("its URL must start with https:// or http://, and name a host")?;
        let wanted = Capability::Net(host.clone());
        let decision = gate.policy().decide(&wanted);
        if let Err(Refusal::Denied(_)) = decision {
            gate.check(&wanted).map_err(|denial| anyhow!("{denial}"))?;
        }
        gate.record_host(&host);
        Ok((url, host))
    }

    pub(crate) async fn new(
        endpoint: &McpEndpoint,
        directory: &Path,
        gate: &Gate,
        filler: &mut Filler<'_>,
    ) -> Result<Self> {
        let (url, host) = Self::admit(endpoint, gate, filler)?;
        let mut headers = Vec::new();
        for (name, value) in &endpoint.headers {
            let value = HeaderValue::try_from(filler.fill_named(name, value)?).ok();
            let header = HeaderName::try_from(name).ok().zip(value);
            let (name, mut value) =
                header.with_context(|| format!("the header `{name}` is illegal"))?;
            value.set_sensitive(true);
            headers.push((name, value));
        }
        if !reach::is_confidential(&url) && !filler.keys.is_empty() {
            bail!("a secret travels only over HTTPS or loopback; give the server an https:// URL");
        }
        let mut fill =
            |text: &Option<String>| text.as_deref().map(|it| filler.fill(it)).transpose();
        let oauth = McpOAuth {
            client_id: fill(&endpoint.oauth.client_id)?,
            client_secret: fill(&endpoint.oauth.client_secret)?,
            callback_port: endpoint.oauth.callback_port,
        };
        let reach = Reach::of(host, gate).await?.into();
        Ok(Self { store: Store::new(directory, &endpoint.url), url, headers, oauth, reach })
    }

    /// With the stored login, if there is one, which is refreshed as it runs out.
    pub(crate) async fn transport(&self) -> Result<impl Transport<RoleClient> + 'static + use<>> {
        let mut manager = self.manager().await?;
        if let Some(client) = self.store.read()?.client {
            ensure!(
                reach::is_confidential(&self.url),
                "a login travels only over HTTPS or loopback"
            );
            // Some servers say where their metadata is only in a challenge.
            let found =
                manager.resolve_metadata_from_challenge(client.challenge.as_deref()).await?;
            manager.set_metadata(found.metadata);
            if manager.initialize_from_store().await? {
                let mut config = OAuthClientConfig::new(client.id, self.url.as_str());
                config.client_secret = client.secret.or(self.oauth.client_secret.clone());
                manager.configure_client(config)?;
            }
        }
        let config = StreamableHttpClientTransportConfig::with_uri(self.url.as_str())
            .custom_headers(self.headers.iter().cloned().collect())
            .max_sse_event_size(MAX_MESSAGE_BYTES)
            .max_json_response_size(MAX_MESSAGE_BYTES);
        let client = AuthClient::new(self.reach.client(&self.url)?, manager);
        Ok(StreamableHttpClientTransport::with_client(client, config))
    }

    async fn manager(&self) -> Result<AuthorizationManager> {
        let http = Arc::clone(&self.reach);
        let mut manager =
            AuthorizationManager::new_with_oauth_http_client(self.url.clone(), http).await?;
        manager.set_credential_store(self.store.clone());
        Ok(manager)
    }

    /// Why a request failed, without the names of the library's types.
    pub(crate) fn cause(error: &anyhow::Error) -> String {
        let transport = match (error.downcast_ref(), error.downcast_ref()) {
            (Some(ClientInitializeError::TransportError { error, .. }), _)
            | (_, Some(ServiceError::TransportSend(error))) => &*error.error,
            _ => return format!("{error:#}"),
        };
        match transport.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
            Some(StreamableHttpError::Client(failed)) => {
                let root = anyhow::Chain::new(failed).last().map(ToString::to_string);
                format!("the request failed: {}", root.unwrap_or_default())
            }
            _ => format!("{:.1000}", transport.to_string()),
        }
    }
}
