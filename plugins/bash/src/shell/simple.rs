//! Simple commands: assignments, and calls of functions, builtins and programs.

use std::rc::Rc;

use bstr::ByteSlice;

use super::variables::{Hidden, Variable};
use super::{Flow, Runnable, Shell, Stop, sizes};
use crate::syntax::{Assignment, Command, Redirect, Simple};
use crate::{Bytes, builtins};

/// The statuses of the signals that bash reports, and that a program cannot report itself.
const CRASHES: &[(u8, &str)] = &[
    (132, "Illegal instruction"),
    (134, "Aborted"),
    (135, "Bus error"),
    (136, "Floating point exception"),
    (137, "Killed"),
    (139, "Segmentation fault"),
];

impl Shell {
    pub(super) async fn simple(&mut self, simple: &Simple, redirects: &[Redirect]) -> Flow {
        self.substituted = None;
        let words = self.fields(&simple.words).await?;
        let Some(name) = words.first() else {
            for assignment in &simple.assignments {
                let expanded = self.expand_assignment(assignment).await?;
                match self.assign(expanded) {
                    Err(Stop::Abandon(message)) if self.options.errexit => {
                        return Err(Stop::Fatal(message));
                    }
                    assigned => assigned?,
                }
            }
            let status = self
                .redirected(redirects, async |shell| Ok(shell.substituted.unwrap_or(0)))
                .await?;
            return Ok(status.unwrap_or(1));
        };
        if words == [b"exec"] {
            return self.redirect_for_good(redirects).await;
        }
        let mut declared = Vec::new();
        for assignment in &simple.declared {
            declared.push(self.expand_assignment(assignment).await?);
        }

        let (function, builtin) = (self.functions.get(name).cloned(), builtins::find(name));
        if function.is_none() && builtin.is_none() {
            let mut child = self.clone();
            child.assign_for_command(&simple.assignments, &mut Hidden::new()).await?;
            // Before the redirections, so that a refusal empties no file.
            let program = child.resolve(&words)?;
            let (can_crash, words) = (matches!(program, Runnable::Program(_)), &words);
            let run = async move |shell: &mut Self| {
                child.descriptors.clone_from(&shell.descriptors);
                child.start(program, words).await
            };
            // Bash expands a program's redirections after the fork, so only the child sees what they
            // assign, and an error ends only the child.
            let status = match self.clone().redirected(redirects, run).await {
                Err(Stop::Fatal(message)) => {
                    self.fail(if self.options.errexit { 1 } else { 127 }, message).await?
                }
                Err(Stop::Abandon(message)) => self.fail(1, message).await?,
                ended => ended?.unwrap_or(1),
            };
            return match CRASHES.iter().find(|(crashed, _)| can_crash && *crashed == status) {
                Some((_, how)) => self.fail(status, format!("{}: {how}", name.as_bstr())).await,
                None => Ok(status),
            };
        }

        let run = async |shell: &mut Self| {
            let mut hidden = Hidden::new();
            let ended = match (
                shell.assign_for_command(&simple.assignments, &mut hidden).await,
                function,
            ) {
                (Err(stop), _) => Err(stop),
                (Ok(()), Some(body)) => return shell.call(&body, &words[1..], hidden).await,
                (Ok(()), None) => builtins::run(shell, &words, declared).await,
            };
            shell.variables.restore(hidden);
            ended
        };
        Ok(self.redirected(redirects, run).await?.unwrap_or(1))
    }

    async fn assign_for_command(
        &mut self,
        assignments: &[Assignment],
        hidden: &mut Hidden,
    ) -> Flow<()> {
        for assignment in assignments {
            let expanded = self.expand_assignment(assignment).await?;
            let name = &assignment.name;
            let outer = self.variables.get(name);
            if outer.is_some_and(|outer| outer.is_readonly) {
                self.fail(1, format!("{name}: readonly variable")).await?;
                continue;
            }
            let kept = outer.filter(|_| assignment.appends).cloned().unwrap_or_default();
            hidden.push(self.variables.save(name));
            *self.variables.entry(name) =
                Variable { is_exported: true, is_temporary: true, ..kept };
            self.assign(expanded)?;
        }
        Ok(())
    }

    /// `hidden` is what the variables that were given for this call hide.
    async fn call(&mut self, body: &Command, arguments: &[Bytes], hidden: Hidden) -> Flow {
        // The caller's words stay too.
        let bytes: usize = arguments.iter().map(|argument| 2 * argument.len()).sum();
        sizes::check_words(self.argument_bytes + bytes)?;
        self.argument_bytes += bytes;
        let outer_arguments =
            std::mem::replace(&mut self.arguments, Rc::new(arguments.to_vec().into()));
        let outer_loops = std::mem::take(&mut self.loops);
        self.variables.scopes.push(hidden);
        let ended = self.command(body).await;
        let hidden = self.variables.scopes.pop().unwrap_or_default();
        self.variables.restore(hidden);
        self.argument_bytes -= bytes;
        (self.arguments, self.loops) = (outer_arguments, outer_loops);
        match ended {
            Err(Stop::Return(status)) => Ok(status),
            ended => ended,
        }
    }
}
