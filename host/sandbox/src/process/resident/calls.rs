//! Which call decides on a resident's connections.

use std::sync::Arc;

use async_trait::async_trait;
use mortise_jail::NetworkRights;
use mortise_policy::{Capability, HostPattern, Hosts, Permit, Refusal, is_public};
use parking_lot::Mutex;

use crate::gate::Gate;
use crate::process::network::ProgramRights;

/// The calls that a resident serves. The latest of those under way decides on its connections.
pub(super) struct Calls {
    served: Mutex<Vec<Arc<ProgramRights>>>,
    /// As in [`Startup`](super::Startup).
    download: Option<Vec<HostPattern>>,
}

impl Calls {
    pub(super) fn new(download: Option<Vec<HostPattern>>) -> Self {
        Self { served: Mutex::default(), download }
    }

    pub(super) fn add(&self, gate: &Arc<Gate>) {
        let mut served = self.served.lock();
        served.retain(|call| !call.is_in_background());
        served.push(ProgramRights::of(gate));
    }

    fn latest(&self) -> Arc<ProgramRights> {
        let served = self.served.lock();
        let latest = served.iter().rfind(|call| !call.is_in_background()).or(served.last());
        Arc::clone(latest.expect("a call starts each resident"))
    }
}

#[async_trait]
impl NetworkRights for Calls {
    fn decide(&self, wanted: &Capability) -> Result<Permit, Refusal> {
        let decision = self.latest().decide(wanted);
        let (Some(reach), Capability::Net(host)) = (&self.download, wanted) else {
            return decision;
        };
        let is_open =
            matches!(decision, Ok(_) | Err(Refusal::NotGranted | Refusal::PrivateAddress));
        let is_public_open = reach.iter().any(|it| it.hosts == Hosts::Any);
        match decision {
            _ if is_open && reach.contains(host) => Ok(Permit { public_only: false }),
            Err(Refusal::NotGranted) if is_public_open => match host.hosts {
                Hosts::Address(address) if !is_public(address) => Err(Refusal::PrivateAddress),
                _ => Ok(Permit { public_only: true }),
            },
            decision => decision,
        }
    }

    async fn ask(&self, wanted: &Capability) {
        self.latest().ask(wanted).await;
    }

    async fn may_publish(&self, port: u16) -> bool {
        self.download.is_none() && self.latest().may_publish(port).await
    }

    fn refuse(&self, wanted: &Capability, refusal: &Refusal) -> String {
        self.latest().refuse(wanted, refusal)
    }

    fn record(&self, host: &HostPattern) {
        self.latest().record(host);
    }

    fn is_in_background(&self) -> bool {
        self.latest().is_in_background()
    }

    fn warn(&self, message: &str) {
        self.latest().warn(message);
    }
}
