//! The way of one call: its turn, validation, hooks, policy, the backend, its receipt, a bounded result.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mortise_core::{Caller, Event, Observer, Progress, ToolCall, ToolResult, Turn, Wanted};
use mortise_sandbox::{CallContext, Gate, Parent};
use mortise_undo::Recording;

use super::arguments::validate;
use super::changes;
use super::hooks::{Judged, Watched};
use super::loaded::Loaded;
use super::output::{self, Reader};
use super::partial::Partial;
use super::reentry::Reentry;
use crate::Tool;

/// How long the hooks have to review the output of a call that the user aborted.
const REVIEW_TIME: Duration = Duration::from_secs(2);

/// Takes a place in the caller's queue at once. The turn comes back with the result, for the caller
/// to end.
pub(super) fn dispatch(
    loaded: Arc<Loaded>,
    call: ToolCall,
    caller: Caller,
    parent: Option<Parent>,
    recording: Option<Arc<Recording>>,
) -> impl Future<Output = (ToolResult, Option<Turn>)> + Send {
    // The turn comes before the hooks, so that a guard sees what the calls before this have done.
    let is_sequential =
        loaded.catalog.find(&call.name).is_ok_and(|tool| tool.is_sequential_in(&call));
    let turn = caller.scheduler.turn(is_sequential);
    async move {
        let turn = caller.cancel.run_until_cancelled(turn).await;
        let dispatch = Dispatch { loaded, call, caller, parent, recording };
        (Box::pin(dispatch.run_and_report()).await, turn)
    }
}

struct Dispatch {
    loaded: Arc<Loaded>,
    call: ToolCall,
    caller: Caller,
    parent: Option<Parent>,
    recording: Option<Arc<Recording>>,
}

impl Dispatch {
    async fn run_and_report(self) -> ToolResult {
        let Self { call, caller, parent, .. } = &self;
        // Its parent may have reported its own end already.
        if parent.is_some() && caller.cancel.is_cancelled() {
            return ToolResult::error(self.not_started());
        }
        (caller.observer)(Event::ToolExecutionStart(call));
        let start = Instant::now();
        let mut result = self.run().await.unwrap_or_else(ToolResult::error);
        if let Some(recording) = self.recording.as_ref().filter(|_| parent.is_none()) {
            changes::add_to(&mut result, recording).await;
        }
        let duration = start.elapsed();
        tracing::debug!(id = call.id, tool = call.name, result.is_error, ?duration, "a call ended");
        (caller.observer)(Event::ToolExecutionEnd { call, result: &result, duration });
        result
    }

    async fn run(&self) -> Result<ToolResult, String> {
        let cancel = &self.caller.cancel;
        let admitted = cancel.run_until_cancelled(self.admit()).await;
        let (tool, call) = admitted.ok_or_else(|| self.not_started())??;

        let partial = Arc::default();
        let gate = self.gate(tool, &call, &partial);
        let run = tool.backend().run(&gate, &call);
        let ran = cancel.run_until_cancelled(run).await.transpose();
        let has_succeeded = matches!(&ran, Ok(Some(ran)) if matches!(ran.outcome, Ok(Ok(_))));
        let closed = gate.close(!has_succeeded).await;

        let receipt = closed.receipt.clone();
        let reader = self.reader();
        let finish = async {
            let ran = ran.map_err(|cause| self.did_not_load(tool, &cause))?;
            let ran = ran.ok_or_else(|| self.stopped())?;
            let result = output::result(&call.name, ran, closed, &partial, reader).await;
            let review = self.loaded.after_call(self.watched(&call), result, reader);
            Ok::<_, String>(self.paused(!self.loaded.hooks.is_empty(), review).await)
        };
        Ok(match cancel.run_until_cancelled(finish).await {
            Some(Ok(result)) => result,
            Some(Err(cause)) => ToolResult { receipt, ..ToolResult::error(cause) },
            None => ToolResult { receipt, ..self.aborted(&call, &partial).await },
        })
    }

    /// The output so far, which the hooks see like any result, since they may keep secrets out of it.
    async fn aborted(&self, call: &ToolCall, partial: &Partial) -> ToolResult {
        let bare = || ToolResult::error(self.stopped());
        let Some(result) = partial.result(&self.stopped()) else { return bare() };
        let review = self.loaded.after_call(self.watched(call), result, Reader::Model);
        match tokio::time::timeout(REVIEW_TIME, review).await {
            Ok(result) => ToolResult { is_error: true, ..result },
            Err(_) => bare(),
        }
    }

    /// The tool, ready to run, and the call as validation and the guards have left it.
    async fn admit(&self) -> Result<(&Tool, Arc<ToolCall>), String> {
        let Self { loaded, call, .. } = self;
        let tool = loaded.find(&call.name)?;
        if let Some(cause) = &call.malformed {
            return Err(self.refused(&format!(
                "its arguments are not a valid JSON object ({cause:.500}). Send the call again."
            )));
        }
        let invalid =
            |violations| self.refused(&format!("its arguments are not valid.{violations}"));
        let arguments = validate(tool, call.arguments.clone()).await.map_err(invalid)?;
        let judged = self
            .paused(
                !loaded.hooks.is_empty(),
                loaded.before_call(tool, self.watched(call), arguments),
            )
            .await;
        let Judged { arguments, doubts } = judged.map_err(|cause| self.refused(&cause))?;
        let bare = ToolCall::parse(&call.id, &call.name, "");
        let call = Arc::new(ToolCall { arguments, parent: call.parent.clone(), ..bare });
        if !doubts.is_empty() {
            self.confirm(tool, &call, doubts.join("; ")).await?;
        }
        let prepared = self.paused(tool.backend().is_uncompiled(), loaded.prepare(tool.backend()));
        prepared.await.map_err(|cause| self.did_not_load(tool, &cause))?;
        Ok((tool, call))
    }

    /// The calls above do not count the time of `work` if it `is_long`: the compiler's is not theirs,
    /// and a hook has its own limit, and may wait for the user.
    async fn paused<T>(&self, is_long: bool, work: impl Future<Output = T>) -> T {
        match self.parent.as_ref().filter(|_| is_long) {
            Some(parent) => parent.gate.paused(work).await,
            None => work.await,
        }
    }

    /// Shows the user the call as it would run, for a guard that would not decide.
    async fn confirm(
        &self,
        tool: &Tool,
        call: &Arc<ToolCall>,
        doubt: String,
    ) -> Result<(), String> {
        let (name, shown) = (call.name.clone(), Some(Arc::clone(call)));
        let context = self.loaded.context(tool.backend(), name, shown, &[], tool.time_limit);
        let gate = Gate::new(CallContext { parent: self.parent.as_ref(), ..context });
        let wanted =
            Wanted { capability: "running this call".into(), warning: Some(doubt.clone()) };
        let answer = gate.confirm(wanted).await;
        answer.map_err(|no| self.refused(&format!("{doubt}. That takes the user's yes, and {no}.")))
    }

    fn reader(&self) -> Reader {
        match self.parent {
            Some(Parent { agent: None, .. }) => Reader::Tool,
            _ => Reader::Model,
        }
    }

    fn gate(&self, tool: &Tool, call: &Arc<ToolCall>, partial: &Arc<Partial>) -> Arc<Gate> {
        let Self { loaded, caller, parent, recording, .. } = self;
        let observer = Arc::clone(&caller.observer);
        let name = call.name.clone();
        let call_for_questions = Some(Arc::clone(call));
        // By the call as it took its turn, whatever a hook has made of it since.
        let needs = tool.needs_in(&self.call);
        // A tool that made this call gets a whole result or none.
        let partial = (self.reader() == Reader::Model).then(|| Arc::clone(partial));
        Gate::new(CallContext {
            progress: progress(Arc::clone(call), Arc::clone(&observer), partial),
            tools: Some(Arc::new(Reentry {
                loaded: Arc::clone(loaded),
                observer,
                recording: recording.clone(),
            })),
            recording: recording.clone(),
            parent: parent.as_ref(),
            ..loaded.context(tool.backend(), name, call_for_questions, &needs, tool.time_limit)
        })
    }

    fn watched<'a>(&'a self, call: &'a ToolCall) -> Watched<'a> {
        Watched { call, recording: self.recording.as_ref() }
    }

    fn refused(&self, cause: &str) -> String {
        format!("{} did not run: {cause}", self.call.name)
    }

    fn did_not_load(&self, tool: &Tool, cause: &anyhow::Error) -> String {
        self.refused(&format!("{} did not load: {cause:#}", tool.backend().source().label()))
    }

    fn not_started(&self) -> String {
        match self.parent {
            Some(_) => "This call did not run: its caller cancelled it.".into(),
            None => "This call did not run: the user aborted.".into(),
        }
    }

    fn stopped(&self) -> String {
        match self.parent {
            Some(_) => "Its caller cancelled this call. It may have partly run.".into(),
            None => "The user aborted this call. It may have partly run.".into(),
        }
    }
}

pub(super) fn progress(
    call: Arc<ToolCall>,
    observer: Observer,
    partial: Option<Arc<Partial>>,
) -> Progress {
    Arc::new(move |text| {
        partial.iter().for_each(|partial| partial.add(text));
        let parent_id = call.parent.as_deref();
        observer(Event::ToolExecutionUpdate { call_id: &call.id, parent_id, text });
    })
}
