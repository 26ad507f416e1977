//! `/help`, `/tools`, `/plugins` and `/permissions`.

use std::sync::Arc;

use mortise_core::Event;

use super::{Context, Work};
use crate::driver::{Item, Output, Reply, Table, Update};
use crate::wording::{first_words, listed};
use crate::{Capability, Permission};

const DESCRIPTION_CHARACTERS: usize = 160;

/// Runs a command that only shows something.
pub(super) fn show(context: Context<'_>, list: fn(&Context<'_>)) -> Work<'_, Reply<'_>> {
    Box::pin(async move {
        list(&context);
        Ok(Reply::Done)
    })
}

pub(super) fn help(context: &Context<'_>) {
    let commands = super::list(context.shared).into_iter().map(|command| {
        let usage = format!("/{} {}", command.name, command.argument_hint);
        Item::new(usage.trim_end(), first_words(&command.description, DESCRIPTION_CHARACTERS))
    });
    table(context, "Commands", commands);
    let advice = "To send a line that begins with `/` as a prompt, start it with a space.";
    context.shared.emit(Update::Output(Output::Markdown(advice.into())));
    for Table { title, items } in &context.shared.front_end.help {
        table(context, title, items.iter().cloned());
    }
}

pub(super) fn tools(context: &Context<'_>) {
    let specs = context.conversation.mortise().tools().specs();
    let tools = specs.iter().map(|spec| {
        let sentence = spec.description.split_inclusive(". ").next().unwrap_or_default();
        Item::new(&spec.name, first_words(sentence, DESCRIPTION_CHARACTERS))
    });
    table(context, "Tools", tools);
}

pub(super) fn plugins(context: &Context<'_>) {
    let catalog = context.conversation.mortise().catalog();
    for plugin in &catalog.plugins {
        let tools = catalog.tools.iter().filter(|tool| Arc::ptr_eq(&tool.plugin, plugin));
        let tools = tools.map(|tool| {
            let status = tool.withheld.as_ref().map(|reason| format!("; not offered: {reason}"));
            Item::new(&tool.spec.name, needs(&tool.needs) + &status.unwrap_or_default())
        });
        let hooks = plugin.offer.hooks.iter();
        let hooks = hooks.map(|hook| Item::new(&hook.name, needs(&hook.needs) + "; a hook"));
        let commands = plugin.offer.commands.iter();
        let commands = commands.map(|it| Item::new(format!("/{}", it.name), needs(&it.needs)));
        let origin = match plugin.source.file() {
            Some(path) => path.to_string_lossy(),
            None if plugin.is_in_shell() => {
                "an MCP server, whose tools the shell's `tool` reaches".into()
            }
            None if plugin.source.is_server() => "an MCP server".into(),
            None => "bundled".into(),
        };
        table(
            context,
            &format!("{} ({origin})", plugin.source.name),
            tools.chain(hooks).chain(commands),
        );
    }
    for problem in &catalog.problems {
        context.shared.emit(Update::Agent(Event::Warning(&problem.to_string())));
    }
}

pub(super) fn permissions(context: &Context<'_>) {
    let mut groups: Vec<(String, Vec<_>)> = Vec::new();
    for Permission { whom, capability, basis } in context.conversation.mortise().permissions() {
        let item = Item::new(basis.to_string(), capability.to_string());
        match groups.iter_mut().find(|(known, _)| *known == whom) {
            Some((_, items)) => items.push(item),
            None => groups.push((whom, vec![item])),
        }
    }
    groups.into_iter().for_each(|(whom, items)| table(context, &format!("For {whom}"), items));
}

fn table(context: &Context<'_>, title: &str, items: impl IntoIterator<Item = Item>) {
    let table = Table { title: title.into(), items: items.into_iter().collect() };
    context.shared.emit(Update::Output(Output::Table(table)));
}

fn needs(capabilities: &[Capability]) -> String {
    format!("needs {}", listed(capabilities))
}
