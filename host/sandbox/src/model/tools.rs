//! A sub-agent's tools: never more than those of the call that started it.

use std::sync::Arc;

use mortise_core::{Caller, Message, PendingResult, ToolCall, ToolResult, ToolSpec, Toolbox};

use super::AgentOptions;
use crate::Seen;
use crate::calls::{AgentTool, calling};
use crate::gate::Gate;

/// What holds for a sub-agent's calls, and for all those beneath them.
#[derive(Default)]
pub struct SubAgent {
    tools: Vec<String>,
    pub is_read_only: bool,
    /// Its context is its own, and so is what it has seen of files.
    pub(crate) seen: Seen,
}

impl SubAgent {
    pub(crate) fn has(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }
}

/// Makes each of a sub-agent's calls as one that is nested in the call that started it.
pub struct AgentTools {
    gate: Arc<Gate>,
    agent: Arc<SubAgent>,
    specs: Arc<[ToolSpec]>,
}

impl AgentTools {
    pub(super) fn none(gate: &Arc<Gate>) -> Self {
        Self { gate: Arc::clone(gate), agent: Arc::default(), specs: Arc::new([]) }
    }

    pub(super) async fn choose(gate: &Arc<Gate>, options: &AgentOptions) -> Result<Self, String> {
        let is_read_only = !options.can_write || gate.asker.is_read_only;
        let mut tools = gate.nested.tools.iter().flat_map(|it| it.for_agent()).collect::<Vec<_>>();
        tools.retain(|tool| tool.can_only_read || !is_read_only);
        if let Some(names) = &options.tools {
            tools.retain(|tool| names.contains(&tool.spec.name));
            for name in names {
                gate.check_call(name)?;
                if tools.iter().all(|tool| tool.spec.name != *name) {
                    return Err(format!(
                        "a sub-agent cannot have `{name}`, which uses the model or, without canWrite, makes changes"
                    ));
                }
            }
            let wanted: Vec<_> = names.iter().map(|name| calling(name)).collect();
            gate.ask_for(&wanted).await;
            wanted
                .iter()
                .try_for_each(|it| gate.check(it).map(drop))
                .map_err(|it| it.to_string())?;
        }
        tools.retain(|tool| gate.policy().allows(&calling(&tool.spec.name)));

        let names = tools.iter().map(|tool| tool.spec.name.clone()).collect();
        let is_listed = |tool: &AgentTool| tool.is_in_request || options.tools.is_some();
        Ok(Self {
            gate: Arc::clone(gate),
            agent: Arc::new(SubAgent { tools: names, is_read_only, seen: Seen::default() }),
            specs: tools.into_iter().filter(is_listed).map(|tool| tool.spec).collect(),
        })
    }

    /// Leaves out those that are not named.
    pub fn only(self, names: &[String]) -> Self {
        let tools = self.agent.tools.iter().filter(|name| names.contains(name)).cloned().collect();
        let agent =
            SubAgent { tools, is_read_only: self.agent.is_read_only, seen: Seen::default() };
        let specs = self.specs.iter().filter(|spec| agent.has(&spec.name)).cloned().collect();
        Self { gate: self.gate, agent: agent.into(), specs }
    }

    pub fn is_read_only(&self) -> bool {
        self.agent.is_read_only
    }

    fn check(&self, name: &str) -> Result<(), String> {
        if self.agent.has(name) {
            return self.gate.check_call(name);
        }
        let names: Vec<_> = self.specs.iter().map(|spec| spec.name.as_str()).collect();
        Err(format!("You have no tool named `{name:.100}`. Yours are: {}.", names.join(", ")))
    }
}

impl Toolbox for AgentTools {
    fn specs(&self) -> Arc<[ToolSpec]> {
        Arc::clone(&self.specs)
    }

    fn recall(&self, context: &[Message]) {
        self.agent.seen.recall(context);
    }

    fn dispatch(&self, call: ToolCall, caller: &Caller) -> PendingResult {
        let name = call.name.clone();
        let agent = Some(Arc::clone(&self.agent));
        let pending =
            self.check(&name).and_then(|()| self.gate.dispatch(call, agent, caller.cancel.clone()));
        let gate = Arc::clone(&self.gate);
        Box::pin(async move {
            let result = match pending {
                Ok(pending) => pending.await,
                Err(refusal) => return ToolResult::error(refusal),
            };
            gate.record_nested(&name, result.receipt.clone());
            result
        })
    }
}
