//! The `tool` command: the other tools, called from a script.

mod call;
pub mod failures;
mod flags;
mod help;
mod mentions;
mod offers;
mod schema;

use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use bstr::ByteSlice;
use mortise_sdk::tools::Reply;
use serde_json::{Value, json};

use self::flags::{Arguments, Request};
pub use self::mentions::Mentions;
use self::offers::Tool;
use crate::shell::PIPE_CLOSED;
use crate::shell::sizes::MAX_VALUE_BYTES;
use crate::stream::{BROKEN_PIPE, Stream};
use crate::{Bytes, paths};

pub const NAME: &[u8] = b"tool";

const FAILED: u8 = 1;
const MISUSED: u8 = 2;

/// Who runs the command: the built-in shell or a native program.
pub struct Caller<'a> {
    /// Opens a standard stream by its number. Input is opened only if it is to be read.
    pub open: &'a dyn Fn(usize) -> Result<Rc<Stream>, String>,
    pub directory: &'a [u8],
    /// A native program is held to what the script mentions.
    pub limit: Option<&'a Mentions>,
}

/// What the command leaves behind.
#[derive(Default)]
struct Outcome {
    output: String,
    errors: String,
    status: u8,
}

impl Outcome {
    fn printing(output: String) -> Self {
        Self { output, ..Self::default() }
    }

    fn failing(status: u8, errors: String) -> Self {
        Self { errors, status, ..Self::default() }
    }
}

/// Runs the command and gives its status.
pub async fn run(arguments: &[Bytes], caller: &Caller<'_>) -> u8 {
    let outcome = carry_out(arguments, caller).await;
    let mut outcome =
        outcome.unwrap_or_else(|mistake| Outcome::failing(MISUSED, format!("tool: {mistake}")));
    failures::count((outcome.status != 0 && !outcome.errors.is_empty()).then_some(&outcome.errors));
    match print(caller, 1, outcome.output).await {
        Ok(()) => {}
        Err(error) if error == BROKEN_PIPE => return PIPE_CLOSED,
        Err(error) => outcome = Outcome::failing(FAILED, format!("tool: write error: {error}")),
    }
    // There is nowhere left to report a failure of this.
    _ = print(caller, 2, outcome.errors).await;
    outcome.status
}

/// Ends the last line, which `while read` would otherwise pass over.
async fn print(caller: &Caller<'_>, descriptor: usize, mut text: String) -> Result<(), String> {
    if text.is_empty() {
        return Ok(());
    }
    if !text.ends_with('\n') {
        text.push('\n');
    }
    (caller.open)(descriptor)?.write(text.as_bytes()).await
}

/// An error is a mistake in the command, and no tool has run.
async fn carry_out(arguments: &[Bytes], caller: &Caller<'_>) -> Result<Outcome, String> {
    let words = arguments.iter().map(|word| {
        word.to_str().map_err(|_| {
            let start = word[..word.len().min(40)].as_bstr();
            format!(
                "{start:?} is not UTF-8, and tools take only text. Convert it with iconv or base64."
            )
        })
    });
    let words = words.collect::<Result<Vec<_>, _>>()?;
    let (is_json, name, rest) = match &words[..] {
        [] => return Err(format!("name a tool.\n{}", help::USAGE)),
        ["--help" | "-h"] => return Ok(Outcome::printing(help::USAGE.into())),
        [option @ ("--list" | "--search"), rest @ ..] => return browse(option, rest, caller.limit),
        ["--json", name, rest @ ..] => (true, *name, rest),
        [name, rest @ ..] => (false, *name, rest),
    };
    if name.starts_with('-') {
        return Err(format!("{name} is not a tool's name, which comes first.\n{}", help::USAGE));
    }
    let tool = offers::find(name)?;
    if caller.limit.is_some_and(|mentions| !mentions.names(name)) {
        return Err(unmentioned(name));
    }
    let arguments = match flags::read(tool, rest)? {
        Request::Help => return Ok(Outcome::printing(help::describe(tool))),
        Request::Call(arguments) => arguments,
        Request::CallWithInput(flags) => flags::merge(&read_input(caller).await?, flags)?,
    };
    let mut outcome = match call::make(name, &arguments).await {
        Ok(reply) if is_json => as_json(reply),
        Ok(reply) => as_text(name, reply),
        Err(refusal) => Outcome::failing(FAILED, format!("tool {name}: {refusal}")),
    };
    if should_warn_of_directory(tool, &arguments, caller.directory) {
        let warning = "tool: a tool's paths start from the workspace, whatever cd has done. For this directory use --path \"$PWD/…\".\n";
        outcome.errors.insert_str(0, warning);
    }
    Ok(outcome)
}

/// True once in a script: when a tool's `path` is first left relative outside the workspace.
fn should_warn_of_directory(tool: &Tool, arguments: &Arguments, directory: &[u8]) -> bool {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let path = arguments.get("path").and_then(Value::as_str).unwrap_or_default();
    std::env::current_dir().is_ok_and(|workspace| paths::from_wasi(workspace) != directory)
        && !path.starts_with(['/', '~'])
        && tool.schema()["properties"].get("path").is_some()
        && !HAS_WARNED.swap(true, Ordering::Relaxed)
}

fn browse(option: &str, words: &[&str], limit: Option<&Mentions>) -> Result<Outcome, String> {
    if limit.is_some_and(|mentions| !mentions.browses()) {
        return Err(unmentioned(option));
    }
    match (option, words) {
        _ if offers::all().is_empty() => Err("the user's rules let a script call no tool.".into()),
        ("--list", []) => Ok(Outcome::printing(help::list(offers::all()))),
        ("--list", _) => Err("--list takes nothing more. Use --search WORDS to narrow it.".into()),
        (_, []) => Err("--search needs words to look for. Use --list for all tools.".into()),
        _ => Ok(match help::search(offers::all(), &words.join(" ")) {
            found if found.is_empty() => {
                Outcome::failing(FAILED, "tool: none matches. See tool --list.".into())
            }
            found => Outcome::printing(help::list(found)),
        }),
    }
}

fn unmentioned(name: &str) -> String {
    format!(
        "a program can use only what the script itself names. To allow this, add the line `# tool {name}` to the script."
    )
}

async fn read_input(caller: &Caller<'_>) -> Result<Bytes, String> {
    let input = async { (caller.open)(0)?.read_all().await }.await;
    let input = input.map_err(|error| format!("cannot read standard input: {error}"))?;
    if input.len() > MAX_VALUE_BYTES {
        return Err(format!("the input is over {} MiB. Send less.", MAX_VALUE_BYTES >> 20));
    }
    Ok(input)
}

fn details(reply: &Reply) -> Value {
    reply.details.as_deref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

fn as_text(name: &str, reply: Reply) -> Outcome {
    if reply.is_error {
        return Outcome::failing(FAILED, format!("tool {name}: {}", reply.text));
    }
    let details = details(&reply);
    let warnings = details["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let images =
        (!reply.images.is_empty()).then_some("Images are left out. tool --json gives them.");
    let errors =
        warnings.chain(images).map(|warning| format!("tool {name}: {warning}\n")).collect();
    Outcome { output: reply.text, errors, status: 0 }
}

fn as_json(reply: Reply) -> Outcome {
    let images = (reply.images.iter())
        .map(|it| json!({ "mimeType": it.media_type, "data": BASE64_STANDARD.encode(&it.data) }));
    let whole = json!({
        "text": reply.text,
        "details": details(&reply),
        "images": images.collect::<Value>(),
        "isError": reply.is_error,
    });
    Outcome {
        status: if reply.is_error { FAILED } else { 0 },
        ..Outcome::printing(whole.to_string())
    }
}
