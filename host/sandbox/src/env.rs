//! `env:NAME`.

use mortise_policy::{Capability, Name};

use crate::gate::Gate;

/// The variables that the guest sees. Each must be named, by the tool or by a rule, so that two
/// wildcards never add up to the whole environment with its API keys.
pub(crate) fn granted(gate: &Gate) -> Vec<(&str, &str)> {
    let named = |capability: &&Capability| matches!(capability, Capability::Env(Name::Exact(_)));
    let policy = gate.policy().clone();
    let declared = policy.needs.iter().filter(named).filter(|need| gate.check(need).is_ok());
    let ruled = policy.rules.iter().map(|rule| &rule.capability).filter(named);

    let mut variables: Vec<_> = (declared.chain(ruled.filter(|wanted| policy.allows(wanted))))
        .filter_map(|capability| match capability {
            Capability::Env(Name::Exact(name)) => gate.run.variables.get_key_value(name),
            _ => None,
        })
        .map(|(name, value)| (name.as_str(), value.as_str()))
        .collect();
    variables.sort_unstable();
    variables.dedup();
    variables.iter().for_each(|(_, value)| mortise_log::conceal(value));
    variables
}
