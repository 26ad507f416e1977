//! Tools that serve commands to their programs.

use mortise_sdk::process::{self, Command, OpenMode, Program};
use mortise_sdk::served::{Invocation, Service, StandardStream};
use mortise_sdk::{Error, Result, tool};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The names of each service's commands
    services: Vec<Vec<String>>,
    script: String,
}

/// Runs a script in /tmp. Its commands print their directory and arguments, and exit with 7.
#[tool(needs = ["exec:*", "write:/tmp"])]
fn serve(Args { services, script }: Args) -> Result<String> {
    run(&services, script).map_err(Error::msg)
}

/// Like `serve`, but declares nothing.
#[tool]
fn undeclared_serve(args: Args) -> Result<String> {
    serve(args)
}

fn run(services: &[Vec<String>], script: String) -> Result<String, String> {
    let services = services.iter().map(|names| Service::start(names));
    let service = services.collect::<Result<Vec<_>, _>>()?.remove(0);
    let waiting = service.waiting()?;
    let (printed, output) = process::pipe()?;
    let child = process::spawn(&Command {
        program: Program::Native("/bin/sh".into()),
        arguments: vec!["sh".into(), "-c".into(), script.into()],
        environment: process::environment(),
        directory: "/tmp".into(),
        stdin: &process::open(b"/dev/null", OpenMode::Read)?,
        stdout: &output,
        stderr: &output,
    })?;
    while child.status().is_none() {
        process::wait(&[&waiting], &[], &[&child], 1000);
        let Some(invocation) = service.accept() else { continue };
        let mut words = [vec![invocation.directory()], invocation.arguments()].concat();
        let stream = invocation.open(StandardStream::Output)?;
        words.extend(invocation.open(StandardStream::Output).err().map(Vec::from));
        stream.write(&words.join(&b'|'))?;
        Invocation::exit(invocation, 7);
    }
    Ok(String::from_utf8_lossy(&printed.read(4096)?.unwrap_or_default()).into())
}
