//! `/allow`, `/deny`, `/publish` and `/plan`. Each takes effect at once, also in mid-run.

use anyhow::{Context, Result, ensure};
use mortise_permissions::Permissions;
use mortise_plugins::Dispatcher;

use crate::driver::controller::Shared;
use crate::driver::{Choice, Item, Response};
use crate::options::check_plugin_name;
use crate::{Handle, UsageError, UserRule};

/// What the model is told once the user has agreed.
pub(in crate::driver) const GO_AHEAD: &str = "I agree to the plan. Carry it out.";

pub(super) fn allow(shared: &Shared, text: &str) -> Result<()> {
    let rule = add_rule(shared, text, Permissions::allow)?;
    let warning = rule.capability.lends().map(|it| format!(" Careful: {it}.")).unwrap_or_default();
    shared.note(format!("Allowed {text} until Mortise exits.{warning}"));
    Ok(())
}

pub(super) fn deny(shared: &Shared, text: &str) -> Result<()> {
    add_rule(shared, text, Permissions::deny)?;
    shared.note(format!("Denied {text} until Mortise exits."));
    Ok(())
}

pub(super) fn publish(shared: &Shared, text: &str) -> Result<()> {
    let port = text.trim_start_matches(':').parse().ok().filter(|&port| port > 0);
    let port = port.ok_or_else(|| UsageError("name a port, as in /publish 3000".into()))?;
    let handle = handle(shared)?;
    let jail = &handle.tools.resources().jail;
    ensure!(!jail.disabled, "with --no-jail, programs listen on your own ports already");
    jail.published.open(port)?;
    shared.note(format!("Port {port} of the jail is at localhost:{port} until Mortise exits."));
    Ok(())
}

/// Says whether `text` is a prompt to go on with.
pub(super) fn plan(shared: &Shared, text: &str) -> Result<bool> {
    let is_planning = !text.eq_ignore_ascii_case("off");
    let tools = handle(shared)?.tools;
    permissions(&tools).set_planning(is_planning);
    tools.end_outdated_servers();
    shared.note(match is_planning {
        true => "Planning: tools change nothing until you agree to a plan, or type /plan off.",
        false => "Tools can make changes again.",
    });
    Ok(is_planning && !text.is_empty())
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
        permissions(&handle.tools).set_planning(false);
    }
    is_agreed
}

fn add_rule(shared: &Shared, text: &str, add: fn(&Permissions, &UserRule)) -> Result<UserRule> {
    ensure!(!text.is_empty(), UsageError("name a capability, such as net:example.com".into()));
    // People quote it as they would for the flag.
    let unquoted = ['\'', '"'].into_iter().find_map(|it| text.strip_prefix(it)?.strip_suffix(it));
    let rule: UserRule =
        unquoted.unwrap_or(text).parse().map_err(|error| UsageError(format!("{error}")))?;
    let handle = handle(shared)?;
    check_plugin_name(&rule, &handle.tools.catalog()).map_err(UsageError)?;
    add(permissions(&handle.tools), &rule);
    handle.tools.end_outdated_servers();
    Ok(rule)
}

fn handle(shared: &Shared) -> Result<Handle> {
    shared.handle().context("the conversation is not open")
}

fn permissions(toolbox: &Dispatcher) -> &Permissions {
    &toolbox.resources().permissions
}
