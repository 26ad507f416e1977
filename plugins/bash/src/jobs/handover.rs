//! Gives real bash the jobs of earlier calls, as `kill %1; server &` needs.
//!
//! Functions stand in for its three builtins, and reach this call by a served command. Once the
//! script has used `&`, the builtins take over, so `%1` is never a surprise to a script that has its own.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use mortise_sdk::jobs;
use mortise_text::terminal::Screen;

use super::commands::{self, LOOK_INTERVAL, Open, UNSEEN_OUTPUT};
use super::{Request, is_command, up_to_ampersand};
use crate::regex::Regex;
use crate::{Bytes, runtime};

pub const COMMAND: &str = "mortise-job";

/// How long one look at the script's own output lasts, before bash sees whether its program lives.
const WATCH_TIME: Duration = Duration::from_millis(200);
const NOT_YET: u8 = 3;
const MAX_UNWATCHED_BYTES: usize = 1 << 20;

/// A script in a file inherits the functions, but knows nothing of earlier calls.
const MEANS_EARLIER: &str = "-z ${!-} && -n ${BASH_EXECUTION_STRING-}";

#[derive(Default)]
struct OwnOutput {
    unwatched: Bytes,
    screen: Screen,
}

thread_local! {
    /// Only for a script that may wait for a line from a program of its own.
    static OWN_OUTPUT: RefCell<Option<OwnOutput>> = const { RefCell::new(None) };
}

/// The variables that define the functions, if the script could have a use for them.
pub fn prepare(source: &str) -> Vec<(String, Bytes)> {
    let mut words = source.split(|c: char| !c.is_alphanumeric());
    if !words.any(|word| is_command(word.as_bytes())) {
        return Vec::new();
    }
    if source.contains("--for ") || source.contains("--for=") {
        OWN_OUTPUT.set(Some(OwnOutput::default()));
    } else if jobs::all().is_empty() {
        return Vec::new();
    }
    // With options, such as in `trap 'kill $(jobs -p)' EXIT`, a script asks about its own.
    let has_own = source.lines().any(|line| up_to_ampersand(line).is_some());
    let listing = if has_own { "${1-} != -[!l]*" } else { "1" };
    let watch = format!(
        r#"if [[ -n ${{!-}} && $* == *--for* ]]; then
            local status
            while {COMMAND} watch "$@" && status=0 || status=$?; ((status == {NOT_YET})); do
                if [[ -f /proc/$!/fd/1 ]]; then echo 'bash: wait: {UNSEEN_OUTPUT}' >&2; return 1; fi
                builtin kill -0 $! 2>/dev/null && continue
                {COMMAND} watch "$@" && return
                echo 'bash: wait: the program has ended, and no line matched' >&2; return 1
            done
            return $status
        fi; "#
    );
    let functions = [
        ("jobs", "", listing),
        ("kill", "", "$* == *%*"),
        ("wait", &watch, "($* == *%* || $* == *--for*)"),
    ];
    let define = |(name, first, is_ours): (&str, &str, &str)| {
        let body = format!(
            r#"() {{ {first}if [[ {MEANS_EARLIER} && {is_ours} ]]; then {COMMAND} {name} "$@"; else builtin {name} "$@"; fi; }}"#
        );
        (format!("BASH_FUNC_{name}%%"), body.into())
    };
    functions.map(define).into()
}

/// Takes all that the script prints.
pub fn overhear(bytes: &[u8]) {
    OWN_OUTPUT.with_borrow_mut(|own| {
        if let Some(OwnOutput { unwatched, .. }) = own {
            unwatched.extend(bytes);
            if unwatched.len() > 2 * MAX_UNWATCHED_BYTES {
                unwatched.drain(..MAX_UNWATCHED_BYTES);
            }
        }
    });
}

/// Runs the served command, and gives its status.
pub async fn answer(words: &[Bytes], open: Open<'_>) -> u8 {
    let Some((name, arguments)) = words.split_first() else { return 2 };
    let status = match Request::wait(arguments) {
        Some(Request::Wait { pattern: Some(pattern), .. })
            if name == b"watch"
                && let Ok(pattern) = commands::compile(pattern) =>
        {
            watch(&pattern).await
        }
        _ if name == b"watch" => commands::run(b"wait", arguments, open).await,
        _ => commands::run(name, arguments, open).await,
    };
    if name != b"watch" {
        // What an old server said must not satisfy the wait for a new one.
        runtime::sleep(LOOK_INTERVAL).await;
        OWN_OUTPUT.with_borrow_mut(|own| own.iter_mut().for_each(|own| own.unwatched.clear()));
    }
    status
}

/// `wait --for` after the script's own `&`, whose program prints to this call's output.
async fn watch(pattern: &Regex) -> u8 {
    let start = Instant::now();
    let has_matched = |own: &mut Option<OwnOutput>| {
        let OwnOutput { unwatched, screen } = own.get_or_insert_default();
        let news = std::mem::take(unwatched);
        commands::shows(screen, &news, pattern) || pattern.is_match(screen.shown())
    };
    while !OWN_OUTPUT.with_borrow_mut(has_matched) {
        if start.elapsed() > WATCH_TIME {
            return NOT_YET;
        }
        runtime::sleep(LOOK_INTERVAL).await;
    }
    0
}
