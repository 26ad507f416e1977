//! `mcp list`. Descriptions are a stranger's text, so each stays on its line.

use anyhow::Result;
use mortise::servers::{McpServers, Server, Standing};
use mortise::{Basis, Home, McpTransport, Mortise};
use mortise_tui::statement::spelt_out;

use crate::terminal::{listed, one_line, print};

pub(super) fn all(home: &Home, mortise: &Mortise) -> Result<()> {
    let catalog = mortise.catalog();
    let added = McpServers::of(home).all()?;
    if catalog.servers().next().is_none() {
        print("There are no MCP servers. `mortise mcp add` and `mortise mcp import` bring some.")?;
    }
    for server in catalog.servers() {
        describe(mortise, server)?;
        let file =
            server.description().file.as_ref().filter(|_| !added.contains(server.description()));
        if let Some(file) = file {
            print(&one_line(&format!("  described in {}", file.display())))?;
        }
    }
    Ok(())
}

/// With all that the model can come to read.
pub(super) fn one(mortise: &Mortise, server: &Server) -> Result<()> {
    describe(mortise, server)?;
    let catalog = mortise.catalog();
    let prefix = server.description().prefix();
    let line = |name: &str, text: &str| {
        print(&spelt_out(&format!(
            "{name}: {}",
            text.split_whitespace().collect::<Vec<_>>().join(" ")
        )))
    };
    print("\n")?;
    server.instructions().iter().try_for_each(|text| line("Its instructions", text))?;
    for tool in catalog.reachable().filter(|tool| tool.spec.name.starts_with(&prefix)) {
        line(&tool.spec.name, &tool.spec.description)?;
        line("  parameters", &tool.spec.parameters.to_string())?;
    }
    for prompt in catalog.server_prompts().filter(|prompt| prompt.name.starts_with(&prefix)) {
        line(format!("/{} {}", prompt.name, prompt.usage()).trim_end(), prompt.description())?;
    }
    Ok(())
}

fn describe(mortise: &Mortise, server: &Server) -> Result<()> {
    let mut description = server.description().clone();
    mortise::servers::take_keys(&mut description);
    let name = &server.source.name;
    let permissions = mortise.permissions().into_iter();
    let granted = permissions.filter(|it| it.whom == *name && it.basis != Basis::Denied);
    let granted: Vec<_> = granted.map(|permission| permission.capability).collect();

    let mut lines = vec![format!("{}: {}", description.name(), description.target())];
    lines.push(format!("  {}", summary(mortise, server)));
    lines.extend((name != description.name()).then(|| format!("  named {name} in rules")));
    lines.extend((!granted.is_empty()).then(|| format!("  granted {}", listed(&granted))));
    if let McpTransport::Stdio(_) = description.transport {
        lines.push(format!("  standard error in {}", server.client.log().display()));
    }
    Ok(lines.iter().try_for_each(|line| print(&one_line(line)))?)
}

pub fn summary(mortise: &Mortise, server: &Server) -> String {
    let count =
        |count: usize, what: &str| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
    match server.standing() {
        Standing::Unlisted => "not started yet".into(),
        Standing::Silent => "did not answer when it was last started".into(),
        Standing::Listed { tools, prompts } => {
            let catalog = mortise.catalog();
            let is_in_shell =
                catalog.plugins.iter().any(|it| it.source == server.source && it.is_in_shell());
            let way = if is_in_shell { "through `tool`" } else { "directly" };
            let prompts = if prompts > 0 {
                format!(", and {}", count(prompts, "prompt"))
            } else {
                String::new()
            };
            format!("{} offered {way}{prompts}", count(tools, "tool"))
        }
    }
}
