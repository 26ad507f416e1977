//! Fills the secrets and variables into a server's description.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use mortise_policy::is_name;
use mortise_sandbox::RunResources;

use crate::McpServer;
use crate::keys::{Found, is_credential, keys_in, keys_in_argument};
use crate::redact::Keys;

/// Looks up a stored secret by name.
pub type Secrets = Arc<dyn Fn(&str) -> Result<Option<String>> + Send + Sync>;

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

/// The name of the first secret in `text`.
pub(crate) fn first_secret(text: &str) -> Option<&str> {
    parts(text)
        .into_iter()
        .find_map(|it| if let Part::Secret(name) = it { Some(name) } else { None })
}

/// `text` with control characters in place of its placeholders, and all else where it was.
pub(crate) fn masked(mut text: &str) -> String {
    let mut masked = String::new();
    while let Some(start) = text.find(['{', '$']) {
        let (before, rest) = text.split_at(start);
        masked += before;
        text = match placeholder(rest) {
            Some((_, after)) => {
                masked += &"\u{7f}".repeat(rest.len() - after.len());
                after
            }
            None => {
                masked += &rest[..1];
                &rest[1..]
            }
        };
    }
    masked + text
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

impl<'a> Filler<'a> {
    pub(crate) fn new(run: &'a RunResources, secrets: &'a Secrets) -> Self {
        Self { run, secrets, keys: Keys::default() }
    }

    pub(crate) fn fill(&mut self, text: &str) -> Result<String> {
        self.fill_named("", text)
    }

    /// For the value of a variable or header, which can hold keys as it stands.
    pub(crate) fn fill_named(&mut self, name: &str, text: &str) -> Result<String> {
        self.note(keys_in(name, text), text);
        self.substitute(name, text)
    }

    /// For an argument that comes after `before`.
    pub(crate) fn fill_argument(&mut self, before: &str, text: &str) -> Result<String> {
        self.note(keys_in_argument(before, text), text);
        self.substitute(if before.starts_with('-') { before } else { "" }, text)
    }

    fn note(&mut self, found: Vec<Found>, text: &str) {
        for (name, place) in found {
            self.keys.add(name.trim_start_matches('-'), "", &text[place]);
        }
    }

    fn substitute(&mut self, label: &str, text: &str) -> Result<String> {
        let mut filled = String::new();
        for part in parts(text) {
            // As in `Password={{secret:NAME}}`.
            let inner =
                filled.strip_suffix('=').and_then(|it| it.rsplit([';', ' ', '?', '&']).next());
            let label = inner.unwrap_or(label).to_owned();
            filled += &match part {
                Part::Text(text) => text.to_owned(),
                Part::Workspace => self.run.workspace.to_string_lossy().into_owned(),
                Part::Home => self.run.jail.home.to_string_lossy().into_owned(),
                Part::Secret(name) => {
                    let secret = (self.secrets)(name)?.with_context(|| {
                        format!("the secret {name} is not stored; the user can run `mortise secret set {name}`")
                    })?;
                    self.keys.add(name, &label, &secret);
                    secret
                }
                Part::Variable { name, default } => {
                    let value = self.run.variables.get(name).map(String::as_str).or(default);
                    let value = value.with_context(|| format!("the variable {name} is not set"))?;
                    match is_credential(name, value) {
                        true => self.keys.add(name, &label, value),
                        false => self.note(keys_in(&label, value), value),
                    }
                    value.to_owned()
                }
            };
        }
        Ok(filled)
    }
}
