//! The way back into the dispatcher, for the calls that a tool, a command or a sub-agent makes.

use std::sync::Arc;

use mortise_core::{Caller, Observer, PendingResult, ToolCall, ToolSpec};
use mortise_policy::Capability;
use mortise_sandbox::{AgentTool, NestedCaller, Tools};
use mortise_undo::Recording;

use super::call::dispatch;
use super::loaded::Loaded;
use crate::Tool;

pub(super) struct Reentry {
    pub(super) loaded: Arc<Loaded>,
    pub(super) observer: Observer,
    pub(super) recording: Option<Arc<Recording>>,
}

impl Tools for Reentry {
    fn offered(&self) -> Arc<[ToolSpec]> {
        self.loaded.reachable()
    }

    fn for_agent(&self) -> Vec<AgentTool> {
        let is_usable = |tool: &&Tool| {
            !tool.needs.contains(&Capability::Model)
                && self.loaded.resources.tool_choices.left_out_by(&tool.spec.name).is_none()
        };
        let describe = |tool: &Tool| AgentTool {
            spec: tool.spec.clone(),
            is_in_request: !tool.plugin.is_in_shell(),
            can_only_read: tool.can_only_read(),
        };
        self.loaded.catalog.reachable().filter(is_usable).map(describe).collect()
    }

    fn check(&self, name: &str) -> Result<(), String> {
        self.loaded.find(name).map(drop)
    }

    fn dispatch(&self, call: ToolCall, nested: NestedCaller) -> PendingResult {
        let NestedCaller { parent, scheduler, cancel } = nested;
        let caller =
            Caller { scheduler, cancel, observer: Arc::clone(&self.observer), position: None };
        let pending =
            dispatch(Arc::clone(&self.loaded), call, caller, Some(parent), self.recording.clone());
        Box::pin(async { pending.await.0 })
    }
}
