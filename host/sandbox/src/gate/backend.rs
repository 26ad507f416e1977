//! What a gate does for a backend that runs no guest, such as an MCP server.

use mortise_core::{Denial, Inquiry, InquiryReply, Wanted};
use mortise_policy::{Capability, HostPattern, Refusal};

use super::{Gate, NotAllowed};
use crate::{Fault, RunResources};

impl Gate {
    pub fn resources(&self) -> &RunResources {
        &self.run
    }

    /// Runs `work` until the call's time is up.
    pub async fn timed<T>(&self, work: impl Future<Output = T>) -> Result<T, Fault> {
        tokio::select! {
            biased;
            done = work => Ok(done),
            () = self.clock.expired() => Err(Fault::Time(self.clock.limit)),
        }
    }

    /// Runs `wait` without counting its time.
    pub async fn paused<T>(&self, wait: impl Future<Output = T>) -> T {
        self.clock.paused(wait).await
    }

    /// Gives live output.
    pub fn report(&self, text: &str) {
        (self.progress)(text);
    }

    pub fn record_host(&self, host: &HostPattern) {
        self.record(|receipt| &mut receipt.hosts, &host.to_string());
    }

    /// Asks in one question for what the call can do without, unless the user has said no to it.
    pub async fn suggest(&self, wanted: &[Capability], occasion: String) {
        let new = wanted.iter().filter(|it| self.rights.declined(it).is_none());
        self.ask_together(&new.cloned().collect::<Vec<_>>(), Some(occasion)).await;
    }

    /// Asks for something that is no capability.
    pub async fn allow_once(&self, wanted: Wanted) -> bool {
        self.ask_once(wanted, None).await.is_ok()
    }

    /// Like [`Self::allow_once`], with the reason for a no, in words for the model.
    pub async fn confirm(&self, wanted: Wanted) -> Result<(), String> {
        self.ask_once(wanted, None).await.map_err(|no| match no {
            NotAllowed::Declined(declined) => declined.describe(),
            NotAllowed::NotAsked if self.rights.can_ask() => {
                "the user has just refused something else".into()
            }
            NotAllowed::NotAsked => "nobody is there to ask".into(),
        })
    }

    /// Like [`Self::require`], for a host with a private address, which no wildcard reaches.
    pub async fn require_named(&self, wanted: &Capability, occasion: String) -> Result<(), Denial> {
        self.clock.paused(self.rights.ask_unless_declined(wanted, Some(occasion))).await;
        match self.check(wanted)?.public_only {
            true => Err(self.refuse(wanted, &Refusal::PrivateAddress)),
            false => Ok(()),
        }
    }

    /// `None` if the user cancels, or is not there.
    pub async fn inquire(&self, inquiry: &Inquiry) -> Option<InquiryReply> {
        let ask =
            async { self.run.permissions.interview(&self.asker).await?.inquire(inquiry).await };
        self.clock.paused(ask).await
    }
}
