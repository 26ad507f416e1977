//! Which of the user's rules reach which plugin.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mortise_policy::{Capability, Effect, Policy, Protections, Refusal, Rule, TMP, UserRule};
use parking_lot::{Mutex, MutexGuard};

use crate::listing::BUNDLED_PLUGINS;
use crate::{Asker, Basis, Permission, Places};

/// Paths are resolved as rules are added, so that no tool can later change what one means.
pub struct Rules {
    pub places: Places,
    protections: Arc<Protections>,
    rules: Mutex<Vec<(Reach, Rule)>>,
    pub(crate) required_guards: Vec<String>,
}

#[derive(PartialEq)]
enum Reach {
    All,
    Bundled,
    Plugin(String),
    Tool(String),
}

impl Default for Rules {
    fn default() -> Self {
        Self::new(Places { workspace: "/".into(), home: "/".into() }, Protections::new(|_| false))
    }
}

impl Rules {
    pub fn new(places: Places, protections: Protections) -> Self {
        Self {
            places,
            protections: Arc::new(protections),
            rules: Mutex::default(),
            required_guards: Vec::new(),
        }
    }

    /// Something that the bundled plugins have unless the user says otherwise.
    pub fn give_by_default(&mut self, capability: &Capability) {
        self.add(Reach::Bundled, Effect::Default, capability);
    }

    pub fn give_own_place(&mut self, capability: &Capability) {
        self.add(Reach::Bundled, Effect::OwnPlace, capability);
    }

    /// A rule that names no plugin reaches the bundled ones.
    pub fn allow(&self, rule: &UserRule) {
        let reach = rule.plugin.clone().map_or(Reach::Bundled, Reach::Plugin);
        self.add(reach, Effect::Allow, &rule.capability);
    }

    pub fn allow_tool(&mut self, tool: &str, capability: &Capability) {
        self.add(Reach::Tool(tool.to_owned()), Effect::Allow, capability);
    }

    /// A rule that names no plugin reaches all.
    pub fn deny(&self, rule: &UserRule) {
        let reach = rule.plugin.clone().map_or(Reach::All, Reach::Plugin);
        self.add(reach, Effect::Deny, &rule.capability);
    }

    /// A tie would deny, so a denial of the very same has to go.
    pub(crate) fn allow_now(&self, rule: &UserRule) {
        let reach = rule.plugin.clone().map_or(Reach::All, Reach::Plugin);
        let denial = (reach, self.resolve(Effect::Deny, &rule.capability));
        self.all().retain(|known| *known != denial);
        self.allow(rule);
    }

    /// A narrower allow would win, so those have to go. Gives what is denied.
    pub(crate) fn deny_now(&self, rule: &UserRule) -> Capability {
        let denied = self.resolve(Effect::Deny, &rule.capability).capability;
        let named = rule.plugin.clone().map(Reach::Plugin);
        self.all().retain(|(reach, known)| {
            let is_reached = named.as_ref().is_none_or(|named| named == reach);
            !(is_reached && known.effect == Effect::Allow && denied.forbids(&known.capability))
        });
        self.deny(rule);
        denied
    }

    fn add(&self, reach: Reach, effect: Effect, capability: &Capability) {
        let rule = self.resolve(effect, capability);
        self.all().push((reach, rule));
    }

    fn resolve(&self, effect: Effect, capability: &Capability) -> Rule {
        let capability = capability.map_path(|path| match effect {
            _ if is_scratch(path) => path.to_owned(),
            Effect::Deny => self.places.real(path),
            _ => self.places.for_grant(path),
        });
        Rule { effect, capability }
    }

    fn all(&self) -> MutexGuard<'_, Vec<(Reach, Rule)>> {
        self.rules.lock()
    }

    pub(crate) fn list(&self) -> Vec<Permission> {
        let describe = |(reach, rule): &(Reach, Rule)| Permission {
            whom: match reach {
                Reach::All => "all plugins".into(),
                Reach::Bundled => BUNDLED_PLUGINS.into(),
                Reach::Plugin(name) | Reach::Tool(name) => name.clone(),
            },
            capability: rule.capability.clone(),
            basis: match rule.effect {
                Effect::Default | Effect::OwnPlace => Basis::Default,
                Effect::Allow | Effect::Remembered | Effect::Wholesale => Basis::Allowed,
                Effect::Deny => Basis::Denied,
            },
        };
        self.all().iter().map(describe).collect()
    }

    /// The plugins that are required, or that a rule allows to have hooks.
    pub fn guards(&self) -> Vec<String> {
        let all = self.all();
        let by_rule = all.iter().filter_map(|(reach, rule)| match reach {
            Reach::Plugin(name) if *rule == Rule::allow(Capability::Hooks) => Some(name),
            _ => None,
        });
        by_rule.chain(&self.required_guards).cloned().collect()
    }

    /// A test for real paths that are hidden, even where a grant lifts that, or denied to all plugins.
    pub fn private_paths(&self) -> impl Fn(&Path) -> bool + Send + Sync + use<> {
        let all = self.all();
        let rules = all.iter().filter(|(reach, rule)| {
            rule.capability.path().is_some()
                && (rule.effect != Effect::Deny || matches!(reach, Reach::All))
        });
        let rules: Vec<_> = rules.map(|(_, rule)| rule.clone()).collect();
        let has_denials = rules.iter().any(|rule| rule.effect == Effect::Deny);
        let policy = Policy::new(vec![Capability::read("/")], rules, Arc::clone(&self.protections));
        move |path| {
            policy.protections.hides(path)
                || (has_denials
                    && matches!(policy.decide(&Capability::read(path)), Err(Refusal::Denied(_))))
        }
    }

    /// The real path of `path`, if the bundled plugins may read it.
    pub fn readable(
        &self,
        path: &Path,
        is_bundled: impl Fn(&str) -> bool,
    ) -> Result<PathBuf, Refusal> {
        let all = self.all();
        let rules = all.iter().filter(|(reach, rule)| {
            let reaches = match reach {
                Reach::All | Reach::Bundled => true,
                Reach::Plugin(name) => is_bundled(name),
                Reach::Tool(_) => false,
            };
            reaches && !rule.capability.path().is_some_and(is_scratch)
        });
        let (real, protections) = (self.places.real(path), Arc::clone(&self.protections));
        let policy = Policy::new(
            vec![Capability::read("/")],
            rules.map(|(_, rule)| rule.clone()).collect(),
            protections,
        );
        policy.decide(&Capability::read(&real)).map(|_| real)
    }

    pub(crate) fn policy(&self, asker: &Asker, needs: &[Capability]) -> Policy {
        let all = self.all();
        let reaching = all.iter().filter(|(reach, _)| match reach {
            Reach::All => true,
            Reach::Bundled => asker.plugin.is_bundled(),
            Reach::Plugin(name) => *name == asker.plugin.name,
            Reach::Tool(name) => *name == asker.name,
        });
        let rules = reaching.map(|(_, Rule { effect, capability })| Rule {
            effect: *effect,
            capability: asker.real(capability),
        });
        let needs = needs.iter().map(|need| match need.path() {
            Some(path) if is_scratch(path) => asker.real(need),
            _ => need.map_path(|path| self.places.real(path)),
        });
        Policy::new(needs.collect(), rules.collect(), Arc::clone(&self.protections))
    }
}

/// Rules and grants call scratch space `/tmp`, and a policy knows it by its real path.
impl Asker {
    pub(crate) fn real(&self, capability: &Capability) -> Capability {
        capability.map_path(|path| {
            self.scratch.as_deref().filter(|_| is_scratch(path)).unwrap_or(path).to_owned()
        })
    }

    /// Scratch space is somewhere else in each run, and is granted whole.
    pub(crate) fn lasting(&self, capability: &Capability) -> Capability {
        capability.map_path(|path| match &self.scratch {
            Some(scratch) if path.starts_with(scratch) => TMP.into(),
            _ => path.to_owned(),
        })
    }
}

fn is_scratch(path: &Path) -> bool {
    path == Path::new(TMP)
}
