//! Shows a notice for each event, and steers as the text that it sees says.

use mortise_sdk::hook::*;
use mortise_sdk::state::session;
use mortise_sdk::{Result, bail, conversation, hook, steer, user};

fn heard(what: String) -> Result<()> {
    user::notify(&what);
    Ok(())
}

#[hook]
fn input(Input { text, .. }: Input) -> Result<InputVerdict> {
    Ok(match text.as_str() {
        "ping" => InputVerdict::Handled,
        "crash" => bail!("as told"),
        _ => InputVerdict::Replace(text.replace("hunter2", "[a password]")),
    })
}

#[hook]
fn before_switch(event: BeforeSwitch) -> Result<Option<String>> {
    let is_held = conversation::messages()?.iter().any(|message| message.text == "stay");
    Ok(is_held.then(|| format!("not {}", format!("{:?}", event.reason).to_lowercase())))
}

#[hook]
fn before_compact(event: BeforeCompact) -> Result<Option<String>> {
    Ok((event.focus == "mine")
        .then(|| format!("my summary of {}", event.transcript.lines().next().unwrap_or_default())))
}

#[hook(tools = "write")]
fn doubt(call: BeforeCall) -> Result<Verdict> {
    println!("judging {}", call.arguments["path"]);
    Ok(Verdict::ask("it writes"))
}

#[hook]
fn session_start(event: SessionStart) -> Result<()> {
    heard(format!("session-start {:?}", event.reason).to_lowercase().replace('"', ""))
}

#[hook]
fn model_change(event: ModelChange) -> Result<()> {
    heard(format!("model-change {}", event.model))
}

#[hook(needs = "state")]
fn prompt(event: UserPrompt) -> Result<()> {
    let count = session::update("prompts", |count: Option<u32>| count.unwrap_or(0) + 1)?;
    heard(format!("prompt {count} {}", event.text))
}

#[hook]
fn turn_start(event: TurnStart) -> Result<()> {
    heard(format!("turn-start {}", event.turn))
}

#[hook]
fn turn_end(event: TurnEnd) -> Result<()> {
    if event.text == "fail" {
        bail!("as told");
    }
    heard(format!("turn-end {} {}", event.turn, event.tools.join(",")).trim().into())
}

#[hook]
fn after_compact(event: AfterCompact) -> Result<()> {
    heard(format!("after-compact {}", event.summary))
}

#[hook(needs = "steer")]
fn settling(event: Settling) -> Result<()> {
    if event.text == "nearly" { steer::follow_up("go on") } else { Ok(()) }
}

#[hook]
fn settled(event: Settled) -> Result<()> {
    heard(format!("settled {:?} {}", event.outcome, event.text).to_lowercase().replace('"', ""))
}

#[hook]
fn exit(_: Exit) -> Result<()> {
    heard("exit".into())
}
