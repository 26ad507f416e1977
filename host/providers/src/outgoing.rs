//! A request as this model can take it. All four protocols get their settings from here.

use mortise_core::{Model, Request, ThinkingLevel, ToolChoice};
use serde_json::Value;

use crate::optional::{Omitted, Optional};
use crate::provider::ThinkingStyle;
use crate::{Api, ForcedTools, RemoteModel};

/// For the system prompt and the tools before the server has counted them, and for a poor estimate.
const MARGIN_TOKENS: u64 = 4096;
/// A limit is not lowered to less.
const MIN_OUTPUT_TOKENS: u32 = 1024;

pub(crate) struct Outgoing<'a> {
    pub(crate) model: &'a RemoteModel,
    pub(crate) request: Request<'a>,
    /// Asks for the call that this model cannot be forced to make.
    pub(crate) instruction: Option<String>,
    omitted: Omitted,
}

impl<'a> Outgoing<'a> {
    pub(crate) fn new(model: &'a RemoteModel, request: Request<'a>, omitted: Omitted) -> Self {
        let mut outgoing = Self { model, request, instruction: None, omitted };
        if request.tool_choice.is_forced() && !outgoing.can_force() {
            let tool = match request.tool_choice {
                ToolChoice::Tool(name) => format!("the tool `{name}`"),
                _ => "one of your tools".into(),
            };
            outgoing.instruction = Some(format!("In your next reply you must call {tool}."));
            outgoing.request.tool_choice = &ToolChoice::Auto;
        } else if let (Some(false), ToolChoice::Tool(name)) =
            (model.provider.named_tool_choice, request.tool_choice)
            && let Some(tool) = request.tools.iter().find(|tool| tool.name == *name)
        {
            outgoing.request.tools = std::slice::from_ref(tool);
            outgoing.request.tool_choice = &ToolChoice::Required;
        }
        outgoing
    }

    fn can_force(&self) -> bool {
        let thinks_by_default = self.model.settings.thinks_by_default == Some(true);
        let thinks = self.thinking().map_or(thinks_by_default, |level| level > ThinkingLevel::Off);
        match self.model.settings.forced_tools {
            _ if !self.allows(Optional::ForcedCall) => false,
            Some(ForcedTools::Never) => false,
            // On `messages`, the forced request can simply not ask for thinking.
            Some(ForcedTools::WithoutThinking) => {
                !thinks || (self.model.api == Api::Messages && !thinks_by_default)
            }
            Some(ForcedTools::Always) | None => true,
        }
    }

    /// The server has not refused this part.
    pub(crate) fn allows(&self, part: Optional) -> bool {
        !self.omitted.has(part)
    }

    pub(crate) fn thinking(&self) -> Option<ThinkingLevel> {
        self.model
            .settings
            .nearest(self.request.thinking.filter(|_| self.allows(Optional::Thinking))?)
    }

    pub(crate) fn thinking_style(&self) -> Option<ThinkingStyle> {
        self.model.settings.thinking_style.or(self.model.provider.thinking_style)
    }

    /// Whether the model is able to think, where that is known.
    pub(crate) fn can_think(&self) -> Option<bool> {
        let settings = &self.model.settings;
        let has_levels = settings.thinking_levels.as_ref().map(|levels| !levels.is_empty());
        settings.thinks_by_default.filter(|&thinks| thinks).or(has_levels)
    }

    /// Nobody watches a request that stands alone.
    pub(crate) fn wants_summaries(&self) -> bool {
        self.allows(Optional::Summaries)
            && !self.request.session.is_empty()
            && self.can_think() != Some(false)
            && self.thinking() != Some(ThinkingLevel::Off)
    }

    /// Servers refuse a limit that does not fit the window beside the prompt. It goes down by
    /// halves, so that it seldom changes.
    pub(crate) fn max_output(&self) -> Option<u32> {
        let limit = self.model.settings.max_output.filter(|_| self.allows(Optional::OutputLimit));
        let mut limit = limit?.get();
        let prompt = self.request.context_tokens;
        let left = self.model.info().context_window.unwrap_or(u64::MAX).saturating_sub(prompt);
        let room = left.saturating_sub((prompt / 8).min(left / 2).max(MARGIN_TOKENS));
        while u64::from(limit) > room && limit / 2 >= MIN_OUTPUT_TOKENS {
            limit /= 2;
        }
        Some(limit)
    }

    pub(crate) fn cache_marks(&self) -> Option<bool> {
        self.model.settings.cache_marks.or(self.model.provider.cache_marks)
    }

    /// `is_usual` says whether servers of this API take one, where the provider does not say.
    pub(crate) fn cache_key(&self, is_usual: bool) -> Option<&'a str> {
        let is_taken =
            self.model.provider.cache_key.unwrap_or(is_usual) && self.allows(Optional::CacheKey);
        // A session's file can give it any id, and OpenAI takes 64 characters.
        Some(self.request.session).filter(|id| is_taken && (1..=64).contains(&id.len()))
    }

    /// The schema to hold this reply to. Many servers do that with a grammar that has no calls in
    /// it, so an unknown model gets it only where no call is wanted.
    pub(crate) fn answer_schema(&self) -> Option<&'a Value> {
        let Request { output_schema, tools, tool_choice, .. } = self.request;
        let answer = output_schema.filter(|_| self.allows(Optional::AnswerSchema))?;
        let needs_no_call = answer.is_due || tools.is_empty() || *tool_choice == ToolChoice::None;
        let is_taken = self.model.settings.structured_output == Some(true) || needs_no_call;
        (is_taken && !tool_choice.is_forced()).then_some(answer.schema)
    }

    /// Adds the user's own fields to `settings`, going into the objects that both have.
    pub(crate) fn with_extras(&self, mut settings: Value) -> Value {
        fn merge(into: &mut Value, extra: &Value) {
            match extra.as_object().filter(|_| into.is_object()) {
                Some(fields) => fields.iter().for_each(|(key, value)| merge(&mut into[key], value)),
                None => *into = extra.clone(),
            }
        }
        for (key, value) in &self.model.provider.extra_body {
            merge(&mut settings[key], value);
        }
        settings
    }
}
