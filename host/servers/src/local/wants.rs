//! The files that a call of a local server wants. In its jail a server finds no file that it was
//! not granted, and cannot say why, so this goes by the paths in the call and in its failure.

use std::path::{Path, PathBuf};

use mortise_permissions::Places;
use mortise_policy::{Capability, Protection, Refusal};
use mortise_sandbox::Gate;
use serde_json::{Map, Value};

use super::Implied;
use super::implied::{absolute, is_in_own_home, is_private, is_wide, words_of};
use crate::McpProgram;

/// Of the paths that are looked at, and of those in one question.
const MAX_PATHS: usize = 64;
const MAX_ASKED: usize = 8;
const MAX_PATH_BYTES: usize = 4096;

/// A parameter with one of these in its name takes a path.
const PATH_WORDS: [&str; 11] = [
    "cwd",
    "dest",
    "destination",
    "dir",
    "directory",
    "file",
    "filename",
    "filepath",
    "folder",
    "path",
    "source",
];

/// How programs say that they cannot write, and that they cannot get at a file at all.
const CANNOT_WRITE: [&str; 4] =
    ["read-only file system", "readonly database", "read-only database", "unable to open database"];
const CANNOT_REACH: [&str; 3] = ["no such file", "permission denied", "does not exist"];

pub struct Wants<'a> {
    gate: &'a Gate,
    program: &'a McpProgram,
    places: &'a Places,
    /// The tool does not say that it only reads.
    may_write: bool,
    named: Vec<Named>,
}

/// A path in the call's arguments.
struct Named {
    path: PathBuf,
    /// Both its parameter and its spelling say that it is a path of this machine.
    is_evident: bool,
    /// It is spelt like `README.md`, which may as well be a file in some service.
    is_bare: bool,
}

impl<'a> Wants<'a> {
    pub fn new(
        gate: &'a Gate,
        program: &'a McpProgram,
        arguments: &Map<String, Value>,
        may_write: bool,
    ) -> Self {
        let places = &gate.resources().permissions.rules().places;
        let mut wants = Self { gate, program, places, may_write, named: Vec::new() };
        arguments.iter().for_each(|(name, value)| wants.collect(name, value));
        wants
    }

    /// Whether `text` complains of a file, as some servers do in a result that is no failure.
    pub fn is_complaint(text: &str) -> bool {
        let opening = text[..text.floor_char_boundary(24)].to_lowercase();
        opening.contains("error") && text.len() < 500 && says(text, &CANNOT_WRITE)
    }

    /// What to ask for before the call, which could otherwise give a wrong answer and not fail.
    pub fn before(&self) -> Vec<Capability> {
        let unseen = self.named.iter().filter(|it| it.is_evident && self.is_unseen(&it.path));
        self.askable(unseen.filter_map(|it| self.grant_for(&it.path, self.may_write)).collect())
    }

    /// What the call lacked that failed with `message`, whether or not that can be asked for.
    pub fn after(&self, message: &str) -> Vec<Capability> {
        let writes = says(message, &CANNOT_WRITE);
        let is_about_files = writes || says(message, &CANNOT_REACH);
        let lacking = |wanted: Vec<Option<Capability>>| -> Vec<_> {
            wanted.into_iter().flatten().filter(|it| !self.gate.policy().allows(it)).collect()
        };
        let named = self.named.iter().filter(|it| is_about_files || !it.is_bare);
        // Unless it could not write, what it can see already is not what it lacks.
        let named = named.filter(|it| {
            (it.is_evident || it.path.exists()) && (writes || self.is_unseen(&it.path))
        });
        let named = named.map(|it| self.grant_for(&it.path, self.may_write || writes));
        let blamed =
            message.lines().filter(|it| says(it, &CANNOT_WRITE) || says(it, &CANNOT_REACH));
        let blamed = blamed.flat_map(paths_in).take(MAX_PATHS).map(|it| self.locate(it));
        let blamed =
            blamed.filter(|it| writes || it.exists()).map(|it| self.grant_for(&it, writes));
        let mut wanted = lacking(named.chain(blamed).collect());
        if wanted.is_empty() && is_about_files {
            let is_cause =
                |it: &Capability| writes || it.path().is_some_and(|it| self.is_unseen(it));
            let implied = Implied::of(self.program, self.places).grants;
            wanted = lacking(implied.into_iter().filter(is_cause).map(Some).collect());
        }
        // Git does not always say which of its files it could not write.
        if wanted.is_empty() && writes {
            let git = self.named.iter().map(|it| it.path.join(".git"));
            wanted = lacking(git.map(|it| it.is_dir().then(|| Capability::write(it))).collect());
        }
        widest(wanted)
    }

    /// Those of `wanted` that the user has yet to speak on. A hidden file is never proposed.
    pub fn askable(&self, wanted: Vec<Capability>) -> Vec<Capability> {
        let is_open = |it: &Capability| match self.gate.policy().decide(it) {
            Err(Refusal::Protected(Protection::ReadOnly)) => it.path().is_some_and(is_git),
            decision => decision == Err(Refusal::NotGranted),
        };
        widest(wanted.into_iter().filter(is_open).collect())
    }

    /// For the model, on each path in the call that is not to the server what it is to the user.
    pub fn remarks(&self) -> Vec<String> {
        let remark = |Named { path, is_evident, .. }: &Named| match is_private(path) {
            true => is_evident.then(|| {
                format!(
                    "[This server has a /tmp of its own, so no other tool sees its {}.]",
                    path.display()
                )
            }),
            false => {
                let is_meant = path.exists() || (*is_evident && self.may_write && is_near(path));
                (is_meant && self.is_unseen(path)).then(|| self.remark(path))
            }
        };
        self.named.iter().filter_map(remark).take(MAX_ASKED).collect()
    }

    /// The same for the paths that the server was started with.
    pub fn standing_remarks(&self) -> Vec<String> {
        let Implied { grants, remarks } = Implied::of(self.program, self.places);
        let unseen = grants.iter().filter_map(Capability::path).filter(|it| self.is_unseen(it));
        let remarks = remarks.iter().map(|it| format!("[For the user to know: this server {it}.]"));
        unseen.map(|path| self.remark(path)).chain(remarks).collect()
    }

    fn remark(&self, path: &Path) -> String {
        let wanted = self.grant_for(path, self.may_write);
        let denial = wanted.and_then(|wanted| {
            let refusal = self.gate.policy().decide(&wanted).err()?;
            Some(format!(" {}", self.gate.explain(&wanted, &refusal)))
        });
        format!(
            "[This server cannot see this machine's {}, so what it says of that may be wrong.{}]",
            path.display(),
            denial.unwrap_or_default()
        )
    }

    fn collect(&mut self, name: &str, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.collect(name, item)),
            Value::Object(fields) => fields.iter().for_each(|(name, it)| self.collect(name, it)),
            Value::String(text) if self.named.len() < MAX_PATHS && could_be_path(text) => {
                let text = text.strip_prefix("file://").unwrap_or(text);
                let is_for_paths = words_of(name)
                    .iter()
                    .any(|word| PATH_WORDS.contains(&word.trim_end_matches('s')));
                let is_whole = text.starts_with('/') || text.starts_with("~/") || text == "~";
                let is_bare = !is_whole && !text.starts_with('.');
                // Alone, a slash is the top of anything.
                if (is_for_paths || is_whole) && text != "/" {
                    let path = self.locate(text);
                    if !is_in_own_home(&path) {
                        self.named.push(Named {
                            path,
                            is_evident: is_for_paths && !is_bare,
                            is_bare,
                        });
                    }
                }
            }
            _ => {}
        }
    }

    fn locate(&self, text: &str) -> PathBuf {
        self.places.for_grant(&absolute(self.program, text, self.places))
    }

    fn is_unseen(&self, path: &Path) -> bool {
        !self.gate.policy().allows(&Capability::read(path))
            && !self.gate.resident_sees(nearest(path))
    }

    /// A new file takes its directory, and a change to a repository all of `.git`.
    fn grant_for(&self, path: &Path, writes: bool) -> Option<Capability> {
        let git = path.ancestors().find(|above| writes && is_git(above) && above.exists());
        let place = git.unwrap_or_else(|| nearest(path));
        // What every program sees, such as the system, is not for a server to change.
        let is_common = || {
            !self.gate.policy().allows(&Capability::read(place)) && self.gate.resident_sees(place)
        };
        let is_useful = (writes || place == path) && !is_in_own_home(path);
        (is_useful && !is_wide(place, self.places) && !is_common())
            .then(|| if writes { Capability::write(place) } else { Capability::read(place) })
    }
}

fn says(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

fn could_be_path(text: &str) -> bool {
    (1..MAX_PATH_BYTES).contains(&text.len()) && !text.contains(char::is_control)
}

/// The paths in a line of a complaint: those in quotes, or else the words that start with a slash.
fn paths_in(line: &str) -> Vec<&str> {
    let pieces: Vec<_> = line.split(['\'', '"', '`']).collect();
    let inner = pieces.get(1..pieces.len() - 1).unwrap_or_default().iter().copied();
    let is_path = |it: &&str| it.contains(['/', '.']) && it.trim() == *it && !it.contains(": ");
    let mut paths: Vec<_> = inner.filter(is_path).collect();
    if paths.is_empty() {
        let words = line.split(' ').filter(|word| word.starts_with('/'));
        paths.extend(words.map(|word| word.trim_end_matches([':', ',', '.', ')'])));
    }
    paths.retain(|it| could_be_path(it));
    paths
}

/// The path, or else the first directory above it that exists.
fn nearest(path: &Path) -> &Path {
    path.ancestors().find(|above| above.exists()).unwrap_or(path)
}

/// Whether it lies in a directory of this machine's, unlike `/api/users`.
fn is_near(path: &Path) -> bool {
    nearest(path).parent().is_some()
}

fn is_git(path: &Path) -> bool {
    path.ends_with(".git")
}

/// Without those that another covers. A `.git` is covered only by name.
fn widest(wanted: Vec<Capability>) -> Vec<Capability> {
    let covers = |wide: &Capability, narrow: &Capability| {
        wide == narrow || (wide.covers(narrow) && !narrow.path().is_some_and(is_git))
    };
    let mut kept: Vec<Capability> = Vec::new();
    for one in wanted {
        if !kept.iter().any(|known| covers(known, &one)) {
            kept.retain(|known| !covers(&one, known));
            kept.push(one);
        }
    }
    kept.truncate(MAX_ASKED);
    kept
}
