//! Begins the work that a run's first native program would otherwise wait for.

use mortise_policy::{Capability, Rule};
use mortise_undo::Undo;

use super::native::jail;
use crate::gate::Gate;

impl Gate {
    /// For the tool that this gate is of, which has not been called. This does not block.
    pub fn prepare_for_programs(&self, undo: Option<&Undo>) {
        let policy = self.policy().clone();
        let allows_program = |Rule { capability, .. }: &Rule| {
            matches!(capability, Capability::Exec(_)) && policy.allows(capability)
        };
        if !policy.rules.iter().any(allows_program) {
            return tracing::debug!("nothing is prepared for programs, since none may run");
        }
        // That is too much to read, and too private to copy, on the chance of a program.
        let roots = self.writable_roots();
        if roots.iter().chain([&self.run.workspace]).any(|it| self.run.jail.home.starts_with(it)) {
            return tracing::debug!("nothing is prepared in a tree that holds the home directory");
        }
        let is_unjailed = self.run.jail.disabled;
        if !is_unjailed {
            jail(self).prepare(&policy);
        }
        if let Some(undo) = undo.filter(|_| !roots.is_empty()) {
            undo.prepare(roots, is_unjailed);
        }
    }
}
