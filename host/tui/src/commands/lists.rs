//! `/help`, `/tools`, `/plugins` and `/permissions`.

use std::sync::Arc;

use mortise::{Capability, Permission};

use crate::app::App;
use crate::line::{Break, Line};
use crate::text::{gist, listed};
use crate::theme::{ACCENT, BOLD, PLAIN};

const KEYS: [(&str, &str); 11] = [
    ("Enter", "Send; while the agent works, steer it"),
    ("Alt+Enter", "Send once the agent has finished"),
    ("Shift+Enter, Ctrl+J", "Start a new line; so does \\ and then Enter"),
    ("Esc", "Stop the agent"),
    ("Alt+↑", "Take back what is queued"),
    ("↑ ↓", "Recall earlier prompts"),
    ("@FILE", "Attach a file; Tab completes"),
    ("!COMMAND", "Run it as you, outside the jail; with !! the model is not told"),
    ("Ctrl+O", "Show the last call in full"),
    ("Shift+Tab", "Change the thinking level"),
    ("Ctrl+D", "Leave"),
];

const DESCRIPTION_CHARACTERS: usize = 160;

impl App {
    pub(super) fn show_help(&self) {
        let commands = super::all(Some(&self.handle)).map(|command| {
            let usage = format!("/{} {}", command.name, command.argument_hint);
            (usage, gist(&command.description, DESCRIPTION_CHARACTERS))
        });
        self.show("Commands", commands);
        self.show("Keys", KEYS.map(|(key, effect)| (key.into(), effect.into())));
    }

    pub(super) fn show_tools(&self) {
        let specs = self.conversation.mortise().tools().specs();
        let tools = specs.iter().map(|spec| {
            let sentence = spec.description.split_inclusive(". ").next().unwrap_or_default();
            (spec.name.clone(), gist(sentence, DESCRIPTION_CHARACTERS))
        });
        self.show("Tools", tools);
    }

    pub(super) fn show_plugins(&self) {
        let catalog = self.conversation.mortise().catalog();
        for plugin in &catalog.plugins {
            let tools = catalog.tools.iter().filter(|tool| Arc::ptr_eq(&tool.plugin, plugin));
            let tools = tools.map(|tool| {
                let status =
                    tool.withheld.as_ref().map(|reason| format!("; not offered: {reason}"));
                (tool.spec.name.clone(), needs(&tool.needs) + &status.unwrap_or_default())
            });
            let hooks = plugin.offer.hooks.iter();
            let hooks = hooks.map(|hook| (hook.name.clone(), needs(&hook.needs) + "; a hook"));
            let origin =
                plugin.source.file().map_or("bundled".into(), |path| path.to_string_lossy());
            self.show(&format!("{} ({origin})", plugin.source.name), tools.chain(hooks));
        }
        for problem in &catalog.problems {
            self.ui.transcript.change(|transcript| transcript.warn(&problem.to_string()));
        }
    }

    pub(super) fn show_permissions(&self) {
        let mut groups: Vec<(String, Vec<_>)> = Vec::new();
        for Permission { whom, capability, basis } in self.conversation.mortise().permissions() {
            let entry = (basis.to_string(), capability.to_string());
            match groups.iter_mut().find(|(known, _)| *known == whom) {
                Some((_, entries)) => entries.push(entry),
                None => groups.push((whom, vec![entry])),
            }
        }
        groups.into_iter().for_each(|(whom, entries)| self.show(&format!("For {whom}"), entries));
    }

    /// Names in one column, and what there is to say of them in another.
    fn show(&self, title: &str, entries: impl IntoIterator<Item = (String, String)>) {
        let named = |(name, text): (String, String)| (Line::new(&name, ACCENT).indented(), text);
        let entries: Vec<_> = entries.into_iter().map(named).collect();
        self.ui.transcript.change(|transcript| {
            let width = transcript.width;
            let widest = entries.iter().map(|(name, _)| name.width()).max().unwrap_or(0);
            let hang = Line::blank((widest + 2).min(width / 2));
            let rows = entries.into_iter().flat_map(|(name, text)| {
                let gap = Line::blank(hang.width().saturating_sub(name.width()).max(2));
                name.then(&gap).with(&text, PLAIN).wrapped(width, &hang, Break::AtWords)
            });
            let title = Line::new(title, BOLD).indented().wrapped(width, &hang, Break::AtWords);
            transcript.add(title.into_iter().chain(rows));
        });
    }
}

fn needs(capabilities: &[Capability]) -> String {
    format!("needs {}", listed(capabilities))
}
