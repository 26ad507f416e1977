// Appended to the template's source. Each language's file here is the same plugin.

use mortise_sdk::command::{Completion, Reply};
use mortise_sdk::hook::{BeforeCall, InputVerdict, Verdict};
use mortise_sdk::model::{self, Agent, AgentOptions};
use mortise_sdk::user::{self, NoAnswer};
use mortise_sdk::{bail, files, hook, http, params, process, progress, seen, sql, state, tools};
use mortise_sdk::{command, conversation, skill, steer, template, text};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Input {
    /// What to work on
    text: String,
}

/// Reports progress, prints, and gives its text back.
#[tool]
fn echo(Input { text }: Input) -> Result<String> {
    progress("halfway");
    println!("a note for the author");
    Ok(text)
}

/// Fails with its text.
#[tool]
fn fail(Input { text }: Input) -> Result<String> {
    bail!("cannot do {text}")
}

/// Copies a file to copy.txt.
#[tool(needs = "write:.")]
fn copy(Input { text }: Input) -> Result<String> {
    let contents = std::fs::read_to_string(text)?;
    files::replace("copy.txt", &contents)?;
    Ok(contents)
}

/// Posts to a URL with a secret.
#[tool(needs = ["net:127.0.0.1", "secret:TOKEN@127.0.0.1"])]
fn post(Input { text }: Input) -> Result<String> {
    let response = http::post(text).header("x-key", http::secret("TOKEN")).body("é".repeat(5000)).send()?;
    let status = response.status;
    Ok(format!("{status} {}", response.text()?))
}

/// Shouts a file, once with a rival's change in between, and says what it finds on the way.
#[tool(needs = "write:.")]
fn shout(Input { text }: Input) -> Result<String> {
    let before = seen::status(&text)?;
    let late = files::Draft::start(&text)?;
    let draft = files::Draft::start(&text)?;
    for line in std::fs::read_to_string(&text)?.lines() {
        draft.write(format!("{line}!\n"))?;
    }
    let landed = [draft.commit()?, late.commit()?].map(u8::from);
    seen::mark_lines(&text, 2, None)?;
    let allowed = [files::Access::Write, files::Access::Execute].map(|it| u8::from(files::allows(&text, it)));
    let umask = files::umask();
    Ok(format!("{} {}{} {}{} {umask}", u8::from(before == seen::Sight::Unknown), landed[0], landed[1], allowed[0], allowed[1]))
}

/// Sends a header twice, and gives the response's links and cookies.
#[tool(needs = "net:127.0.0.1")]
fn links(Input { text }: Input) -> Result<String> {
    let response = http::get(text).header("x-tag", "a").header("X-Tag", "::b").send()?;
    let cookies = response.header_values("set-cookie").join("\n");
    Ok(format!("{}\n{cookies}", response.header("Link").unwrap_or_default()))
}

/// Gives the total for a SKU.
#[tool(needs = "sql:shop")]
fn total(Input { text }: Input) -> Result<String> {
    let query = "SELECT sku, sum(qty) AS sold FROM orders WHERE sku = $1 AND qty > $2";
    let found = sql::query("shop", query, params![text, 1])?;
    Ok(format!("{} {}", found.rows[0][0], found.rows[0][1]))
}

/// Counts its calls under a key, and gives a variable.
#[tool(needs = ["state", "env:COLOUR"])]
fn remember(Input { text }: Input) -> Result<String> {
    let count = state::update(&text, |count: Option<u32>| count.unwrap_or(0) + 1)?;
    Ok(format!("{count} {}", std::env::var("COLOUR")?))
}

/// Has a native program print its text.
#[tool(needs = ["exec:printf", "read:."])]
fn native(Input { text }: Input) -> Result<String> {
    Ok(String::from_utf8(process::run("printf", &["<%s>", &text])?.stdout)?)
}

/// Has other tools echo its text, and fail with it.
#[tool(needs = ["tool:echo", "tool:fail"])]
fn delegate(Input { text }: Input) -> Result<String> {
    if tools::is_nested() {
        return Ok("nested".into());
    }
    let arguments = std::collections::BTreeMap::from([("text", text)]);
    drop(tools::Call::start("echo", &arguments)?);
    let failing = tools::Call::start("fail", &arguments)?;
    let echoed = tools::call("echo", &arguments)?.text;
    let offers = tools::offers();
    Ok(format!("{} {} {} {echoed}", offers.len(), offers[0].name, u8::from(failing.finish().is_error)))
}

/// Logs in to a URL with a secret.
#[tool(needs = ["net:127.0.0.1", "secret:TOKEN@127.0.0.1"])]
fn login(Input { text }: Input) -> Result<u16> {
    Ok(http::get(text).header("authorization", http::basic_auth("åsa", http::secret("TOKEN"))).send()?.status)
}

fn spelt(answer: Result<impl ToString, NoAnswer>) -> String {
    match answer {
        Ok(answer) => answer.to_string(),
        Err(NoAnswer::NobodyThere) => "nobody-there".into(),
        Err(NoAnswer::Cancelled) => "cancelled".into(),
        Err(NoAnswer::TimedOut) => "timed-out".into(),
        Err(NoAnswer::Invalid(_)) => "invalid".into(),
    }
}

/// Asks each kind of question, and gives the answers.
#[tool]
fn interview(Input { text }: Input) -> Result<String> {
    let quick = user::Question::new("Quick?").within(std::time::Duration::from_secs(1));
    let answers = [
        spelt(user::confirm(&text).map(u8::from)),
        spelt(user::choose("Which?", &["red", "grün"])),
        spelt(user::input("Name?")),
        spelt(user::choose("Nothing?", &[""; 0])),
        spelt(quick.confirm().map(u8::from)),
    ];
    user::notify(&format!("asked {text}"));
    user::set_status("busy");
    user::clear_status();
    Ok(answers.join(" "))
}

fn sorted(texts: impl Iterator<Item = String>) -> String {
    let mut texts: Vec<_> = texts.collect();
    texts.sort();
    texts.join(",")
}

/// Says what it can read of the conversation.
#[tool(needs = "conversation")]
fn observe(_: Input) -> Result<String> {
    let about = conversation::describe()?;
    let roles: Vec<_> = conversation::messages()?.into_iter().map(|message| message.role).collect();
    let last = &conversation::last_messages(1)?[0];
    let call = &last.calls[0];
    let chosen = conversation::tools()?.into_iter().filter(|tool| tool.is_chosen).map(|tool| tool.name);
    let lines = [
        format!("{} {} {}", about.model, about.message_count, u8::from(about.is_running)),
        roles.join(","),
        format!("{} {} {}", last.role, call.tool, call.arguments["text"].as_str().unwrap_or_default()),
        format!("{} {}", u8::from(!conversation::system_prompt()?.is_empty()), sorted(chosen)),
        sorted(conversation::commands()?.iter().map(|it| format!("{}:{}", it.source, it.name))),
    ];
    Ok(lines.join("\n"))
}

/// Asks the model, and then a sub-agent.
#[tool(needs = ["model", "tool:echo"])]
fn consult(Input { text }: Input) -> Result<String> {
    let options = AgentOptions {
        tools: Some(vec!["echo".into()]),
        instructions: Some("Be thorough.".into()),
        max_turns: Some(3),
        ..AgentOptions::default()
    };
    Ok(format!("{}|{}", model::ask(&text, "Be brief.")?, model::run(&format!("Echo {text}"), &options)?))
}

/// Starts a sub-agent, and drops it.
#[tool(needs = "model")]
fn abandon(Input { text }: Input) -> Result<String> {
    drop(Agent::start(&text, &AgentOptions::default())?);
    Ok("dropped".into())
}

/// Counts its calls in the session and in the workspace.
#[tool(needs = "state")]
fn keep(Input { text }: Input) -> Result<String> {
    macro_rules! keep_in {
        ($scope:ident) => {{
            let count = state::$scope::update(&text, |count: Option<u32>| count.unwrap_or(0) + 1)?;
            state::$scope::set("gone", &1)?;
            let keys = state::$scope::keys("")?.join(",");
            state::$scope::remove("gone")?;
            format!("{count} {keys} {}", u8::from(state::$scope::get::<u32>("gone")?.is_none()))
        }};
    }
    Ok([keep_in!(session), keep_in!(workspace)].join("|"))
}

/// Uses a capability that it did not declare.
#[tool]
fn overreach(Input { text }: Input) -> Result<String> {
    match text.as_str() {
        "model" => _ = model::ask("a", "")?,
        "conversation" => _ = conversation::describe()?,
        "steer" => steer::send("a")?,
        _ => _ = state::workspace::get::<u32>("a")?,
    }
    Ok("reached".into())
}

#[hook(tools = "echo")]
fn guard(call: BeforeCall) -> Result<Verdict> {
    Ok(match call.arguments["text"].as_str() {
        Some("forbidden") => Verdict::block("not that"),
        Some("doubtful") => Verdict::ask("is that wise"),
        _ => Verdict::Allow,
    })
}

#[hook]
fn on_input(input: hook::Input) -> Result<InputVerdict> {
    Ok(match input.text.as_str() {
        "swallow" => InputVerdict::Handled,
        "shorthand" => InputVerdict::Replace(format!("longhand {}", u8::from(input.is_running))),
        _ => InputVerdict::Keep,
    })
}

#[hook]
fn on_switch(switch: hook::BeforeSwitch) -> Result<Option<String>> {
    Ok((switch.reason == "fork").then(|| "no forks".into()))
}

#[hook(time_limit = 20)]
fn on_compact(it: hook::BeforeCompact) -> Result<Option<String>> {
    Ok(Some(format!("{} {} {}", it.reason, it.focus, u8::from(!it.transcript.is_empty()))))
}

fn notice(text: String) -> Result<()> {
    user::notify(&text);
    Ok(())
}

#[hook]
fn on_session(it: hook::SessionStart) -> Result<()> {
    notice(format!("session-start {}", it.reason))
}

#[hook]
fn on_model(it: hook::ModelChange) -> Result<()> {
    notice(format!("model-change {} {}", it.model, it.thinking.unwrap_or_default()))
}

#[hook]
fn on_prompt(it: hook::UserPrompt) -> Result<()> {
    notice(format!("prompt {}", it.text))
}

#[hook]
fn on_turn_start(it: hook::TurnStart) -> Result<()> {
    notice(format!("turn-start {}", it.turn))
}

#[hook]
fn on_turn_end(it: hook::TurnEnd) -> Result<()> {
    notice(format!("turn-end {} {} {}", it.turn, it.text, it.tools.join(",")))
}

#[hook]
fn on_compacted(it: hook::AfterCompact) -> Result<()> {
    notice(format!("after-compact {} {} {}", it.reason, it.summary, u8::from(it.tokens_before > 0)))
}

#[hook]
fn on_settling(it: hook::Settling) -> Result<()> {
    notice(format!("settling {}", it.text))
}

#[hook]
fn on_settled(it: hook::Settled) -> Result<()> {
    notice(format!("settled {} {}", it.outcome, it.text))
}

#[hook]
fn on_exit(_: hook::Exit) -> Result<()> {
    notice("exit".into())
}

/// Steers the conversation.
#[command(needs = "steer", argument_hint = "[HOW]", complete = ways)]
fn drive(how: &str) -> Result<Reply> {
    match how {
        "send" => steer::send("sent").and_then(|()| steer::follow_up("followed"))?,
        "narrow" => steer::choose_tools(&["echo", "observe"])?,
        "widen" => steer::choose_all_tools()?,
        "think" => steer::run_command("/thinking low").and_then(|()| steer::draft("drafted"))?,
        "prompt" => return Ok(Reply::prompt("prompted")),
        _ => return Ok(Reply::text(format!("cannot {how}"))),
    }
    Ok(Reply::default())
}

fn ways(before: &str) -> Result<Vec<Completion>> {
    Ok(match before {
        "" => vec![Completion::new("send", "Queues two messages"), "narrow".into()],
        _ => vec![format!("after-{before}").into()],
    })
}

skill!("manners", "---\nname: manners\ndescription: How to greet.\n---\nBow first.\n");
text!("skills/manners/more.md", "Then wave.\n");
template!("welcome", "Welcome $1 warmly.\n");
