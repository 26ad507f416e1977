//! What runs a tool. The dispatcher does everything else.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use mortise_core::ToolCall;
use mortise_permissions::PluginId;
use mortise_sandbox::{Failure, Finished, Gate, Linked, Output};

use crate::{Entry, Source};

pub(crate) type Ran = Finished<Result<Output, Failure>>;

/// Whatever provides a plugin's tools.
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    fn source(&self) -> &Source;

    fn id(&self) -> PluginId;

    /// Whether [`Self::prepare`] will take seconds.
    fn is_uncompiled(&self) -> bool {
        false
    }

    /// Does what the first call would otherwise wait for. Its time does not count against a call.
    async fn prepare(&self) -> Result<()>;

    /// Runs a valid call, and does nothing that `gate` refuses. Dropping the future stops it.
    async fn run(&self, gate: &Arc<Gate>, call: &ToolCall) -> Result<Ran>;
}

/// A component, with a fresh instance for each call.
#[async_trait]
impl Backend for Entry {
    fn source(&self) -> &Source {
        &self.source
    }

    fn id(&self) -> PluginId {
        self.id()
    }

    fn is_uncompiled(&self) -> bool {
        self.is_uncompiled()
    }

    async fn prepare(&self) -> Result<()> {
        self.linked().await.map(drop)
    }

    async fn run(&self, gate: &Arc<Gate>, call: &ToolCall) -> Result<Ran> {
        // Its needs are only what it might use, so it is asked for each thing when it does.
        if let Linked::Plain(component) = self.linked().await? {
            return Ok(component.execute(gate, self.own_name(&call.name), &call.arguments).await);
        }
        gate.ask_if_ungranted().await;
        let arguments = serde_json::to_string(&call.arguments)?;
        Ok(self.plugin().await?.execute(gate, call.id.clone(), call.name.clone(), arguments).await)
    }
}
