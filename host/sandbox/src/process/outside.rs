//! Programs with the user's own rights: one script that the user has read, or on a machine with
//! no jail, a program that they named.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::AsFd;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use mortise_core::Wanted;
use mortise_jail::Launch;
use mortise_policy::{Capability, Name, Refusal};
use wasmtime::component::Resource;

use super::{Channel, Child, Running, TOO_MANY, channel, native};
use crate::bindings::outside;
use crate::gate::{Gate, NotAllowed};
use crate::guest::Guest;

/// Linux takes no longer argument.
const MAX_SCRIPT_BYTES: usize = (128 << 10) - 1;

const WARNING: &str = "it will have all of your own rights, keys and variables, and so will whatever \
                       it runs from the workspace, such as a hook or a Makefile";

impl outside::Host for Guest {
    async fn run(
        &mut self,
        script: String,
        output: Resource<Channel>,
    ) -> Result<Resource<Child>, String> {
        let run = async {
            let child = run(&self.gate, script, &*self.share(&output)?).await?;
            anyhow::Ok(self.table.push(Child(Running::Native(child)))?)
        };
        run.await.map_err(|error| format!("{error:#}"))
    }
}

async fn run(gate: &Arc<Gate>, script: String, output: &File) -> Result<native::Child> {
    if script.len() > MAX_SCRIPT_BYTES {
        bail!("a script for outside the jail has less than 128 KiB, since the user must read it");
    }
    let path = gate.run.variables.get("PATH").map_or("/usr/bin:/bin", String::as_str);
    // A tool's own `bash` must not get the yes that the user gives to the script.
    let candidates = path
        .split(':')
        .filter_map(|directory| mortise_jail::which_unjailed("bash".as_ref(), directory.as_ref()));
    let bash = { candidates }
        .find(|it| !native::is_writable(gate, it))
        .context("bash is not installed")?;
    approve(gate, &script).await?;

    let place = gate.usage.start_command().context(TOO_MANY)?;
    gate.keep_for_program("bash".into(), false).await.map_err(|denial| anyhow!("{denial}"))?;
    let variables = gate.run.variables.iter().map(|(name, value)| (&**name, &**value));
    let input = File::open("/dev/null")?;
    let launch = Launch {
        program: bash,
        arguments: ["bash", "-c", &script].map(OsString::from).into(),
        environment: (variables.chain(mortise_jail::NO_TERMINAL))
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
        directory: gate.run.workspace.clone(),
        stdio: [input.as_fd(), output.as_fd(), output.as_fd()],
        service: None,
    };
    let program = spawn(gate, launch).map_err(|error| anyhow!(channel::describe(error)))?;
    gate.record(|receipt| &mut receipt.programs, "bash, outside the jail");
    Ok(native::Child::new(program, place, gate))
}

/// No rule can allow this, and a denial of all programs keeps it from being asked.
async fn approve(gate: &Gate, script: &str) -> Result<()> {
    let wanted = Capability::Unjailed(Name::Any);
    for needed in [&Capability::Exec(Name::Any), &wanted] {
        let decision = gate.policy().decide(needed);
        if let Err(refusal) = decision
            && !refusal.is_open()
        {
            bail!("{}", gate.refuse(needed, &refusal));
        }
    }
    let question = Wanted {
        capability: "running this outside the jail".into(),
        warning: Some(WARNING.into()),
    };
    let reason = match gate.ask_once(question, Some(script.to_owned())).await {
        Ok(()) => return Ok(()),
        Err(NotAllowed::Declined(declined)) => declined.describe(),
        Err(NotAllowed::NotAsked) => {
            "the user must agree each time, and cannot be asked now. Give them the command to run"
                .into()
        }
    };
    bail!("{}", gate.forbid(&wanted, &reason))
}

/// Decides whether the program called `name` runs, on a machine that has no jail for this `reason`.
pub(super) async fn permit_without_jail(gate: &Gate, name: String, reason: &str) -> Result<()> {
    let wanted = Capability::Unjailed(Name::Exact(name));
    let occasion = format!("The jail is unavailable: {reason}");
    gate.ask_together(std::slice::from_ref(&wanted), Some(occasion)).await;
    let Err(refusal) = ({ gate.policy().decide(&wanted) }) else { return Ok(()) };
    let mut explained = gate.rights.explain(&wanted, &refusal);
    if refusal == Refusal::NotGranted && !gate.run.permissions.can_ask() {
        explained.denial.reason = format!(
            "the jail is unavailable ({reason}), and outside it a program has all the user's rights"
        );
    }
    bail!("{}", gate.record_denial(explained))
}

pub(super) fn spawn(gate: &Gate, launch: Launch<'_>) -> std::io::Result<mortise_jail::Child> {
    let (child, group) = mortise_jail::spawn_unjailed(launch)?;
    gate.plugin.programs.add_unjailed(group);
    Ok(child)
}
