//! `plugin list` and `plugin info`. Descriptions are a stranger's text, so each stays on its line.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use mortise::{Capability, Entry, Hold, Installer, Offer, Pin};
use mortise_tui::statement::spelt_out;

use crate::terminal::{listed, note, one_line, print};

pub fn list(installer: &Installer) -> Result<()> {
    let (catalog, pins) = (installer.catalog(), installer.pins()?);
    catalog.problems.iter().for_each(|problem| note(&format!("warning: {problem}")));
    let width = catalog.tools.iter().map(|tool| tool.spec.name.len()).max().unwrap_or(0);
    let line = |name: &str, needs: &[Capability], status: String| {
        print(&one_line(&format!("  {name:width$}  needs {}{status}", listed(needs))))
    };
    for plugin in &catalog.plugins {
        print(&heading(installer, &pins, plugin))?;
        for tool in catalog.tools.iter().filter(|tool| Arc::ptr_eq(&tool.plugin, plugin)) {
            let status = tool.withheld.as_ref().map(|reason| format!("  [not offered: {reason}]"));
            line(&tool.spec.name, &tool.needs, status.unwrap_or_default())?;
        }
        for hook in &plugin.offer.hooks {
            line(&hook.name, &hook.needs, "  [a hook]".into())?;
        }
        for command in &plugin.offer.commands {
            line(&format!("/{}", command.name), &command.needs, String::new())?;
        }
    }
    Ok(())
}

pub fn info(installer: &Installer, name: &str) -> Result<()> {
    let plugin = installer.plugin(name)?;
    print(&format!(
        "{}\nSHA-256 {}\n\n{}",
        heading(installer, &installer.pins()?, &plugin),
        plugin.sha256,
        contents(&plugin.offer)
    ))?;
    let grants: Vec<_> =
        installer.grants(&plugin)?.into_iter().map(|grant| grant.capability).collect();
    Ok(print(&one_line(&format!("Stored grants: {}", listed(&grants))))?)
}

/// All that it registers, with the needs and the whole description, since the model will read all of it.
pub fn contents(offer: &Offer) -> String {
    let item = |name: &str, description: &str, needs: &[Capability]| {
        let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
        format!("  {name}: {}\n    needs {}\n", spelt_out(&description), spelt_out(&listed(needs)))
    };
    let tools = offer.tools.iter().map(|it| item(&it.spec.name, &it.spec.description, &it.needs));
    let hooks =
        offer.hooks.iter().map(|it| item(&it.name, &format!("A hook on {}.", it.event), &it.needs));
    let commands =
        offer.commands.iter().map(|it| item(&format!("/{}", it.name), &it.description, &it.needs));
    let texts = offer.texts.keys().map(|path| format!("  {path}: Text for the model.\n"));
    let command = if offer.is_command {
        "  A shell command, with only what both it and the shell are granted.\n"
    } else {
        ""
    };
    let left_out = offer.left_out.iter().map(|sentence| format!("  {}\n", spelt_out(sentence)));
    tools.chain(hooks).chain(commands).chain(texts).chain(left_out).collect::<String>()
        + command
        + "\n"
}

fn heading(installer: &Installer, pins: &BTreeMap<String, Pin>, plugin: &Entry) -> String {
    let pin = pins.get(&plugin.source.name).filter(|_| installer.is_in_store(plugin));
    let origin = match (pin, plugin.source.file()) {
        (Some(pin), _) if pin.sha256 == plugin.sha256 => {
            let pinned = if pin.hold == Hold::Pinned { ", pinned" } else { "" };
            format!("installed from {}{pinned}", pin.source)
        }
        (Some(pin), _) => {
            format!("changed since it was installed from {}, so its grants are void", pin.source)
        }
        (None, Some(file)) => file.display().to_string(),
        (None, None) if plugin.source.is_server() => "an MCP server".into(),
        (None, None) => "bundled".into(),
    };
    let kind = if plugin.offer.is_command { ", a shell command" } else { "" };
    one_line(&format!("{} ({origin}){kind}", plugin.source.name))
}
