//! Tells a request that alone is over an account's limit for a minute from one that has to wait.

use mortise_core::{Message, ModelError, Recovery, Request};
use serde_json::Value;

use crate::RemoteModel;

/// Under a lower limit on a request, no compaction would leave room for the tools.
const MIN_REQUEST_LIMIT: u64 = 1000;

pub(crate) const REMEDY: &str =
    " (no wait helps; send less, or have the provider raise the account's rate limit)";

/// OpenAI and Groq say when no wait helps:
/// "Request too large for MODEL on tokens per min (TPM): Limit 30000, Requested 41000".
pub(crate) fn exceeded_limit(said: &str) -> Option<u64> {
    let said = said.to_lowercase();
    let (subject, rest) = said.split_once("request too large")?.1.split_once("tokens per ")?;
    let digits = rest.split_once("limit ")?.1.split(|c: char| !c.is_ascii_digit()).next()?;
    limit(digits).filter(|_| !subject.ends_with("output "))
}

/// Anthropic and Google name the limit in the same words whether or not a wait helps.
pub(crate) fn named_limit(said: &str, error: &Value) -> Option<u64> {
    if let Some((before, _)) = said.split_once(" input tokens per minute") {
        return limit(&before.rsplit(' ').next()?.replace(',', ""));
    }
    let details = error["details"].as_array()?.iter();
    let mut quotas = details.filter_map(|detail| detail["violations"].as_array()).flatten();
    let is_of_input = |id: &str| id.contains("InputTokens") && id.contains("PerMinute");
    let quota = quotas.find(|quota| quota["quotaId"].as_str().is_some_and(is_of_input))?;
    limit(quota["quotaValue"].as_str()?)
}

fn limit(digits: &str) -> Option<u64> {
    digits.parse().ok().filter(|&limit| limit >= MIN_REQUEST_LIMIT)
}

impl RemoteModel {
    /// Sets `request` against the limit that its refusal names, and learns one that it exceeds.
    pub(crate) fn weigh(&self, mut error: ModelError, request: Request<'_>) -> ModelError {
        if let (Recovery::Retry(_), Some(limit)) = (error.recovery, error.request_limit) {
            let tokens = request.estimated_tokens();
            if tokens.saturating_sub(self.perhaps_cached(request)) > limit {
                error.recovery = Recovery::Compact;
                error.message += REMEDY;
            } else if tokens < limit / 3 * 2 {
                // Dense text has half as many tokens again as the estimate, but hardly more.
                error.request_limit = None;
            }
        }
        if let (Recovery::Compact, Some(limit)) = (error.recovery, error.request_limit) {
            self.limit_window(limit);
        }
        error
    }

    /// What is read from a cache may not count towards the limit.
    fn perhaps_cached(&self, request: Request<'_>) -> u64 {
        let latest = request.messages.iter().rev().find_map(|message| match message {
            Message::Assistant(reply) => Some(reply),
            _ => None,
        });
        let cached = latest.filter(|reply| {
            let uses_cache = reply.usage.prompt() > reply.usage.input;
            uses_cache && self.made(reply) && reply.prefix == request.prefix
        });
        cached.map_or(0, |reply| reply.usage.prompt())
    }
}
