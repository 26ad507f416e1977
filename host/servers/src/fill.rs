//! Fills the secrets and variables into a server's description, and keeps them out of what it says.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use mortise_policy::is_name;
use mortise_sandbox::RunResources;
use serde_json::Value;

use crate::McpServer;
use crate::keys::is_credential;

/// Looks up a stored secret by name.
pub type Secrets = Arc<dyn Fn(&str) -> Result<Option<String>> + Send + Sync>;

/// Anything shorter would be found in ordinary text.
const MIN_REDACTED_BYTES: usize = 6;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Part<'a> {
    Text(&'a str),
    Secret(&'a str),
    Variable { name: &'a str, default: Option<&'a str> },
    Workspace,
    Home,
}

fn parts(mut text: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    while let Some(start) = text.find(['{', '$']) {
        let (before, rest) = text.split_at(start);
        let (part, after) = placeholder(rest).unwrap_or((Part::Text(&rest[..1]), &rest[1..]));
        parts.extend([Part::Text(before), part]);
        text = after;
    }
    parts.push(Part::Text(text));
    parts
}

fn placeholder(text: &str) -> Option<(Part<'_>, &str)> {
    if let Some(rest) = text.strip_prefix("{{secret:") {
        let (name, after) = rest.split_once("}}").filter(|(name, _)| is_name(name))?;
        return Some((Part::Secret(name), after));
    }
    let (inside, after) = text.strip_prefix("${")?.split_once('}')?;
    let part = match inside.trim_start_matches("env:").split_once(":-") {
        Some((name, default)) => Part::Variable { name, default: Some(default) },
        None if inside == "workspaceFolder" => Part::Workspace,
        None if inside == "userHome" => Part::Home,
        None => Part::Variable { name: inside.trim_start_matches("env:"), default: None },
    };
    (!matches!(part, Part::Variable { name, .. } if !is_name(name))).then_some((part, after))
}

/// Whether `text` stands for nothing but itself.
pub(crate) fn is_plain(text: &str) -> bool {
    parts(text).iter().all(|part| matches!(part, Part::Text(_)))
}

/// The secrets and variables of the user's that `server` is given, in words.
pub fn borrowed(server: &McpServer) -> BTreeSet<String> {
    let describe = |part| match part {
        Part::Secret(name) => Some(format!("the secret {name}")),
        Part::Variable { name, .. } => Some(format!("the variable {name}")),
        Part::Text(_) | Part::Workspace | Part::Home => None,
    };
    server.texts().into_iter().flat_map(parts).filter_map(describe).collect()
}

pub(crate) struct Filler<'a> {
    run: &'a RunResources,
    secrets: &'a Secrets,
    pub(crate) keys: Keys,
}

/// What a server was given that the model must not see, by name.
#[derive(Clone, Default)]
pub(crate) struct Keys(BTreeMap<String, String>);

impl<'a> Filler<'a> {
    pub(crate) fn new(run: &'a RunResources, secrets: &'a Secrets) -> Self {
        Self { run, secrets, keys: Keys::default() }
    }

    pub(crate) fn fill(&mut self, text: &str) -> Result<String> {
        let mut filled = String::new();
        for part in parts(text) {
            filled += &match part {
                Part::Text(text) => text.to_owned(),
                Part::Workspace => self.run.workspace.to_string_lossy().into_owned(),
                Part::Home => self.run.jail.home.to_string_lossy().into_owned(),
                Part::Secret(name) => {
                    let secret = (self.secrets)(name)?.with_context(|| {
                        format!("the secret {name} is not stored; the user can run `mortise secret set {name}`")
                    })?;
                    self.keys.add(name, &secret);
                    secret
                }
                Part::Variable { name, default } => {
                    let value = self.run.variables.get(name).map(String::as_str).or(default);
                    let value = value.with_context(|| format!("the variable {name} is not set"))?;
                    self.keys.add_if_credential(name, value);
                    value.to_owned()
                }
            };
        }
        Ok(filled)
    }

    /// For the value of a variable or header, which can be a key as it stands.
    pub(crate) fn fill_named(&mut self, name: &str, text: &str) -> Result<String> {
        let value = self.fill(text)?;
        if is_plain(text) {
            self.keys.add_if_credential(name, value.trim_start_matches("Bearer "));
        }
        Ok(value)
    }
}

impl Keys {
    fn add(&mut self, name: &str, value: &str) {
        mortise_log::conceal(value);
        if value.len() >= MIN_REDACTED_BYTES {
            self.0.insert(name.to_owned(), value.to_owned());
        }
    }

    fn add_if_credential(&mut self, name: &str, value: &str) {
        if is_credential(name, value) {
            self.add(name, value);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn redact(&self, text: &mut String) {
        for (name, key) in &self.0 {
            if text.contains(key) {
                *text = text.replace(key, &format!("[redacted {name}]"));
            }
        }
    }

    pub(crate) fn redact_json(&self, value: &mut Value) {
        match value {
            _ if self.is_empty() => {}
            Value::String(text) => self.redact(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.redact_json(field)),
            _ => {}
        }
    }
}
