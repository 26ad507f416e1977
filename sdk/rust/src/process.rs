//! Starting programs and joining them with pipes. A native program needs `exec:NAME`.
//!
//! [`run`] and [`Filter`] serve most tools. The rest is the contract's own interface, for tools
//! such as a shell.

use anyhow::{Context, Error, Result};

pub use crate::bindings::outside::run as run_outside;
pub use crate::bindings::process::{
    Channel, Child, Command, OpenMode, Program, commands, environment, open, pipe, spawn, wait,
    which,
};
pub use crate::filter::Filter;

const READ_BYTES: u32 = 64 << 10;

/// What a program left behind.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Finished {
    pub status: u8,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Runs a native program from the user's `PATH` to its end, in the workspace, with no input.
pub fn run(program: &str, arguments: &[&str]) -> Result<Finished> {
    #[cfg(not(target_family = "wasm"))]
    let run = crate::testing::run_program;
    #[cfg(target_family = "wasm")]
    let run = run_in_jail;
    run(program, arguments)
}

#[cfg_attr(not(target_family = "wasm"), allow(dead_code))]
fn run_in_jail(program: &str, arguments: &[&str]) -> Result<Finished> {
    let environment = environment();
    let path =
        environment.iter().find(|(name, _)| name == b"PATH").map_or(&[][..], |(_, path)| path);
    let found =
        which(program.as_bytes(), path).with_context(|| format!("{program} is not installed"))?;

    let stdin = open(b"/dev/null", OpenMode::Read).map_err(Error::msg)?;
    let ((out, stdout), (err, stderr)) = (pipe().map_err(Error::msg)?, pipe().map_err(Error::msg)?);
    let command = Command {
        program: Program::Native(found),
        arguments: [program]
            .iter()
            .chain(arguments)
            .map(|argument| argument.as_bytes().into())
            .collect(),
        environment,
        directory: wasip2::cli::environment::initial_cwd().unwrap_or_default().into(),
        stdin: &stdin,
        stdout: &stdout,
        stderr: &stderr,
    };
    let child = spawn(&command).map_err(Error::msg)?;

    // The writing ends stay open here, so the program's exit ends this and not a background child.
    let mut output = [Vec::new(), Vec::new()];
    loop {
        let status = child.status();
        for (channel, collected) in [&out, &err].into_iter().zip(&mut output) {
            while let Some(bytes) = channel.read(READ_BYTES).map_err(Error::msg)? {
                collected.extend(bytes);
            }
        }
        if let Some(status) = status {
            let [stdout, stderr] = output;
            return Ok(Finished { status, stdout, stderr });
        }
        wait(&[&out, &err], &[], &[&child], u32::MAX);
    }
}
