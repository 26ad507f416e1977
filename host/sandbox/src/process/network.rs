//! Decides on a jailed program's connections and ports, for as long as the program runs.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use mortise_jail::NetworkRights;
use mortise_policy::{Capability, HostPattern, Permit, Refusal};

use crate::gate::{Gate, Rights};

pub(super) struct ProgramRights {
    rights: Arc<Rights>,
    /// A program in the background outlives its call, and must not keep the call's things alive.
    gate: Weak<Gate>,
}

impl ProgramRights {
    pub(super) fn of(gate: &Arc<Gate>) -> Arc<Self> {
        Arc::new(Self { rights: Arc::clone(&gate.rights), gate: Arc::downgrade(gate) })
    }
}

#[async_trait]
impl NetworkRights for ProgramRights {
    fn decide(&self, wanted: &Capability) -> Result<Permit, Refusal> {
        self.rights.refresh();
        self.rights.policy().decide(wanted)
    }

    async fn ask(&self, wanted: &Capability) {
        let question = self.rights.ask_unless_declined(wanted, None);
        match self.gate.upgrade().map(|gate| Arc::clone(&gate.clock)) {
            Some(clock) => clock.paused(question).await,
            None => question.await,
        }
    }

    async fn may_publish(&self, port: u16) -> bool {
        let wanted = Capability::Publish(port);
        let rights = self.rights.afresh();
        rights.refresh();
        let occasion = format!(
            "A program listens on port {port} in the jail. Published, it is at localhost:{port} for you."
        );
        rights.ask_unless_declined(&wanted, Some(occasion)).await;
        let is_allowed = rights.policy().allows(&wanted);
        let news = match rights.declined(&wanted) {
            _ if is_allowed => format!("[The user can open localhost:{port}.]"),
            Some(no) => format!("[Port {port} is not published: {}.]", no.describe()),
            None => return false,
        };
        rights.permissions().add_news(news);
        is_allowed
    }

    fn refuse(&self, wanted: &Capability, refusal: &Refusal) -> String {
        let explained = self.rights.explain(wanted, refusal);
        let reason = explained.denial.reason.clone();
        if let Some(gate) = self.gate.upgrade() {
            gate.record_denial(explained);
        }
        reason
    }

    fn record(&self, host: &HostPattern) {
        if let Some(gate) = self.gate.upgrade() {
            gate.record(|receipt| &mut receipt.hosts, &host.to_string());
        }
    }

    fn is_in_background(&self) -> bool {
        self.gate.upgrade().is_none_or(|gate| gate.clock.is_stopped())
    }

    fn warn(&self, message: &str) {
        self.rights.permissions().warn(message);
    }
}
