//! Turns what a server says of a failure into its cause, and what might mend it.

use std::error::Error;
use std::time::{Duration, SystemTime};

use mortise_core::{ModelError, Recovery, Suspect};
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::rate;

/// In lower case, as are the lists below.
const OVERFLOW: &[&str] = &[
    "configured context size",
    "context length exceeded",
    "context window exceed",
    "context_length_exceeded",
    "context_window_exceeded",
    "decoded body exceeds",
    "exceed context limit",
    "exceed_context_size_error",
    "exceeded model token limit",
    "exceeds the available context size",
    "exceeds the context window",
    "greater than the context length",
    "input is too long",
    "longer than the model",
    "maximum allowed input length",
    "maximum context length",
    "maximum prompt length",
    "payload size exceeds",
    "prompt exceeds max length",
    "prompt is too long",
    "prompt too long",
    "range of input length",
    "reduce the length of the messages",
    "request_body_too_large",
    "request_too_large",
    "token limit exceeded",
    "too many tokens",
];

/// These come with a status that usually passes, but do not.
const LASTING: &[&str] = &[
    "--jinja",
    "failed to parse tool call arguments",
    "insufficient balance",
    "insufficient_quota",
    "out of budget",
    "per day",
    "perday",
    "spend_limit_reached",
    "usage limit reached",
];

/// The model wrote something that the server could not parse. Another try may well be better.
const SLIPS: &[&str] = &["tool_use_failed", "output_parse_failed", "json_validate_failed"];

/// Some servers refuse a key with the status of a bad request.
const KEY: &[&str] = &["api key", "api_key"];

/// These may come with the status of a bad request, but are not about the history.
const CAUSES: &[(&[&str], &str)] = &[
    (
        &["support tool", "support function calling", "enable-auto-tool-choice", "--jinja"],
        " (choose a model and a server that can call tools, or offer none with --tools '')",
    ),
    (&["support thinking"], " (choose a model that thinks, or leave out --thinking)"),
    (
        &["location is not supported", "not available in your", "unsupported_country"],
        " (the provider does not serve this region; choose another with --model)",
    ),
    (
        &["model_not_found", "not a valid model", "invalid model", "decommissioned"],
        " (check the model's name; `mortise models` lists the known ones)",
    ),
    (
        &[
            "billing",
            "credit",
            "failed_precondition",
            "has been deactivated",
            "has been disabled",
            "has been suspended",
            "insufficient balance",
            "insufficient_quota",
            "spend_limit",
            "usage limit",
        ],
        " (see to the account with the provider, or choose another with --model)",
    ),
];

const IMAGE: &[&str] = &["image", "media", "multimodal", "mime type", "inline_data"];

/// With a word of [`IMAGE`], these last whatever their status: local servers answer 500.
const UNUSABLE: &[&str] =
    &["support", "invalid", "unknown format", "missing data", "parse_error", "decode", "too_large"];

/// The kinds that an error within a stream has in place of a status of 4xx.
const CLIENT_FAULTS: &[&str] =
    &["invalid_", "authentication", "permission", "not_found", "billing", "policy"];

const SHORTEN: &str =
    " (the context is too long for this model; send less, or start a new session)";

/// `key_advice` says what to do should the server want another key.
pub(crate) fn of_response(
    status: u16,
    headers: &HeaderMap,
    body: &[u8],
    key_advice: &str,
) -> ModelError {
    let text = String::from_utf8_lossy(body);
    let json = serde_json::from_str(&text).unwrap_or_else(|_| Value::from(text.trim()));
    // Gemini's compatible endpoint wraps its error in a list.
    let json = json.get(0).unwrap_or(&json);
    let error = json.get("error").unwrap_or(json);
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());

    let told = header("x-should-retry").and_then(|value| value.parse().ok());
    let recovery = match status {
        413 => Recovery::Compact,
        400 if text.trim().is_empty() => Recovery::Compact,
        200..=299 if json.get("error").is_some() => return of_event(error),
        200..=399 => Recovery::None,
        _ => recovery(error, Some(status.into()), told, retry_after(header)),
    };
    let remedy = match status {
        _ if let Some(remedy) = remedy(error, recovery) => remedy,
        _ if matches!(recovery, Recovery::Mend(_)) => "",
        _ if recovery == Recovery::NewKey => key_advice,
        200..=299 => " (a stream of events was expected; check the base URL and --api)",
        300..=399 => " (redirects are not followed; give the final address as the base URL)",
        403 => key_advice,
        404 => " (check the model's name, and the base URL, which usually ends in /v1)",
        _ => "",
    };
    let message = format!("the model's server answered HTTP {status}: {}{remedy}", describe(error));
    ModelError {
        request_limit: request_limit(error, recovery),
        ..ModelError::new(message, recovery)
    }
}

/// An error in a stream that began well. Its `code` may be a status, as a number or a string.
pub(crate) fn of_event(error: &Value) -> ModelError {
    let code = &error["code"];
    let status = code.as_u64().or_else(|| code.as_str()?.parse().ok());
    let recovery = recovery(error, status.filter(|status| (400..600).contains(status)), None, None);
    let remedy = remedy(error, recovery).unwrap_or_default();
    let message = format!("the model's reply failed: {}{remedy}", describe(error));
    ModelError {
        request_limit: request_limit(error, recovery),
        ..ModelError::new(message, recovery)
    }
}

pub(crate) fn overflow() -> ModelError {
    of_event(&"it exceeds the context window".into())
}

/// The provider ended the reply on purpose, and would do so again.
pub(crate) fn stopped(reason: &str) -> ModelError {
    let message = format!("the provider stopped the model's reply: {}", quote(reason));
    ModelError::new(message, Recovery::Mend(Suspect::Words))
}

fn recovery(
    error: &Value,
    status: Option<u64>,
    told_to_retry: Option<bool>,
    wait: Option<Duration>,
) -> Recovery {
    let all = error.to_string().to_lowercase();
    let kind = format!("{} {}", error["type"], error["code"]).to_lowercase();
    // A rate limit speaks of tokens too.
    let is_limited = status == Some(429) || has(&all, &["rate_limit", "throttl"]);
    let is_overflow = has(&all, OVERFLOW)
        || all.split_once("token count").is_some_and(|(_, rest)| rest.contains("exceeds the"));
    let passes = match status {
        Some(status) => matches!(status, 408 | 409 | 429 | 500..),
        None => !has(&kind, CLIENT_FAULTS),
    };
    let is_image = has(&describe(error).to_lowercase(), IMAGE) || has(&kind, IMAGE);
    let is_outside_history = error["param"].as_str().is_some_and(|field| {
        !field.is_empty() && !has(field, &["messages", "input", "prompt", "image", "url"])
    });
    let is_bad_request = match status {
        Some(status) => matches!(status, 400 | 415 | 422),
        None => has(&kind, &["invalid_", "policy"]),
    };
    if (is_overflow && !is_limited) || rate::exceeded_limit(&describe(error)).is_some() {
        Recovery::Compact
    } else if status == Some(429) && all.contains("request too large") {
        Recovery::None
    } else if has(&kind, SLIPS) {
        Recovery::Retry(None)
    } else if is_image && !is_limited && (is_bad_request || has(&all, UNUSABLE)) {
        Recovery::Mend(Suspect::Image)
    } else if told_to_retry.unwrap_or(passes) && !has(&all, LASTING) {
        Recovery::Retry(wait.or_else(|| retry_info(error)))
    } else if status == Some(401) || (is_bad_request && has(&all, KEY)) {
        Recovery::NewKey
    } else if is_bad_request && !is_outside_history && cause(error).is_none() {
        Recovery::Mend(Suspect::Unknown)
    } else if status == Some(403) && all.contains("flagged") {
        Recovery::Mend(Suspect::Words)
    } else {
        Recovery::None
    }
}

fn has(text: &str, fragments: &[&str]) -> bool {
    fragments.iter().any(|part| text.contains(part))
}

/// The remedy for one of the [`CAUSES`].
fn cause(error: &Value) -> Option<&'static str> {
    let all = error.to_string().to_lowercase();
    CAUSES.iter().find(|(words, _)| has(&all, words)).map(|&(_, remedy)| remedy)
}

fn remedy(error: &Value, recovery: Recovery) -> Option<&'static str> {
    match recovery {
        Recovery::Compact if rate::exceeded_limit(&describe(error)).is_some() => Some(rate::REMEDY),
        Recovery::Compact => Some(SHORTEN),
        Recovery::None => cause(error),
        _ => None,
    }
}

fn request_limit(error: &Value, recovery: Recovery) -> Option<u64> {
    match recovery {
        Recovery::Retry(_) => rate::named_limit(&describe(error), error),
        _ => rate::exceeded_limit(&describe(error)),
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
    let said = match error["message"].as_str().or(error.as_str()) {
        Some("") => "no reason given".into(),
        Some(message) => quote(message),
        None => return format!("{:.1000}", error.to_string()),
    };
    // OpenRouter's own message is only that the provider behind it failed.
    let cause = match &error["metadata"]["raw"] {
        Value::Null => return said,
        Value::String(raw) => serde_json::from_str(raw).unwrap_or_else(|_| raw.as_str().into()),
        raw => raw.clone(),
    };
    let cause = cause.get("error").unwrap_or(&cause);
    let cause = cause["message"]
        .as_str()
        .or(cause.as_str())
        .map_or_else(|| cause.to_string(), String::from);
    let provider = error["metadata"]["provider_name"].as_str().unwrap_or("it");
    format!("{said} ({provider:.100} said: {})", quote(&cause))
}

/// A server's words, cut short and without their full stop, since a sentence of ours goes on.
fn quote(words: &str) -> String {
    format!("{:.1000}", words.trim_end().trim_end_matches('.'))
}

pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
