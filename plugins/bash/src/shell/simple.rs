//! Simple commands: assignments, and calls of functions, builtins and programs.

use std::rc::Rc;

use super::variables::Hidden;
use super::{Flow, Shell, Stop};
use crate::syntax::{Assignment, Command, Redirect, Simple};
use crate::{Bytes, builtins};

impl Shell {
    pub(super) async fn simple(&mut self, simple: &Simple, redirects: &[Redirect]) -> Flow {
        self.substituted = None;
        let words = self.fields(&simple.words).await?;
        let Some(name) = words.first() else {
            for assignment in &simple.assignments {
                let expanded = self.expand_assignment(assignment).await?;
                self.assign(expanded)?;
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
            let run = async move |shell: &mut Self| {
                child.descriptors.clone_from(&shell.descriptors);
                child.start(program, &words).await
            };
            return Ok(self.redirected(redirects, run).await?.unwrap_or(1));
        }

        let run = async |shell: &mut Self| {
            let mut hidden = Hidden::new();
            let ended = match (
                shell.assign_for_command(&simple.assignments, &mut hidden).await,
                function,
            ) {
                (Err(stop), _) => Err(stop),
                (Ok(()), Some(body)) => shell.call(&body, &words[1..]).await,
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
            hidden.push(self.variables.save(&assignment.name));
            self.assign(expanded)?;
            self.variables.entry(&assignment.name).is_exported = true;
        }
        Ok(())
    }

    async fn call(&mut self, body: &Command, arguments: &[Bytes]) -> Flow {
        let outer_arguments = std::mem::replace(&mut self.arguments, Rc::from(arguments));
        let outer_loops = std::mem::take(&mut self.loops);
        self.variables.scopes.push(Hidden::new());
        let ended = self.command(body).await;
        let hidden = self.variables.scopes.pop().unwrap_or_default();
        self.variables.restore(hidden);
        (self.arguments, self.loops) = (outer_arguments, outer_loops);
        match ended {
            Err(Stop::Return(status)) => Ok(status),
            ended => ended,
        }
    }
}
