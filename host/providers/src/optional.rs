//! The parts of a request that it can do without, should a server refuse them by name.
//!
//! What a server takes depends on the model, the account and any proxy, so no table can know it.

use mortise_core::{ModelError, Recovery, Suspect};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Optional {
    Summaries,
    Thinking,
    OutputLimit,
    ForcedCall,
    AnswerSchema,
    CacheKey,
    EagerInput,
}

impl Optional {
    const ALL: [Self; 7] = [
        Self::Summaries,
        Self::Thinking,
        Self::OutputLimit,
        Self::ForcedCall,
        Self::AnswerSchema,
        Self::CacheKey,
        Self::EagerInput,
    ];

    /// Those that a lasting refusal speaks of, or may mean.
    pub(crate) fn named_in(error: &ModelError) -> Vec<Self> {
        let said = error.message.to_lowercase();
        let is_named = |part: &Self| part.words().iter().any(|word| said.contains(word));
        let named = Self::ALL.into_iter().filter(is_named);
        match error.recovery {
            Recovery::Retry(_) | Recovery::RetryOnce | Recovery::NewKey => Vec::new(),
            // Of a schema that it cannot follow, Gemini says only that an argument is invalid.
            Recovery::Mend(Suspect::Unknown) => named.chain([Self::AnswerSchema]).collect(),
            _ => named.collect(),
        }
    }

    fn words(self) -> &'static [&'static str] {
        match self {
            Self::Summaries => &[
                "summar",
                "display",
                "'reasoning'",
                "include_thoughts",
                "includethoughts",
                "support thinking",
                "thinking is not supported",
            ],
            Self::Thinking => &["support thinking", "thinking is not supported"],
            // OpenAI and Groq count the limit against an account's tokens per minute.
            Self::OutputLimit => &[
                "max_tokens",
                "max_completion_tokens",
                "max_output_tokens",
                "maxoutputtokens",
                "tokens per min",
            ],
            Self::ForcedCall => &["tool_choice", "tool choice", "forced tool", "forced function"],
            Self::AnswerSchema => &["schema", "format", "json mode", "response mime", "grammar"],
            Self::CacheKey => &["prompt_cache_key"],
            Self::EagerInput => &["eager_input_streaming"],
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Summaries => "summaries of thinking",
            Self::Thinking => "a thinking level",
            Self::OutputLimit => "the model's max_output",
            Self::ForcedCall => "a forced tool call",
            Self::AnswerSchema => "the output schema as a constraint",
            Self::CacheKey => "a cache key",
            Self::EagerInput => "eager streaming of calls",
        }
    }
}

/// A set of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Omitted(u8);

impl Omitted {
    pub(crate) fn and(self, part: Optional) -> Self {
        Self(self.0 | 1 << part as u8)
    }

    pub(crate) fn has(self, part: Optional) -> bool {
        self.and(part) == self
    }
}
