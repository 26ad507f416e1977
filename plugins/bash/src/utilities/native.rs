//! Calling on the native program for files that a built-in utility cannot treat as GNU's does.

use mortise_sdk::process::Program;

use super::Context;
use crate::Bytes;
use crate::shell::{Flow, Runnable, Stop, may_run, permit};

/// The host lets no component change such a file in place.
pub const HARD_LINKS: &str = "change a file that has other hard links";
pub const SPECIAL_FILES: &str = "handle a pipe, socket or device";

impl Context {
    /// Whether the native program may run with no question to the user.
    pub fn has_native(&self) -> bool {
        let name = self.name.as_bytes();
        self.shell.which(name).is_some_and(|path| may_run(name, &path))
    }

    /// Has the native program do the whole job, so call it before anything is read or changed.
    /// Where that may not run, the script stops and says what this utility `cannot` do.
    pub async fn hand_over(&mut self, cannot: &str) -> Flow<()> {
        let arguments = std::mem::take(&mut self.arguments);
        self.run_native(cannot, arguments).await.map(drop)
    }

    /// As [`hand_over`](Self::hand_over), for a part of the job. Says whether it succeeded.
    pub async fn run_native(&mut self, cannot: &str, mut words: Vec<Bytes>) -> Flow<bool> {
        self.flush().await?;
        let name = &self.name;
        let found =
            self.shell.which(name.as_bytes()).ok_or_else(|| "It is not on PATH.".to_owned());
        let path = found.and_then(|path| permit(name.as_bytes(), &path).map(|()| path)).map_err(|why| {
            Stop::Refused(format!(
                "The script was stopped here: the built-in {name} cannot {cannot}, so this needs the native {name}. {why}"
            ))
        })?;
        words.insert(0, name.as_bytes().into());
        let status =
            Box::pin(self.shell.start(Runnable::Program(Program::Native(path)), &words)).await?;
        self.status = self.status.max(status);
        Ok(status == 0)
    }

    pub fn any_has_other_names(&self, paths: &[Bytes]) -> bool {
        paths.iter().any(|path| self.shell.has_other_names(path))
    }
}
