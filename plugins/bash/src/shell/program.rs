//! From a command's name to a built-in utility, a native program or an installed WASI command.

use std::io::ErrorKind;

use bstr::ByteSlice;
use mortise_sdk::process::{self, Program};
use mortise_sdk::{check, request};

use super::redirect::named_descriptor;
use super::{Flow, Shell, Stop};
use crate::paths::{base_name, normalized, parent};
use crate::stream::note_rewrite;
use crate::syntax::{Expansion, Lacks, Part, Word};
use crate::utilities::{self, Job};
use crate::{Bytes, runtime, tool};

/// What the jail shows to native programs, though no grant gives it to components.
const SYSTEM: &str = include_str!("../../../../wit/system-directories.txt");

/// The jail has its own of the first two, and shows Nix's profiles as toolchains.
const BESIDE_SYSTEM: [&str; 3] = ["/dev", "/proc", "/nix"];

pub enum Runnable {
    Utility(Job),
    Program(Program),
    BundledJq,
    /// The `tool` command.
    Tool,
    Missing,
}

pub fn is_system(path: &[u8]) -> bool {
    let directories = SYSTEM.lines().chain(BESIDE_SYSTEM);
    let mut rests = directories.filter_map(|directory| path.strip_prefix(directory.as_bytes()));
    rests.any(|rest| matches!(rest, [] | [b'/', ..]))
}

/// A rule may name a program or give its path. The host has the last word when it starts one.
pub fn may_run(name: &[u8], path: &[u8]) -> bool {
    let is_granted = |program: &[u8]| check(&format!("exec:{}", program.as_bstr())).is_ok();
    is_granted(base_name(name)) || (!path.is_empty() && is_granted(path))
}

/// Like [`may_run`], but asks the user where it can, and says what would allow it.
pub fn permit(name: &[u8], path: &[u8]) -> Result<(), String> {
    if may_run(name, path) {
        return Ok(());
    }
    let program = if name.contains(&b'/') { normalized(path) } else { name.into() };
    request(&format!("exec:{}", program.as_bstr())).map_err(|denial| denial.to_string())
}

impl Shell {
    pub fn which(&self, name: &[u8]) -> Option<Bytes> {
        if name.contains(&b'/') {
            let is_missing = self.holds_right("read", name)
                && self
                    .directory
                    .stat(name)
                    .is_err_and(|error| error.kind() == ErrorKind::NotFound);
            return self.directory.absolute(name).ok().filter(|_| !is_missing);
        }
        let entries = self.variables.text("PATH")?.split_str(":");
        let entries = entries.filter_map(|entry| {
            self.directory.absolute(if entry.is_empty() { b"." } else { entry }).ok()
        });
        process::which(name, &bstr::join(":", entries)).filter(|_| !name.is_empty())
    }

    /// Asking first keeps a mere look off the receipt, where it would show as a denial.
    pub fn holds_right(&self, right: &str, path: &[u8]) -> bool {
        self.directory
            .absolute(path)
            .is_ok_and(|path| check(&format!("{right}:{}", path.as_bstr())).is_ok())
    }

    /// Whether `path` is a file that only its hard links keep a component from changing in place.
    pub fn has_other_names(&self, path: &[u8]) -> bool {
        self.holds_right("write", path) && self.directory.is_hard_linked(path)
    }

    /// Whether `path` may be in the system's directories or a toolchain's, which only the jail shows.
    pub fn is_jail_only(&self, path: &[u8]) -> bool {
        let in_home = self.variables.text("HOME").and_then(|home| path.strip_prefix(home));
        (is_system(path) || path == b"/" || in_home.is_some_and(|rest| rest.starts_with(b"/.")))
            && path != b"/dev/null"
            && named_descriptor(path).is_none()
            && !self.holds_right("read", path)
    }

    /// As much of the word's start as can be told before the script runs.
    pub fn known_start(&self, word: &Word) -> Bytes {
        let known = word.iter().map_while(|part| match part {
            Part::Bare(text) | Part::Quoted(text) => Some(&text[..]),
            Part::Home => self.variables.text("HOME"),
            Part::Expansion { of, .. } => match &**of {
                Expansion::Parameter(parameter) => self.variables.text(&parameter.name),
                _ => None,
            },
        });
        bstr::concat(known)
    }

    pub fn resolve(&self, words: &[Bytes]) -> Flow<Runnable> {
        let (name, arguments) = (&words[0], &words[1..]);
        if name == tool::NAME {
            return Ok(Runnable::Tool);
        }
        if self.uses_bundled_jq(name) {
            return Ok(Runnable::BundledJq);
        }
        let native = self.which(name);
        if utilities::exists(name) {
            if native.is_none()
                && self.variables.text("PATH").is_none_or(|path| !path.contains_str("/bin"))
            {
                return Ok(Runnable::Missing);
            }
            // The user's own build of a utility wins, and so does one that can see more.
            let prefers_native = native.as_ref().is_some_and(|path| {
                let is_users = !matches!(parent(path), b"/usr/bin" | b"/bin");
                (is_users || arguments.iter().any(|word| self.is_jail_only(word)))
                    && may_run(name, path)
            });
            let needs_device =
                arguments.iter().any(|word| word.starts_with(b"/dev/") && self.is_jail_only(word));
            if !prefers_native
                && !needs_device
                && utilities::suits_environment(self, name)
                && let Some(job) = utilities::prepare(name, arguments)
            {
                return Ok(Runnable::Utility(job));
            }
        }
        let stop = |why: &str| {
            Stop::Refused(format!(
                "The script was stopped here: {}",
                utilities::needs_native(name, why)
            ))
        };
        match native {
            Some(path) => permit(name, &path)
                .map(|()| Runnable::Program(Program::Native(path)))
                .map_err(|why| stop(&why)),
            None if utilities::exists(name) => Err(stop("It is not on PATH.")),
            None => {
                let installed =
                    process::commands().into_iter().find(|command| command.as_bytes() == name);
                Ok(installed.map_or(Runnable::Missing, |command| {
                    Runnable::Program(Program::Component(command))
                }))
            }
        }
    }

    pub async fn start(&self, runnable: Runnable, words: &[Bytes]) -> Flow {
        let name = words[0].as_bstr();
        runtime::stop_if_late().await;
        if matches!(runnable, Runnable::Utility(_) | Runnable::Program(_) | Runnable::BundledJq) {
            self.ask_for_operands(words);
        }
        match runnable {
            Runnable::Utility(job) => {
                // `env`, `xargs` and `find` can each start another.
                let mut shell = self.clone();
                shell.descend(2)?;
                utilities::run(job, words, shell).await
            }
            Runnable::Program(program) => {
                self.spawn(program, words).await.inspect(|_| self.note_outside_changes())
            }
            Runnable::Tool => {
                let open = |descriptor| self.stream(descriptor);
                let caller =
                    tool::Caller { open: &open, directory: &self.directory.path, limit: None };
                let status = Box::pin(tool::run(&words[1..], &caller)).await;
                self.note_outside_changes();
                Ok(status)
            }
            Runnable::BundledJq => self.run_bundled_jq(words).await,
            Runnable::Missing if name.contains(&b'/') => {
                self.fail(127, format!("{name}: No such file or directory")).await
            }
            Runnable::Missing => self.fail(127, format!("{name}: command not found")).await,
        }
    }

    /// Something other than this shell may have changed files.
    pub fn note_outside_changes(&self) {
        self.note_program();
        note_rewrite();
    }

    /// The path of real bash, or else why the script cannot have what this shell lacks.
    pub fn real_bash(&self, lacks: &Lacks) -> Result<Bytes, String> {
        let bash = self.which(b"bash").ok_or_else(|| lacks.needs_bash("It is not installed."))?;
        permit(b"bash", &bash).map(|()| bash).map_err(|why| lacks.needs_bash(&why))
    }

    /// Has real bash do one step that changes nothing in the shell.
    pub async fn run_in_bash(&self, lacks: Lacks, script: &str, arguments: &[Bytes]) -> Flow {
        let bash = self
            .real_bash(&lacks)
            .map_err(|why| Stop::Refused(format!("The script was stopped here: {why}")))?;
        let words = [&["bash", "-c", script, "bash"].map(Bytes::from), arguments].concat();
        Box::pin(self.start(Runnable::Program(Program::Native(bash)), &words)).await
    }

    /// Runs what `words` name, functions and builtins aside.
    pub fn execute<'a>(&'a self, words: &'a [Bytes]) -> runtime::Task<'a, Flow> {
        Box::pin(async move { self.start(self.resolve(words)?, words).await })
    }
}
