//! The bundled `jq`, which stands in where the native one is missing or may not run.

use mortise_sdk::check;
use mortise_sdk::process::Program;

use super::{Flow, Runnable, Shell, Stop, may_run};
use crate::Bytes;

const JQ: &str = "jq";
/// How it ends when it lacks something, and when it runs out of memory or stack. The cause is on
/// standard error.
const NEEDS_NATIVE: [u8; 2] = [126, 134];

impl Shell {
    pub fn uses_bundled_jq(&self, name: &[u8]) -> bool {
        name == JQ.as_bytes() && self.which(name).is_none_or(|path| !may_run(name, &path))
    }

    pub(super) async fn run_bundled_jq(&self, words: &[Bytes]) -> Flow {
        let command = Runnable::Program(Program::Component(JQ.into()));
        let status = Box::pin(self.start(command, words)).await?;
        if !NEEDS_NATIVE.contains(&status) {
            return Ok(status);
        }
        let why = match self.which(JQ.as_bytes()).and(check("exec:jq").err()) {
            Some(denial) => denial.to_string(),
            None => "It is not on PATH.".into(),
        };
        Err(Stop::Refused(format!(
            "The script was stopped here: the built-in jq cannot do this, so it needs the native jq. {why}"
        )))
    }
}
