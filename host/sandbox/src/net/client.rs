//! The HTTP clients that carry guests' requests.

use std::sync::OnceLock;

use mortise_policy::public_addresses;
use reqwest::Client;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

/// Two pools, so that a wildcard never reuses a connection that a named host made to a private
/// address. Each is built on first use, because loading root certificates takes milliseconds.
#[derive(Default)]
pub(super) struct Clients {
    anywhere: OnceLock<Client>,
    public_only: OnceLock<Client>,
}

impl Clients {
    pub(super) fn get(&self, public_only: bool) -> reqwest::Result<&Client> {
        let slot = if public_only { &self.public_only } else { &self.anywhere };
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        // A proxy would resolve names itself, out of the resolver's sight.
        let builder = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let client =
            if public_only { builder.dns_resolver(PublicAddresses) } else { builder }.build()?;
        Ok(slot.get_or_init(|| client))
    }
}

/// Resolves names to public addresses only. Literal addresses never come here; the policy judges those.
pub struct PublicAddresses;

impl Resolve for PublicAddresses {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            Ok(Box::new(public_addresses(found)?.into_iter()) as Addrs)
        })
    }
}
