//! `mortise:plugin/grants` and `asking`: a tool finds out what it lacks, and asks for it.

use std::path::Path;

use mortise_policy::{Capability, Name, Refusal, Tree};

use crate::bindings::{asking, grants};
use crate::gate::{Explained, Standing};
use crate::guest::Guest;
use crate::process::lacks_variable;

/// As many as a tool can declare. More could not be read in a question.
const MAX_REQUESTED: usize = 64;

impl grants::Host for Guest {
    async fn request(&mut self, capability: String) -> Result<(), String> {
        let wanted = self.resolve_to_ask(&capability)?;
        self.gate.require(&wanted).await.map(drop).map_err(|denial| denial.to_string())
    }

    fn check(&mut self, capability: String) -> Result<(), String> {
        let wanted = self.resolve(&capability)?;
        self.refusal_of(&wanted).map_or(Ok(()), |it| Err(it.denial.to_string()))
    }
}

impl asking::Host for Guest {
    fn is_attended(&mut self) -> bool {
        self.gate.run.permissions.can_ask()
    }

    async fn request_all(&mut self, texts: Vec<String>) -> Result<Vec<asking::Denial>, String> {
        if texts.len() > MAX_REQUESTED {
            return Err(format!("ask for at most {MAX_REQUESTED} things at once"));
        }
        let wanted = texts.iter().map(|text| self.resolve_to_ask(text));
        let wanted = wanted.collect::<Result<Vec<_>, _>>()?;
        self.gate.ask_for(&wanted).await;
        let refused = wanted.iter().filter_map(|one| self.refusal_of(one));
        Ok(refused.inspect(|it| _ = self.gate.record_denial(it.clone())).map(Into::into).collect())
    }

    async fn suggest(&mut self, capability: String) {
        if !self.gate.run.permissions.can_ask() {
            return;
        }
        let Ok(wanted) = self.resolve_to_ask(&capability) else { return };
        let could_be_made = |path: &Path| {
            matches!(wanted, Capability::Write(_))
                && path.parent().is_some_and(|above| above.parent().is_some() && above.is_dir())
        };
        let is_askable =
            self.refusal_of(&wanted).is_some_and(|it| it.standing == Standing::Askable);
        if is_askable && wanted.path().is_some_and(|path| path.exists() || could_be_made(path)) {
            self.gate.ask_for(&[wanted]).await;
        }
    }

    fn explain(&mut self, capability: String) -> Option<asking::Denial> {
        let wanted = self.resolve(&capability).ok()?;
        self.refusal_of(&wanted).map(Into::into)
    }

    fn take_denials(&mut self) -> Vec<asking::Denial> {
        self.gate.take_denials().into_iter().map(Into::into).collect()
    }

    fn real_path(&mut self, path: String) -> Option<String> {
        let place = self.files.locate(&path).ok()?;
        let is_there =
            self.gate.policy().allows(&Capability::read(&place.host)) && place.host.exists();
        place.guest.into_os_string().into_string().ok().filter(|_| is_there)
    }

    fn is_withheld(&mut self, capability: String) -> bool {
        let Ok(wanted) = capability.parse::<Capability>() else { return false };
        let decision = self.gate.policy().decide(&wanted);
        if decision == Err(Refusal::Undeclared)
            || !self.gate.policy().allows(&Capability::Exec(Name::Any))
        {
            return false;
        }
        match wanted {
            Capability::Env(Name::Exact(name)) => lacks_variable(&self.gate, &name),
            Capability::Net(host) if host.is_loopback() && !self.gate.run.jail.disabled => {
                !decision.is_ok_and(|permit| !permit.public_only)
                    && host.port.is_some_and(|port| mortise_jail::listening_ports().contains(&port))
            }
            _ => false,
        }
    }
}

impl Guest {
    fn refusal_of(&self, wanted: &Capability) -> Option<Explained> {
        let refusal = self.gate.policy().decide(wanted).err()?;
        Some(self.gate.rights.explain(wanted, &refusal))
    }

    fn resolve(&mut self, capability: &str) -> Result<Capability, String> {
        let mut wanted = capability.parse::<Capability>().map_err(|error| error.to_string())?;
        if let Capability::Read(Tree::At(path))
        | Capability::Write(Tree::At(path))
        | Capability::Empty(Tree::At(path)) = &mut wanted
        {
            let home = &self.gate.run.jail.home;
            let whole = path.strip_prefix("~").map_or(path.clone(), |rest| home.join(rest));
            let spelt = whole.to_string_lossy();
            let place = self
                .files
                .locate(spelt.strip_suffix('/').filter(|it| !it.is_empty()).unwrap_or(&spelt));
            *path = place.map_err(|error| format!("{}: {error}", path.display()))?.host;
        }
        Ok(wanted)
    }

    /// To read what scratch space lacks and the real `/tmp` has is to want the user's file.
    fn resolve_to_ask(&mut self, capability: &str) -> Result<Capability, String> {
        let wanted = self.resolve(capability)?;
        if let Capability::Read(Tree::At(path)) = &wanted
            && self.gate.run.permissions.can_ask()
            && self.gate.plugin.scratch.holds(path)
            && !path.exists()
            && let real = self.gate.plugin.scratch.map().to_guest(path)
            && real.canonicalize().is_ok_and(|found| found == real)
        {
            return Ok(Capability::read(real));
        }
        Ok(wanted)
    }
}

impl From<Explained> for asking::Denial {
    fn from(Explained { denial, standing }: Explained) -> Self {
        let standing = match standing {
            Standing::Askable => asking::Standing::Askable,
            Standing::Emptied => asking::Standing::Emptied,
            Standing::Settled => asking::Standing::Settled,
        };
        Self { message: denial.to_string(), capability: denial.capability, standing }
    }
}
