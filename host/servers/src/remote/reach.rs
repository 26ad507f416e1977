//! Where requests for a remote server may go. Only the user can name a private address.

use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use mortise_policy::{
    Capability, HostPattern, Hosts, Policy, Refusal, is_public, public_addresses,
};
use mortise_sandbox::{Gate, PublicAddresses};
use reqwest::Client;
use reqwest::redirect::{Attempt, Policy as Redirects};
use rmcp::transport::auth::{OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest};
use url::Url;

const MAX_REDIRECTS: usize = 5;
const MAX_OAUTH_BYTES: usize = 1 << 20;

pub(super) struct Reach {
    /// The host in the server's description.
    server: HostPattern,
    policy: Policy,
    /// Apart, so that no connection to a private address is used again for a name that has no right to one.
    anywhere: OnceLock<Client>,
    public_only: OnceLock<Client>,
}

/// Whether nobody on the way can read what is sent there.
pub(super) fn is_confidential(url: &Url) -> bool {
    let is_loopback = HostPattern::of(url).is_some_and(|host| host.is_loopback());
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback)
}

impl Reach {
    /// A name is its owner's to point anywhere, so one that leads to a private address takes a grant.
    pub(super) async fn of(server: HostPattern, gate: &Gate) -> Result<Self> {
        if let Hosts::Domain(name) = &server.hosts
            && !server.is_loopback()
            && let Ok(found) = tokio::net::lookup_host((name.as_str(), 0)).await
            && public_addresses(found).is_err()
        {
            let occasion = format!("The MCP server at {name} has a private address.");
            let named = gate.require_named(&Capability::Net(server.clone()), occasion).await;
            named.map_err(|denial| anyhow!("{name} has a private address. {denial}"))?;
        }
        let policy = gate.policy().clone();
        Ok(Self { server, policy, anywhere: OnceLock::new(), public_only: OnceLock::new() })
    }

    /// Fails if `url` may not be reached, and says whether it may lead to a private address.
    pub(super) fn judge(&self, url: &Url) -> Result<bool> {
        let host = HostPattern::of(url).with_context(|| format!("{url:.200} has no host"))?;
        let wanted = Capability::Net(host.clone());
        let is_named = match self.policy.decide(&wanted) {
            Err(refusal @ Refusal::Denied(_)) => bail!("{wanted} was refused: {refusal}"),
            decision => decision.is_ok_and(|permit| !permit.public_only),
        };
        let is_users_word = is_named
            || (self.server.is_loopback() && host.is_loopback())
            || (matches!(host.hosts, Hosts::Address(_)) && host == self.server);
        let is_private = match host.hosts {
            Hosts::Address(address) => !is_public(address),
            _ => host.is_loopback(),
        };
        ensure!(
            is_users_word || !is_private,
            "the server leads to {host}, which is a private address"
        );
        Ok(is_users_word)
    }

    pub(super) fn client(&self, url: &Url) -> Result<Client> {
        let may_be_private = self.judge(url)?;
        let slot = if may_be_private { &self.anywhere } else { &self.public_only };
        if let Some(client) = slot.get() {
            return Ok(client.clone());
        }
        // A proxy would resolve names itself, out of the resolver's sight.
        let builder = Client::builder().no_proxy().redirect(Redirects::custom(within_origin));
        let builder = builder.user_agent(concat!("mortise/", env!("CARGO_PKG_VERSION")));
        let client =
            if may_be_private { builder } else { builder.dns_resolver(PublicAddresses) }.build()?;
        Ok(slot.get_or_init(|| client).clone())
    }

    async fn fetch(&self, asked: OAuthHttpRequest) -> Result<http::Response<Vec<u8>>> {
        let mut request = reqwest::Request::try_from(asked.request)?;
        let url = request.url().clone();
        let client = self.client(&url)?;
        ensure!(is_confidential(&url), "a login travels only over HTTPS or loopback");
        *request.timeout_mut() = asked.timeout;
        let mut response = client.execute(request).await?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            body.extend_from_slice(&chunk);
            ensure!(
                body.len() <= MAX_OAUTH_BYTES,
                "its answer is over {} MiB",
                MAX_OAUTH_BYTES >> 20
            );
        }
        let mut answer = http::Response::new(body);
        *answer.status_mut() = response.status();
        *answer.headers_mut() = response.headers().clone();
        Ok(answer)
    }
}

impl OAuthHttpClient for Reach {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move { self.fetch(request).await.map_err(|it| format!("{it:#}").into()) })
    }
}

/// Many servers send `/mcp` on to `/mcp/`. Another origin would get the keys, and escape the judging.
fn within_origin(attempt: Attempt<'_>) -> reqwest::redirect::Action {
    let origin = attempt.url().origin();
    match attempt.previous() {
        [first, ..] if first.origin() != origin => {
            let origin = origin.ascii_serialization();
            attempt.error(format!(
                "the server redirects to {origin:.200}, and Mortise follows it to no other origin"
            ))
        }
        previous if previous.len() > MAX_REDIRECTS => attempt.error("it redirects too often"),
        _ => attempt.follow(),
    }
}
