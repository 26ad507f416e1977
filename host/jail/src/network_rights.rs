//! What the jail's network needs to know of whoever started a program.

use async_trait::async_trait;
use mortise_policy::{Capability, HostPattern, Permit, Refusal};

/// The rights of one program and its descendants, which the user can change while they run.
#[async_trait]
pub trait NetworkRights: Send + Sync {
    /// As things stand now.
    fn decide(&self, wanted: &Capability) -> Result<Permit, Refusal>;

    /// Asks the user for a host that was refused, if that could help.
    async fn ask(&self, wanted: &Capability);

    /// Whether a port that it listens on is to be published. This may ask the user.
    async fn may_publish(&self, port: u16) -> bool;

    /// Writes a refusal down, and gives its reason for the program.
    fn refuse(&self, wanted: &Capability, refusal: &Refusal) -> String;

    /// Writes down a host that it reached.
    fn record(&self, host: &HostPattern);

    /// Whether the call that started it has ended.
    fn is_in_background(&self) -> bool;

    /// Tells the user of trouble with something that they allowed.
    fn warn(&self, message: &str);
}

/// For a program that is to reach nothing.
pub struct NoNetwork;

#[async_trait]
impl NetworkRights for NoNetwork {
    fn decide(&self, _: &Capability) -> Result<Permit, Refusal> {
        Err(Refusal::Undeclared)
    }

    async fn ask(&self, _: &Capability) {}

    async fn may_publish(&self, _: u16) -> bool {
        false
    }

    fn refuse(&self, _: &Capability, refusal: &Refusal) -> String {
        refusal.to_string()
    }

    fn record(&self, _: &HostPattern) {}

    fn is_in_background(&self) -> bool {
        false
    }

    fn warn(&self, _: &str) {}
}
