//! Gets the next reply, making room in the context first if it needs it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use mortise_core::{
    AnswerSchema, AssistantMessage, Delta, Event, Message, Model, ModelError, Recovery, Request,
    RunError, ToolChoice, ToolSpec,
};

use crate::retry::Retrying;
use crate::{Agent, OutputSchema, fullness};

/// A model that replies within this leaves no time to spare, and tools would only compete with it.
const QUICK_REPLY: Duration = Duration::from_millis(200);

/// What a request follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Occasion {
    Prompt,
    Results,
    /// An answer that did not fit the schema.
    Correction,
}

/// What lasts from one request of a run to the next.
pub(crate) struct Asking<'a> {
    pub(crate) series: Option<Box<dyn Model + 'a>>,
    pub(crate) tools: Arc<[ToolSpec]>,
    /// Has been fed the system prompt and those tools.
    preamble: DefaultHasher,
    /// Off after a failure, which would otherwise be repeated and paid for at every turn.
    pub(crate) compacts_early: bool,
}

impl<'a> Agent<'a> {
    pub(crate) fn asking(&self) -> Asking<'a> {
        let tools = self.tools.specs();
        let preamble = self.preamble(&tools);
        Asking { series: self.model.series(), tools, preamble, compacts_early: true }
    }

    fn preamble(&self, tools: &[ToolSpec]) -> DefaultHasher {
        let mut preamble = DefaultHasher::new();
        self.system.hash(&mut preamble);
        for tool in tools {
            (&tool.name, &tool.description, tool.parameters.to_string()).hash(&mut preamble);
        }
        preamble
    }

    pub(crate) async fn ask(
        &mut self,
        asking: &mut Asking<'a>,
        occasion: Occasion,
    ) -> Result<AssistantMessage, RunError> {
        self.settings.spending.check()?;
        self.abort.run_until_cancelled(self.model.learn_window(self.history.context())).await;
        let news = self.abort.run_until_cancelled(self.tools.refresh()).await.unwrap_or_default();
        news.iter().for_each(|message| (self.observer)(Event::Warning(message)));
        let tools = self.tools.specs();
        if !Arc::ptr_eq(&tools, &asking.tools) {
            (asking.preamble, asking.tools) = (self.preamble(&tools), tools);
        }
        self.compact_early(asking).await?;
        let mut reply = self.request(asking, occasion).await;
        if overflow(&reply).is_some() && self.drop_long_leftovers(asking)? {
            reply = self.request(asking, occasion).await;
        }
        if let Some(overflow) = overflow(&reply)
            && self.compact_late(overflow).await?
        {
            reply = self.request(asking, occasion).await;
        }
        match reply {
            Err(RunError::Model(error)) => self.mend(asking, occasion, error).await,
            reply => reply,
        }
    }

    async fn request(
        &self,
        asking: &Asking<'_>,
        occasion: Occasion,
    ) -> Result<AssistantMessage, RunError> {
        let model = asking.series.as_deref().unwrap_or(self.model);
        self.request_with(model, self.history.context(), self.history.tokens(), asking, occasion)
            .await
    }

    pub(crate) async fn request_with(
        &self,
        model: &dyn Model,
        messages: &[Message],
        context_tokens: u64,
        asking: &Asking<'_>,
        occasion: Occasion,
    ) -> Result<AssistantMessage, RunError> {
        self.settings.spending.check()?;
        let mut prefix = asking.preamble.clone();
        self.history.epoch().hash(&mut prefix);
        let prefix = format!("{:016x}", prefix.finish());
        let choice = &self.settings.tool_choice;
        let schema = self.settings.output_schema.as_ref();
        let is_due = occasion == Occasion::Correction;
        let request = Request {
            system: self.system,
            messages,
            tools: &asking.tools,
            tool_choice: if choice.is_forced() && occasion != Occasion::Prompt {
                &ToolChoice::Auto
            } else {
                choice
            },
            thinking: self.settings.thinking,
            prefix: &prefix,
            session: self.history.id(),
            context_tokens,
            output_schema: schema.map(|schema| AnswerSchema { schema: &schema.source, is_due }),
        };
        let on_attempt = || (self.observer)(Event::ReplyStart);
        let model = self.retrying(model, &on_attempt);
        let on_delta = |delta: Delta<'_>| (self.observer)(Event::MessageUpdate(delta));
        let reply = model.reply(request, &on_delta);
        let reply = self.abort.run_until_cancelled(self.preparing_tools(reply)).await;
        let reply = reply.ok_or(RunError::Aborted)?;
        let mut reply =
            reply.map_err(|error| model.stopped.into_inner().unwrap_or(error.into()))?;
        if schema.is_some() {
            OutputSchema::extract(&mut reply);
        }
        let window = self.model.info().context_window;
        if let Some(warning) = fullness::warning(request, reply.usage.prompt(), window) {
            (self.observer)(Event::Warning(&warning));
        }
        if !obeys(&reply, request.tool_choice) {
            (self.observer)(Event::Warning("the model's server did not keep to --tool-choice"));
        }
        Ok(AssistantMessage { prefix, ..reply })
    }

    async fn preparing_tools<T>(&self, mut reply: impl Future<Output = T> + Unpin) -> T {
        if let Ok(reply) = tokio::time::timeout(QUICK_REPLY, &mut reply).await {
            return reply;
        }
        self.tools.prepare();
        reply.await
    }

    pub(crate) fn retrying<'b>(
        &self,
        model: &'b dyn Model,
        on_attempt: &'b (dyn Fn() + Sync),
    ) -> Retrying<'b>
    where
        'a: 'b,
    {
        let Self { observer, settings, control, .. } = *self;
        Retrying {
            model,
            retries: settings.retries,
            spending: &settings.spending,
            control,
            observer,
            on_attempt,
            stopped: OnceLock::new(),
        }
    }
}

fn obeys(reply: &AssistantMessage, choice: &ToolChoice) -> bool {
    match choice {
        ToolChoice::Auto => true,
        ToolChoice::None => reply.tool_calls().next().is_none(),
        ToolChoice::Required => reply.tool_calls().next().is_some(),
        ToolChoice::Tool(name) => reply.tool_calls().any(|call| call.name == *name),
    }
}

fn overflow(reply: &Result<AssistantMessage, RunError>) -> Option<&ModelError> {
    match reply {
        Err(RunError::Model(error)) if error.recovery == Recovery::Compact => Some(error),
        _ => None,
    }
}
