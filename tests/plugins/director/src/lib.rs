//! `/do ACTION TEXT; ACTION TEXT…` uses one power after another, and shows what the last gave.

use std::time::Duration;

use mortise_sdk::command::Reply;
use mortise_sdk::state::{session, workspace};
use mortise_sdk::{Result, bail, command, conversation, model, process, steer, tools, user};
use serde_json::json;

mortise_sdk::skill!("tidy", "---\ndescription: How to tidy up\n---\nPut things away.");
mortise_sdk::template!("greet", "Say hello to $1.");

/// Does as it is told.
#[command(name = "do", needs = ["steer", "state", "model", "tool:*", "write:.", "exec:ls"], argument_hint = "ACTION", complete = actions)]
fn act(argument: &str) -> Result<Reply> {
    if let Some(prompt) = argument.strip_prefix("prompt ") {
        return Ok(Reply::prompt(prompt));
    }
    let mut last = String::new();
    for step in argument.split("; ") {
        let (action, text) = step.split_once(' ').unwrap_or((step, ""));
        last = perform(action, text)?;
    }
    Ok(Reply::text(last))
}

/// Has the name of one of Mortise's own.
#[command]
fn help() -> Result<String> {
    Ok("the plugin's help".into())
}

fn actions(before: &str) -> Result<Vec<String>> {
    let could_ask = user::confirm("Interrupt?").is_ok();
    let could_write = std::fs::write("completed.txt", "").is_ok();
    Ok(vec![format!("apple-{before}-{could_ask}-{could_write}")])
}

fn perform(action: &str, text: &str) -> Result<String> {
    match action {
        "send" => steer::send(text)?,
        "tools" => steer::choose_tools(&text.split(' ').collect::<Vec<_>>())?,
        "run" => steer::run_command(text)?,
        "draft" => steer::draft(text)?,
        "set" => session::set("key", &text)?,
        "fill" => session::set(text, &"x".repeat(600 << 10))?,
        "keep" => workspace::set("key", &text)?,
        "status" => user::set_status(text),
        "write" => std::fs::write(text, "by the command")?,
        "sleep" => std::thread::sleep(Duration::from_secs(25)),
        "nag" => (0..5).for_each(|_| _ = user::confirm(text)),
        _ => return look(action, text),
    }
    Ok(String::new())
}

fn look(action: &str, text: &str) -> Result<String> {
    Ok(match action {
        "get" => format!("{:?}", session::get::<String>("key")?),
        "kept" => format!("{:?} {:?}", workspace::get::<String>("key")?, workspace::keys("")?),
        "confirm" => format!("{:?}", user::confirm(text)),
        "timed" => {
            format!("{:?}", user::Question::new(text).within(Duration::from_secs(1)).confirm())
        }
        "input" => format!("{:?}", user::input(text)),
        "messages" => conversation::messages()?.iter().map(|it| format!("{};", it.text)).collect(),
        "ask" => model::ask(text, "Be terse.")?,
        "agent" => model::run("the task", &serde_json::from_str(text)?)?,
        "exec" => String::from_utf8(process::run(text, &[])?.stdout)?,
        "call" => tools::call(text, &json!({}))?.text,
        _ => bail!("no action {action}"),
    })
}
