//! `/allow`, `/deny`, `/publish` and `/plan`. Each takes effect at once, also in mid-run.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use mortise_core::{Answer, Approver, Question, Wanted};
use mortise_permissions::Permissions;

use crate::driver::controller::Shared;
use crate::driver::{Choice, Item, Kind, Response};
use crate::options::check_plugin_name;
use crate::{Handle, UsageError, UserRule};

/// What the model is told once the user has agreed.
pub(in crate::driver) const GO_AHEAD: &str = "I agree to the plan. Carry it out.";

pub(super) fn allow(shared: &Arc<Shared>, text: &str) -> Result<()> {
    let rule = parse_rule(shared, text)?;
    let warning = rule.capability.lends().map(|it| format!(" Careful: {it}.")).unwrap_or_default();
    let done = format!("Allowed {text} until Mortise exits.{warning}");
    widen(shared, format!("/allow {text}"), move |handle| {
        permissions(handle).allow(&rule);
        Ok(done)
    })
}

pub(super) fn deny(shared: &Arc<Shared>, text: &str) -> Result<()> {
    let rule = parse_rule(shared, text)?;
    narrow(shared, |permissions| permissions.deny(&rule))?;
    shared.note(format!("Denied {text} until Mortise exits."));
    Ok(())
}

pub(super) fn publish(shared: &Arc<Shared>, text: &str) -> Result<()> {
    let port = text.trim_start_matches(':').parse().ok().filter(|&port| port > 0);
    let port: u16 = port.ok_or_else(|| UsageError("name a port, as in /publish 3000".into()))?;
    widen(shared, format!("/publish {port}"), move |handle| {
        let jail = &handle.tools.resources().jail;
        ensure!(!jail.disabled, "with --no-jail, programs listen on your own ports already");
        jail.published.open(port)?;
        Ok(format!("Port {port} of the jail is at localhost:{port} until Mortise exits."))
    })
}

/// Says whether `text` is a prompt to go on with.
pub(super) fn plan(shared: &Arc<Shared>, text: &str) -> Result<bool> {
    if text.eq_ignore_ascii_case("off") {
        widen(shared, "/plan off".into(), |handle| {
            permissions(handle).set_planning(false);
            Ok("Tools can make changes again.".into())
        })?;
        return Ok(false);
    }
    narrow(shared, |permissions| permissions.set_planning(true))?;
    shared.note("Planning: tools change nothing until you agree to a plan, or type /plan off.");
    Ok(!text.is_empty())
}

/// Takes rights away, also from the MCP servers that are waiting for a call.
fn narrow(shared: &Shared, change: impl FnOnce(&Permissions)) -> Result<()> {
    let handle = handle(shared)?;
    change(permissions(&handle));
    handle.tools.end_outdated_servers();
    Ok(())
}

/// Does a `command` that gives tools more, and shows the note that `work` gives. A program may pass
/// on anybody's text, so unless it was typed at the keyboard the user is asked first.
fn widen(
    shared: &Arc<Shared>,
    command: String,
    work: impl FnOnce(&Handle) -> Result<String> + Send + 'static,
) -> Result<()> {
    let finish = |shared: &Shared| work(&handle(shared)?).map(|note| shared.note(note));
    if shared.front_end.kind == Kind::Keyboard {
        return finish(shared);
    }
    ensure!(shared.front_end.can_answer, "nobody is there to confirm {command}; use a flag");
    let question = Question {
        plugin: "mortise".into(),
        tool: "prompt".into(),
        wanted: vec![Wanted { capability: command, warning: None }],
        once_only: true,
        ..Question::default()
    };
    let shared = Arc::clone(shared);
    tokio::spawn(async move {
        if shared.ask(&question).await == Answer::Once
            && let Err(error) = finish(&shared)
        {
            shared.note(format!("That failed: {error:#}"));
        }
    });
    Ok(())
}

/// After an answer, asks whether to carry the plan out. A yes ends the planning.
pub(in crate::driver) async fn agree_to_plan(shared: &Shared, handle: &Handle) -> bool {
    // It starts on the safe one, which an Enter that was typed ahead would choose.
    let items = vec![
        Item::new("No", "go on planning; say what to change"),
        Item::new("Yes", "let tools make changes, and go ahead"),
    ];
    let choice =
        Choice { title: "Carry out this plan?".into(), items, selected: 0, takes_text: false };
    let is_agreed = shared.choose(choice).await == Response::Item(1);
    if is_agreed {
        permissions(handle).set_planning(false);
    }
    is_agreed
}

fn parse_rule(shared: &Shared, text: &str) -> Result<UserRule> {
    ensure!(!text.is_empty(), UsageError("name a capability, such as net:example.com".into()));
    // People quote it as they would for the flag.
    let unquoted = ['\'', '"'].into_iter().find_map(|it| text.strip_prefix(it)?.strip_suffix(it));
    let rule: UserRule =
        unquoted.unwrap_or(text).parse().map_err(|error| UsageError(format!("{error}")))?;
    check_plugin_name(&rule, &handle(shared)?.tools.catalog()).map_err(UsageError)?;
    Ok(rule)
}

fn handle(shared: &Shared) -> Result<Handle> {
    shared.handle().context("the conversation is not open")
}

fn permissions(handle: &Handle) -> &Permissions {
    &handle.tools.resources().permissions
}
