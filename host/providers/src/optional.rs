//! The parts of a request that it can do without, should a server refuse them by name.
//!
//! What a server takes depends on the model, the account and any proxy, so no table can know it.

use mortise_core::{ModelError, Recovery};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Optional {
    Summaries,
    OutputLimit,
    ForcedCall,
    AnswerSchema,
    CacheKey,
    EagerInput,
}

impl Optional {
    const ALL: [Self; 6] = [
        Self::Summaries,
        Self::OutputLimit,
        Self::ForcedCall,
        Self::AnswerSchema,
        Self::CacheKey,
        Self::EagerInput,
    ];

    /// Those that a lasting refusal speaks of.
    pub(crate) fn named_in(error: &ModelError) -> Vec<Self> {
        let said = error.message.to_lowercase();
        let is_named = |part: &Self| part.words().iter().any(|word| said.contains(word));
        match error.recovery {
            Recovery::Retry(_) | Recovery::RetryOnce => Vec::new(),
            _ => Self::ALL.into_iter().filter(is_named).collect(),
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
            // Groq counts the limit against a plan's tokens per minute.
            Self::OutputLimit => &[
                "max_tokens",
                "max_completion_tokens",
                "max_output_tokens",
                "maxoutputtokens",
                "tokens per minute",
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
