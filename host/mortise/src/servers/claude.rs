//! What Claude Code's settings hold back of its servers, apart from where it describes them.

use std::path::Path;

use anyhow::{Result, ensure};
use mortise_servers::PREFIX;
use serde_json::Value;

use super::read_json;

#[derive(Default)]
pub(super) struct Restrictions {
    turned_off: Vec<String>,
    denied: Vec<String>,
    asked: Vec<String>,
}

impl Restrictions {
    /// `file` is its `.claude.json`, and `directory` holds the user's settings. A workspace's own
    /// settings count too, since they can only take away.
    pub(super) fn read(
        file: &Path,
        directory: &Path,
        workspace: &Path,
        notes: &mut Vec<String>,
    ) -> Self {
        let mut read = |file: &Path| match file.exists().then(|| read_json(file)).transpose() {
            Ok(json) => json.unwrap_or_default(),
            Err(error) => {
                notes
                    .push(format!("what {} denies is not carried over: {error:#}", file.display()));
                Value::Null
            }
        };
        let own = read(file);
        let settings = [
            directory.join("settings.json"),
            workspace.join(".claude/settings.json"),
            workspace.join(".claude/settings.local.json"),
        ];
        let settings = settings.map(|file| read(&file));
        let mut all = Self::default();
        for table in settings.iter().chain([&own["projects"][&*workspace.to_string_lossy()]]) {
            all.turned_off.extend(texts(&table["disabledMcpServers"]));
            all.turned_off.extend(texts(&table["disabledMcpjsonServers"]));
            all.denied.extend(texts(&table["permissions"]["deny"]));
            all.asked.extend(texts(&table["permissions"]["ask"]));
        }
        all
    }

    /// The tools that are denied to the server `name`. It is an error if all of it is.
    pub(super) fn denied_tools(&self, name: &str, notes: &mut Vec<String>) -> Result<Vec<String>> {
        ensure!(!self.turned_off.iter().any(|it| it == name), "Claude Code has it turned off here");
        let denied = tools_of(name, &self.denied);
        ensure!(!denied.iter().any(|tool| tool == "*"), "Claude Code's settings deny it");
        notes.extend(tools_of(name, &self.asked).iter().map(|tool| {
            format!("Claude Code asks before each call of `{tool}` of `{name}`, which is not carried over")
        }));
        Ok(denied)
    }
}

/// The tools of the server `name` that `rules` are about, with `*` for all.
fn tools_of(name: &str, rules: &[String]) -> Vec<String> {
    let legal = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let whole = format!("{PREFIX}{}", name.chars().map(legal).collect::<String>());
    let prefix = format!("{whole}__");
    let tool = |rule: &String| {
        let is_all =
            *rule == whole || rule.strip_suffix('*').is_some_and(|it| prefix.starts_with(it));
        if is_all { Some("*") } else { rule.strip_prefix(&prefix) }.map(String::from)
    };
    rules.iter().filter_map(tool).collect()
}

fn texts(list: &Value) -> impl Iterator<Item = String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(String::from)
}
