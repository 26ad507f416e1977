//! What a server's command line shows that it needs.

use std::path::{Path, PathBuf};

use mortise_permissions::Places;
use mortise_policy::{Capability, TMP, entry_of_tmp};
use mortise_sandbox::Resident;

use crate::McpProgram;
use crate::fill::is_plain;

const INTERPRETERS: [&str; 11] =
    ["bash", "bun", "deno", "java", "node", "perl", "php", "python", "ruby", "sh", "tsx"];

const PROJECT_FILES: [&str; 5] =
    ["package.json", "pyproject.toml", "requirements.txt", "deno.json", "Gemfile"];

/// For the workspace, and then for the home directory.
const PLACEHOLDERS: [&str; 4] = ["${workspaceFolder}", "${userHome}", "${HOME}", "${env:HOME}"];

/// The extensions of files that a server keeps data in.
const DATA_FILES: [&str; 7] = ["db", "db3", "duckdb", "jsonl", "ndjson", "sqlite", "sqlite3"];

/// In a flag or variable, these say that its path is for keeping data.
const STORES: [&str; 6] = ["database", "db", "memory", "state", "storage", "store"];
/// And these do if nothing is there yet.
const OUTPUTS: [&str; 4] = ["cache", "data", "log", "output"];

/// The file that an interpreter is to run, which is the server's program as much as that is.
pub(super) fn script(program: &McpProgram, places: &Places) -> Option<PathBuf> {
    let name = Path::new(&program.command).file_name()?.to_str()?;
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let is_file = |word: &&String| absolute(program, word, places).is_file();
    // With these the program is named in another way, and a file after them is its data.
    let mut words = program.args.iter().take_while(|word| !["-m", "-c", "-e"].contains(&&***word));
    let word = words.find(is_file).filter(|_| INTERPRETERS.contains(&name))?;
    Some(absolute(program, word, places))
}

/// The paths in a server's arguments and variables.
#[derive(Default)]
pub struct Implied {
    /// To write each directory, and that of each data file; to read each other file, and the
    /// project around its script. The home directory and what is above it are never among them.
    pub grants: Vec<Capability>,
    /// On the paths that will not mean to the server what they do to the user. Each follows its name.
    pub remarks: Vec<String>,
}

impl Implied {
    pub fn of(program: &McpProgram, places: &Places) -> Self {
        let script = script(program, places);
        let mut implied = Self::default();
        let before = [""].into_iter().chain(program.args.iter().map(String::as_str));
        let arguments =
            before.zip(&program.args).map(|(before, word)| match word.split_once('=') {
                Some((flag, value)) if flag.starts_with('-') => (flag, value),
                _ => (if before.starts_with('-') { before } else { "" }, &**word),
            });
        let variables = program.env.iter().map(|(name, value)| (&**name, &**value));
        for (label, word) in arguments.chain(variables) {
            let word = word.strip_prefix("sqlite:///").unwrap_or(word);
            let path = absolute(program, word, places);
            // A bare word, such as a package's name, is a path only by accident.
            let is_path = word.starts_with(['/', '.', '~'])
                || PLACEHOLDERS.iter().any(|it| word.starts_with(it))
                || (has_extension(&path, &DATA_FILES) && !word.contains([':', '@', ' ']));
            // The rest of an unfilled one is known only when it starts.
            if is_path && Some(&path) != script.as_ref() && is_plain(&path.to_string_lossy()) {
                implied.add_named(label, &places.for_grant(&path), places);
            }
        }

        let is_installed = |script: &&PathBuf| script.iter().any(|name| name == "node_modules");
        let project = script.as_ref().filter(|it| !is_installed(it)).and_then(|script| {
            let is_top =
                |above: &&Path| PROJECT_FILES.iter().any(|file| above.join(file).is_file());
            script.ancestors().find(is_top)
        });
        let directory = program.cwd.as_ref().map(|_| absolute(program, "", places));
        for path in project.into_iter().chain(directory.as_deref()) {
            let path = places.for_grant(path);
            if !is_wide(&path, places) {
                implied.add(Capability::read(path));
            }
        }
        implied
    }

    fn add_named(&mut self, label: &str, path: &Path, places: &Places) {
        let shown = path.display();
        let is_labelled =
            |words: &[&str]| words_of(label).iter().any(|word| words.contains(&word.as_str()));
        let is_data = has_extension(path, &DATA_FILES)
            || (is_labelled(&STORES) && (has_extension(path, &["json"]) || !path.exists()))
            || (is_labelled(&OUTPUTS) && !path.exists());
        let is_directory = path.is_dir() || (!path.exists() && path.extension().is_none());
        // Whatever keeps data in a file also puts a journal, or the next version, beside it.
        let directory = path.parent().filter(|_| !is_directory).unwrap_or(path);
        if is_in_own_home(path) || !(is_data || path.exists() || is_private(path)) {
            return;
        }
        if is_private(path) {
            self.remarks.push(format!("has a /tmp of its own, so its {shown} is not yours"));
        } else if path.is_file() && !is_data {
            self.add(Capability::read(path));
        } else if !is_wide(directory, places) {
            self.add(Capability::write(directory));
        } else if is_directory {
            self.remarks.push(format!(
                "is not granted {shown}, which holds all your files, and sees only what it is granted in there"
            ));
        } else {
            self.remarks.push(format!(
                "cannot keep data in {shown}, which takes all of {}; give that file a directory of its own",
                directory.display()
            ));
            if path.is_file() {
                self.add(Capability::read(path));
            }
        }
    }

    fn add(&mut self, grant: Capability) {
        if !self.grants.iter().any(|known| known.covers(&grant)) {
            self.grants.retain(|known| !grant.covers(known));
            self.grants.push(grant);
        }
    }
}

/// Whether it is too much for Mortise to propose.
pub(super) fn is_wide(path: &Path, places: &Places) -> bool {
    places.home.starts_with(path) || path == Path::new(TMP)
}

/// Whether no grant can make it the user's: it is in `/tmp`, but in none of the entries there.
pub(super) fn is_private(path: &Path) -> bool {
    path.starts_with(TMP) && !entry_of_tmp(path).is_some_and(Path::exists)
}

pub(super) fn is_in_own_home(path: &Path) -> bool {
    path.starts_with(Path::new(TMP).join(Resident::HOME))
}

/// The words of `--db-path`, `DB_PATH` or `dbPath`, in lower case.
pub(super) fn words_of(name: &str) -> Vec<String> {
    let characters: Vec<_> = name.chars().collect();
    let humps = characters.chunk_by(|a, b| !(a.is_lowercase() && b.is_uppercase()));
    let words = humps.flat_map(|hump| hump.split(|c| !c.is_alphanumeric()));
    words.map(|word| word.iter().collect::<String>().to_lowercase()).collect()
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|it| found == *it))
}

pub(super) fn absolute(program: &McpProgram, word: &str, places: &Places) -> PathBuf {
    let plain = |text: &str| {
        let [workspace, homes @ ..] = PLACEHOLDERS;
        let text = text.replacen(workspace, &places.workspace.to_string_lossy(), 1);
        homes.iter().fold(text, |text, home| text.replacen(home, &places.home.to_string_lossy(), 1))
    };
    let word = plain(word);
    if word.starts_with('~') {
        return places.absolute(word.as_ref());
    }
    places.absolute(plain(program.cwd.as_deref().unwrap_or_default()).as_ref()).join(word)
}
