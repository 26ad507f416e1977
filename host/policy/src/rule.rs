//! Rules: what the user allowed and denied.

use std::str::FromStr;

use serde::Deserialize;

use crate::{Capability, ParseError, Protection, is_name};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub effect: Effect,
    pub capability: Capability,
}

/// Ordered so that the greater wins a tie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// Granted along with all else that a plugin declared, and so in the plugin's words. It lifts
    /// no protection, and any deny overrides it.
    Wholesale,
    /// Allowed without the user's saying so. It lifts no protection, and denying the whole kind,
    /// as `write:*` does, overrides it.
    Default,
    /// A default for a place of Mortise's own, which lifts the protection of the home around it.
    OwnPlace,
    /// Named by the user at another time. Any deny overrides it, since whoever writes one cannot be
    /// expected to know of it.
    Remembered,
    Allow,
    Deny,
}

impl Rule {
    pub fn allow(capability: Capability) -> Self {
        Self { effect: Effect::Allow, capability }
    }

    pub fn deny(capability: Capability) -> Self {
        Self { effect: Effect::Deny, capability }
    }

    pub fn by_default(capability: Capability) -> Self {
        Self { effect: Effect::Default, capability }
    }

    /// Whether the user allowed this in their own words.
    pub fn is_named_by_user(&self) -> bool {
        matches!(self.effect, Effect::Remembered | Effect::Allow)
    }

    /// Whether this overrides a protection of a path that is `depth` deep.
    pub(crate) fn lifts(&self, protection: Protection, depth: usize) -> bool {
        match self.effect {
            // A repository cloned into scratch space is the tool's own.
            Effect::OwnPlace if protection == Protection::ReadOnly => true,
            Effect::OwnPlace | Effect::Remembered | Effect::Allow => {
                self.capability.specificity() >= depth
            }
            Effect::Wholesale | Effect::Default | Effect::Deny => false,
        }
    }

    pub(crate) fn matches(&self, wanted: &Capability) -> bool {
        match self.effect {
            Effect::Deny => self.capability.forbids(wanted),
            _ => self.capability.covers(wanted),
        }
    }
}

/// `[PLUGIN=]CAPABILITY`, as a flag or the config file has it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct UserRule {
    pub plugin: Option<String>,
    pub capability: Capability,
}

impl UserRule {
    /// The flag that allows this, ready to paste into a shell.
    pub fn as_flag(&self) -> String {
        let value = match &self.plugin {
            Some(plugin) => format!("{plugin}={}", self.capability),
            None => self.capability.to_string(),
        };
        if value.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:=@".contains(c)) {
            format!("--allow {value}")
        } else {
            format!("--allow '{}'", value.replace('\'', r"'\''"))
        }
    }
}

impl FromStr for UserRule {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (plugin, capability) = match text.split_once('=') {
            Some((plugin, capability)) if is_name(plugin) => (Some(plugin.to_owned()), capability),
            _ => (None, text),
        };
        let capability: Capability = capability.parse()?;
        // `--deny 'read:*.pem'` would otherwise protect nothing, and say nothing.
        if capability.path().is_some_and(|path| path.to_string_lossy().contains('*')) {
            return Err(ParseError::new(text, "paths are not globs; name a file or a directory"));
        }
        Ok(Self { plugin, capability })
    }
}

impl TryFrom<String> for UserRule {
    type Error = ParseError;

    fn try_from(text: String) -> Result<Self, ParseError> {
        text.parse()
    }
}
