//! Turns what a server says of a failure into its cause, and what might mend it.

use std::error::Error;
use std::time::{Duration, SystemTime};

use mortise_core::{ModelError, Recovery};
use reqwest::header::HeaderMap;
use serde_json::Value;

/// In lower case, as are the lists below.
const OVERFLOW: &[&str] = &[
    "prompt is too long",
    "input is too long",
    "exceed context limit",
    "context_length_exceeded",
    "exceeds the context window",
    "maximum context length",
    "maximum prompt length",
    "reduce the length of the messages",
    "greater than the context length",
    "exceeds the available context size",
    "exceed_context_size_error",
    "request_too_large",
];

/// These come with a status that usually passes, but do not.
const LASTING: &[&str] =
    &["insufficient_quota", "perday", "per day", "failed to parse tool call arguments"];

/// The kinds that an error within a stream has in place of a status of 4xx.
const CLIENT_FAULTS: &[&str] =
    &["invalid_", "authentication", "permission", "not_found", "billing", "policy"];

const SHORTEN: &str =
    " (the context is too long for this model; send less, or start a new session)";

pub(crate) fn of_response(status: u16, headers: &HeaderMap, body: &[u8]) -> ModelError {
    let text = String::from_utf8_lossy(body);
    let json = serde_json::from_str(&text).unwrap_or_else(|_| Value::from(text.trim()));
    // Gemini's compatible endpoint wraps its error in a list.
    let json = json.get(0).unwrap_or(&json);
    let error = json.get("error").unwrap_or(json);
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());

    let told = header("x-should-retry").and_then(|value| value.parse().ok());
    let recovery = match status {
        400 | 413 if text.trim().is_empty() => Recovery::Compact,
        200..=299 if json.get("error").is_some() => return of_event(error),
        200..=399 => Recovery::None,
        _ => recovery(error, Some(status.into()), told, retry_after(header)),
    };
    let remedy = match status {
        _ if recovery == Recovery::Compact => SHORTEN,
        200..=299 => " (a stream of events was expected; check the base URL and --api)",
        300..=399 => " (redirects are not followed; give the final address as the base URL)",
        401 | 403 => " (check the API key)",
        404 => " (check the model's name, and the base URL, which usually ends in /v1)",
        _ => "",
    };
    let message = format!("the model's server answered HTTP {status}: {}{remedy}", describe(error));
    ModelError { message, recovery }
}

/// An error in a stream that began well. Its `code` may be a status, as a number or a string.
pub(crate) fn of_event(error: &Value) -> ModelError {
    let code = &error["code"];
    let status = code.as_u64().or_else(|| code.as_str()?.parse().ok());
    let recovery = recovery(error, status.filter(|status| (400..600).contains(status)), None, None);
    let remedy = if recovery == Recovery::Compact { SHORTEN } else { "" };
    ModelError {
        message: format!("the model's reply failed: {}{remedy}", describe(error)),
        recovery,
    }
}

pub(crate) fn overflow() -> ModelError {
    of_event(&"it exceeds the context window".into())
}

/// The provider ended the reply on purpose, and would do so again.
pub(crate) fn stopped(reason: &str) -> ModelError {
    ModelError::fatal(format!("the provider stopped the model's reply: {reason:.200}"))
}

fn recovery(
    error: &Value,
    status: Option<u64>,
    told_to_retry: Option<bool>,
    wait: Option<Duration>,
) -> Recovery {
    let has = |text: &str, fragments: &[&str]| fragments.iter().any(|part| text.contains(part));
    let all = error.to_string().to_lowercase();
    let kind = format!("{} {}", error["type"], error["code"]).to_lowercase();
    // A rate limit speaks of tokens too.
    let is_limited = status == Some(429) || kind.contains("rate_limit");
    let is_overflow = has(&all, OVERFLOW)
        || all
            .split_once("input token count")
            .is_some_and(|(_, rest)| rest.contains("exceeds the maximum"));
    let passes = match status {
        Some(status) => matches!(status, 408 | 409 | 429 | 500..),
        None => !has(&kind, CLIENT_FAULTS),
    };
    if is_overflow && !is_limited {
        Recovery::Compact
    } else if told_to_retry.unwrap_or(passes && !has(&all, LASTING)) {
        Recovery::Retry(wait.or_else(|| retry_info(error)))
    } else {
        Recovery::None
    }
}

fn retry_after<'a>(header: impl Fn(&'static str) -> Option<&'a str>) -> Option<Duration> {
    let until = |date| {
        let date = httpdate::parse_http_date(date).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    };
    let milliseconds = header("retry-after-ms").and_then(seconds).map(|time| time / 1000);
    milliseconds.or_else(|| header("retry-after").and_then(|text| seconds(text).or(until(text))))
}

/// Google's way to say `Retry-After`.
fn retry_info(error: &Value) -> Option<Duration> {
    let mut details = error["details"].as_array()?.iter();
    details.find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?))
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}

fn describe(error: &Value) -> String {
    match error["message"].as_str().or(error.as_str()) {
        Some("") => "no reason given".into(),
        Some(message) => format!("{message:.1000}"),
        None => format!("{:.1000}", error.to_string()),
    }
}

pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
