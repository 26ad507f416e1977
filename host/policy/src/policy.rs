//! The decision that every enforcer asks for.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::path::Folded;
use crate::{Capability, Effect, HostPattern, Hosts, Protection, Protections, Rule, is_public};

/// One tool's rights.
#[derive(Clone)]
pub struct Policy {
    pub needs: Vec<Capability>,
    pub rules: Vec<Rule>,
    pub protections: Arc<Protections>,
    pub phase: Phase,
    /// The policy of whoever started this command, which must allow a thing too.
    caller: Option<Arc<Policy>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Working,
    /// Whatever the rules say, nothing but scratch space can be changed.
    ReadOnly { scratch: Option<PathBuf>, cause: Refusal },
}

impl Phase {
    fn check(&self, wanted: &Capability) -> Result<(), Refusal> {
        let Self::ReadOnly { scratch, cause } = self else { return Ok(()) };
        let is_scratch = |path: &Path| scratch.as_ref().is_some_and(|top| path.starts_with(top));
        match wanted {
            Capability::Write(_) if wanted.path().is_some_and(is_scratch) => Ok(()),
            Capability::Write(_) | Capability::Unjailed(_) => Err(cause.clone()),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Permit {
    /// A wildcard allowed this host, so each address that it resolves to must be public.
    pub public_only: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    Undeclared,
    NotGranted,
    /// The user denied this capability.
    Denied(Capability),
    Protected(Protection),
    PrivateAddress,
    /// The tool that started this command does not have it.
    CallerLacks,
    Planning,
    ReadOnlyAgent,
}

impl Refusal {
    /// Whether the user has yet to speak on it, and so can be asked.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::NotGranted | Self::Protected(_) | Self::PrivateAddress)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Undeclared => {
                f.write_str("the tool did not declare it, so no grant can allow it")
            }
            Self::NotGranted => f.write_str("the user has not granted it"),
            Self::Denied(rule) => write!(f, "the user's rules deny {rule}"),
            Self::Protected(protection) => protection.fmt(f),
            Self::CallerLacks => {
                f.write_str("a command has no more rights than the tool that runs it")
            }
            Self::PrivateAddress => f.write_str("a wildcard reaches public addresses only"),
            Self::Planning => f.write_str("nothing is changed until the user agrees to a plan"),
            Self::ReadOnlyAgent => f.write_str("this sub-agent can change nothing but /tmp"),
        }
    }
}

impl Policy {
    pub fn new(needs: Vec<Capability>, rules: Vec<Rule>, protections: Arc<Protections>) -> Self {
        Self { needs, rules, protections, phase: Phase::Working, caller: None }
    }

    /// A policy that allows nothing.
    pub fn none() -> Self {
        Self::new(Vec::new(), Vec::new(), Arc::new(Protections::new(|_| false)))
    }

    /// The policy of a command that this tool starts, and that was itself given `rules`.
    pub fn narrowed(&self, rules: Vec<Rule>) -> Self {
        Self { rules, caller: Some(Arc::new(self.clone())), ..self.clone() }
    }

    pub fn decide(&self, wanted: &Capability) -> Result<Permit, Refusal> {
        let Some(caller) = &self.caller else { return self.decide_alone(wanted) };
        let callers = caller.decide(wanted).map_err(|_| Refusal::CallerLacks)?;
        Ok(Permit { public_only: self.decide_alone(wanted)?.public_only || callers.public_only })
    }

    fn decide_alone(&self, wanted: &Capability) -> Result<Permit, Refusal> {
        if !self.needs.iter().any(|need| need.declares(wanted)) {
            return Err(Refusal::Undeclared);
        }
        self.phase.check(wanted)?;
        let rule = self.deciding_rule(wanted);
        if let Some(Rule { effect: Effect::Deny, capability }) = rule {
            return Err(Refusal::Denied(capability.clone()));
        }
        if let Some(path) = wanted.path()
            && let write = matches!(wanted, Capability::Write(_))
            && let Some((depth, protection)) = self.protections.barring(path, write)
            && !rule.is_some_and(|rule| rule.lifts(protection, depth))
        {
            return Err(Refusal::Protected(protection));
        }
        let granted = &rule.ok_or(Refusal::NotGranted)?.capability;
        let public_only = matches!(granted, Capability::Net(pattern) if !pattern.is_exact());
        match wanted {
            Capability::Net(HostPattern { hosts: Hosts::Address(address), .. })
                if public_only && !is_public(*address) =>
            {
                Err(Refusal::PrivateAddress)
            }
            _ => Ok(Permit { public_only }),
        }
    }

    pub fn allows(&self, wanted: &Capability) -> bool {
        self.decide(wanted).is_ok()
    }

    /// Whether the tool may learn that `path` exists: it can read the path or list its directory,
    /// or the path leads to something that it can read.
    pub fn reveals(&self, path: &Path) -> bool {
        let readable = |path: &Path| self.allows(&Capability::read(path));
        let named = self.needs.iter().filter_map(Capability::path).chain(self.granted_paths());
        readable(path)
            || path.parent().is_some_and(readable)
            || named.filter(|inner| inner.starts_with(path)).any(readable)
    }

    /// The paths that rules allow.
    pub fn granted_paths(&self) -> impl Iterator<Item = &Path> {
        let grants = self.rules.iter().filter(|rule| rule.effect != Effect::Deny);
        grants.filter_map(|rule| rule.capability.path())
    }

    /// Whether a rule or protection names `path` or something beneath it. Moving such a directory,
    /// or putting a link in its place, would change what the rule means.
    pub fn is_anchor(&self, path: &Path) -> bool {
        let path = Folded::new(path);
        let rules = self.rules.iter().filter_map(|rule| rule.capability.path());
        let protected = self.protections.roots().map(|(root, _)| root);
        rules.chain(protected).any(|named| Folded::new(named).is_within(&path))
    }

    fn deciding_rule(&self, wanted: &Capability) -> Option<&Rule> {
        let denials = || self.rules.iter().filter(|rule| rule.effect == Effect::Deny);
        let is_denied = denials().any(|denial| denial.matches(wanted));
        let is_kind_denied =
            is_denied && denials().any(|it| it.capability.is_wildcard() && it.matches(wanted));
        let in_force = self.rules.iter().filter(|rule| match rule.effect {
            Effect::Wholesale | Effect::Remembered => !is_denied,
            Effect::Default | Effect::OwnPlace => !is_kind_denied,
            Effect::Allow => true,
            Effect::Deny => is_denied,
        });
        in_force
            .filter(|rule| rule.matches(wanted))
            .max_by_key(|rule| (rule.capability.specificity(), rule.effect))
    }
}
