//! What a git command line is about to write.
//!
//! This decides only what to ask for beforehand. The jail decides what the program can do.

#[cfg(test)]
mod tests;
mod verbs;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::settings::look_up;

/// Git stops at an alias that leads back to itself.
const MAX_ALIASES: usize = 10;

/// The options before the verb that take the next word as their value.
const WITH_VALUE: &str =
    "-C -c --attr-source --config-env --git-dir --namespace --super-prefix --work-tree";

/// Something that a command writes. Paths are as the command has them.
#[derive(Debug, PartialEq, Eq)]
pub enum Target {
    /// The git directory: objects, refs and the index.
    Data,
    /// The same, if the command starts at the top of the work tree.
    DataHere,
    /// This one of [`mortise_policy::GIT_CONTROLS`].
    Control(&'static str),
    /// Any file of the work tree.
    WorkTree,
    /// Only this part of the work tree.
    Path(String),
    /// Whatever the `pre-commit` hook writes.
    CommitHook,
    NewWorktree(String),
    /// A linked worktree that goes, by its path or the end of that.
    OldWorktree(String),
    /// The records of the linked worktrees that are gone.
    StaleWorktrees,
}

#[derive(Debug, Default)]
pub struct CommandLine {
    /// Where it works, from where it is started.
    pub directory: PathBuf,
    /// From [`Self::directory`].
    pub git_directory: Option<PathBuf>,
    /// From [`Self::directory`].
    pub work_tree: Option<PathBuf>,
    /// Each as `KEY=VALUE`.
    settings: Vec<String>,
    /// The verb and its arguments.
    words: Vec<String>,
}

impl CommandLine {
    /// `arguments` start with the program's name. `None` for any other program than git.
    pub fn parse(arguments: &[OsString], environment: &[(OsString, OsString)]) -> Option<Self> {
        let (program, arguments) = arguments.split_first()?;
        (Path::new(program).file_name()? == "git").then_some(())?;
        let variable = |name: &str| {
            let found = environment.iter().find(|(known, _)| known == OsStr::new(name));
            found.map(|(_, value)| PathBuf::from(value))
        };
        let mut line = Self {
            git_directory: variable("GIT_DIR"),
            work_tree: variable("GIT_WORK_TREE"),
            ..Self::default()
        };
        line.take(arguments.iter().map(|word| word.to_string_lossy().into_owned()));
        Some(line)
    }

    /// Takes the options before the verb, and keeps the rest.
    fn take(&mut self, mut words: impl Iterator<Item = String>) {
        self.words.clear();
        while let Some(word) = words.next() {
            let (option, value) = match word.split_once('=') {
                _ if !word.starts_with('-') => {
                    return self.words.extend([word].into_iter().chain(words));
                }
                Some((option, value)) => (option, value.to_owned()),
                None if is_among(WITH_VALUE, &word) => (&*word, words.next().unwrap_or_default()),
                None => (&*word, String::new()),
            };
            match option {
                "-C" => self.directory.push(value),
                "-c" => self.settings.push(value),
                "--git-dir" => self.git_directory = Some(value.into()),
                "--work-tree" => self.work_tree = Some(value.into()),
                "-h" | "--help" | "-v" | "--version" => return,
                _ => {}
            }
        }
    }

    /// Replaces an alias by what it stands for. The last of `configs` that has it decides.
    pub fn expand_aliases(&mut self, configs: &[PathBuf]) {
        for _ in 0..MAX_ALIASES {
            let Some((verb, rest)) = self.words.split_first() else { return };
            if verbs::is_known(verb) {
                return;
            }
            let key = format!("alias.{}", verb.to_ascii_lowercase());
            let given = self.settings.iter().rev().filter_map(|setting| setting.split_once('='));
            let mut given = given.filter(|(name, _)| name.eq_ignore_ascii_case(&key));
            let stored = || configs.iter().rev().find_map(|file| look_up(file, &key));
            let alias = given.next().map(|(_, value)| value.into()).or_else(stored);
            // There is no telling what a shell command does.
            let Some(alias) = alias.filter(|alias| !alias.starts_with(b"!")) else { return };
            let mut words = shlex::split(&alias.to_string()).unwrap_or_default();
            words.extend_from_slice(rest);
            self.take(words.into_iter());
        }
    }

    /// Whether it is known to write nothing, whatever the aliases are.
    pub fn only_reads(&self) -> bool {
        self.words.first().is_none_or(|verb| verbs::is_known(verb)) && self.targets().is_empty()
    }

    pub fn targets(&self) -> Vec<Target> {
        let words: Vec<_> = self.words.iter().map(String::as_str).collect();
        words.split_first().map_or(Vec::new(), |(verb, rest)| verbs::targets(verb, rest))
    }
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}
