//! `mortise:plugin/calls`: a tool's calls of other tools.

use std::io::{self, PipeReader, PipeWriter};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use base64::prelude::{BASE64_STANDARD, Engine};
use mortise_core::{
    Content, PendingResult, Scheduler, ToolCall, ToolResult, ToolSpec, check_json_width,
};
use mortise_policy::{Capability, Name};
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;
use wasmtime::component::Resource;

use crate::SubAgent;
use crate::bindings::calls::{self, Offer, Picture, Reply};
use crate::gate::Gate;
use crate::guest::Guest;
use crate::limits::{MAX_CALL_DEPTH, MAX_NESTED_CALLS};
use crate::process::Channel;

const NOT_A_TOOL: &str = "only a tool or a command can call tools";

/// The dispatcher, as one call meets it.
pub trait Tools: Send + Sync {
    fn offered(&self) -> Arc<[ToolSpec]>;

    /// Those of them that do not use the model themselves.
    fn for_agent(&self) -> Vec<AgentTool>;

    /// Why `name` is not on offer, if it is not.
    fn check(&self, name: &str) -> Result<(), String>;

    fn dispatch(&self, call: ToolCall, caller: NestedCaller) -> PendingResult;
}

pub struct AgentTool {
    pub spec: ToolSpec,
    /// Otherwise only the shell reaches it.
    pub is_in_request: bool,
    /// It changes nothing, or is still of use when it is kept from writing.
    pub can_only_read: bool,
}

/// The call that makes another.
pub struct Parent {
    pub gate: Arc<Gate>,
    /// Present if it is not the tool that makes the call, but a sub-agent that the tool started.
    pub agent: Option<Arc<SubAgent>>,
}

pub struct NestedCaller {
    pub parent: Parent,
    pub scheduler: Scheduler,
    pub cancel: CancellationToken,
}

/// The calls that one call makes. They run within its turn, in a queue of their own.
pub(crate) struct NestedCalls {
    /// Absent for hooks and `init`.
    pub(crate) tools: Option<Arc<dyn Tools>>,
    /// Of the call that makes them. The model's own are at 0.
    depth: usize,
    scheduler: Scheduler,
    started: AtomicU64,
    /// With its sub-agents.
    pub(crate) running: TaskTracker,
}

impl NestedCalls {
    pub(crate) fn new(tools: Option<Arc<dyn Tools>>, parent: Option<&Gate>) -> Self {
        Self {
            tools,
            depth: parent.map_or(0, |parent| parent.nested.depth + 1),
            scheduler: Scheduler::in_order(),
            started: AtomicU64::new(0),
            running: TaskTracker::new(),
        }
    }

    pub(crate) async fn ended(&self) {
        self.running.close();
        self.running.wait().await;
    }
}

/// Dropping it cancels the call.
pub struct Call {
    result: JoinHandle<ToolResult>,
    end_signal: Arc<Mutex<EndSignal>>,
    _cancel: DropGuard,
    _place: Arc<OwnedSemaphorePermit>,
}

/// A pipe whose writing end closes when the call ends. It is made when it is first asked for.
#[derive(Default)]
struct EndSignal {
    has_ended: bool,
    reader: Option<PipeReader>,
    writer: Option<PipeWriter>,
}

impl EndSignal {
    fn reader(&mut self) -> io::Result<PipeReader> {
        if let Some(reader) = &self.reader {
            return reader.try_clone();
        }
        let (reader, writer) = io::pipe()?;
        self.writer = (!self.has_ended).then_some(writer);
        self.reader.insert(reader).try_clone()
    }

    fn fire(&mut self) {
        self.has_ended = true;
        self.writer = None;
    }
}

impl Gate {
    /// Why this call could not call `name`, whatever it was granted.
    pub(crate) fn check_call(&self, name: &str) -> Result<(), String> {
        let tools = self.nested.tools.as_ref().ok_or(NOT_A_TOOL)?;
        if self.nested.depth >= MAX_CALL_DEPTH {
            return Err(format!(
                "{name:.100} did not run: calls can be {MAX_CALL_DEPTH} deep. Do tools call each other in a circle?"
            ));
        }
        tools.check(name)?;
        match self.is_within_agent(name) {
            true => Ok(()),
            false => Err(format!("{name} did not run: this sub-agent does not have it")),
        }
    }

    fn is_within_agent(&self, tool: &str) -> bool {
        self.agent.as_ref().is_none_or(|agent| agent.has(tool))
    }

    /// Gives `call` an id beneath this call's, and a place in its queue. Sub-agents share that, so that
    /// what runs alone still does.
    pub(crate) fn dispatch(
        self: &Arc<Self>,
        call: ToolCall,
        agent: Option<Arc<SubAgent>>,
        cancel: CancellationToken,
    ) -> Result<PendingResult, String> {
        let NestedCalls { tools, scheduler, started, .. } = &*self.nested;
        let (tools, own) = tools.as_ref().zip(self.asker.call.as_ref()).ok_or(NOT_A_TOOL)?;
        let id = format!("{}/{}", own.id, started.fetch_add(1, Relaxed) + 1);
        let call = ToolCall { id, parent: Some(own.id.clone()), ..call };
        let parent = Parent { gate: Arc::clone(self), agent };
        Ok(tools.dispatch(call, NestedCaller { parent, scheduler: scheduler.clone(), cancel }))
    }

    async fn start_call(self: &Arc<Self>, name: String, arguments: &str) -> Result<Call, String> {
        // The user is not asked about a tool that is not there.
        self.check_call(&name)?;
        self.require(&calling(&name)).await.map_err(|denial| denial.to_string())?;
        check_json_width(arguments.as_bytes()).map_err(|error| error.to_string())?;
        let place = Arc::new(self.usage.start_call().ok_or_else(|| {
            format!(
                "{name} did not run: {MAX_NESTED_CALLS} calls are under way; wait for some to end"
            )
        })?);

        let cancel = self.clock.child_stop();
        let pending = self.dispatch(ToolCall::parse("", &name, arguments), None, cancel.clone())?;

        let end_signal = Arc::<Mutex<EndSignal>>::default();
        let result = self.nested.running.spawn({
            let gate = Arc::clone(self);
            let end_signal = Arc::clone(&end_signal);
            // A cancelled call keeps its place until it has stopped.
            let place = Arc::clone(&place);
            async move {
                let mut result = pending.await;
                gate.record_nested(&name, std::mem::take(&mut result.receipt));
                gate.sightings.adopt_changes(&result.seen);
                drop(place);
                end_signal.lock().fire();
                result
            }
        });
        Ok(Call { result, end_signal, _cancel: cancel.drop_guard(), _place: place })
    }
}

pub(crate) fn calling(tool: &str) -> Capability {
    Capability::Tool(Name::Exact(tool.to_owned()))
}

fn reply(result: ToolResult) -> Reply {
    let text = result.text();
    let images = result.content.into_iter().filter_map(|block| match block {
        Content::Image { data, mime_type } => {
            Some(Picture { media_type: mime_type, data: BASE64_STANDARD.decode(data).ok()? })
        }
        Content::Text { .. } => None,
    });
    let details = (!result.details.is_null()).then(|| result.details.to_string());
    Reply { text, images: images.collect(), details, is_error: result.is_error }
}

impl calls::Host for Guest {
    fn is_nested(&mut self) -> bool {
        self.gate.is_for_tool
    }

    fn offers(&mut self) -> Vec<Offer> {
        let Some(tools) = &self.gate.nested.tools else { return Vec::new() };
        let policy = self.gate.policy();
        let is_in_reach = |spec: &&ToolSpec| {
            self.gate.is_within_agent(&spec.name)
                && policy.decide(&calling(&spec.name)).err().is_none_or(|refusal| refusal.is_open())
        };
        let describe = |spec: &ToolSpec| Offer {
            name: spec.name.clone(),
            description: spec.description.clone(),
            parameters: spec.parameters.to_string(),
        };
        tools.offered().iter().filter(is_in_reach).map(describe).collect()
    }
}

impl calls::HostCall for Guest {
    async fn start(&mut self, name: String, arguments: String) -> Result<Resource<Call>, String> {
        let call = self.gate.start_call(name, &arguments).await?;
        self.table.push(call).map_err(|_| "too many files and calls are open".into())
    }

    fn ended(
        &mut self,
        call: Resource<Call>,
    ) -> wasmtime::Result<Result<Resource<Channel>, String>> {
        let reader = self.table.get(&call)?.end_signal.lock().reader();
        Ok(reader.map_err(|error| error.to_string()).and_then(|it| self.keep(Channel::new(it))))
    }

    async fn finish(&mut self, call: Resource<Call>) -> wasmtime::Result<Reply> {
        let mut call = self.table.delete(call)?;
        let result = (&mut call.result).await?;
        self.files.forget_lookups();
        Ok(reply(result))
    }

    fn drop(&mut self, call: Resource<Call>) -> wasmtime::Result<()> {
        self.table.delete(call)?;
        self.files.forget_lookups();
        Ok(())
    }
}
