//! What a server's command line shows that it needs.

use std::path::{Path, PathBuf};

use mortise_permissions::Places;
use mortise_policy::{Capability, TMP};

use crate::McpProgram;

const INTERPRETERS: [&str; 11] =
    ["bash", "bun", "deno", "java", "node", "perl", "php", "python", "ruby", "sh", "tsx"];

const PROJECT_FILES: [&str; 5] =
    ["package.json", "pyproject.toml", "requirements.txt", "deno.json", "Gemfile"];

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

/// To write each directory that is named and to read each file, and to read the project around its
/// script. The home directory and what is above it are never proposed.
pub fn implied_grants(program: &McpProgram, places: &Places) -> Vec<Capability> {
    let script = script(program, places);
    let arguments = program.args.iter().map(|word| match word.split_once('=') {
        Some((flag, value)) if flag.starts_with('-') => value,
        _ => word,
    });
    let named = arguments.chain(program.env.values().map(String::as_str));
    // A bare word, such as a package's name, is a path only by accident.
    let is_path =
        |word: &&str| word.starts_with(['/', '.', '~']) || word.starts_with("${workspace");
    let paths = named.filter(is_path).map(|word| absolute(program, word, places));
    let paths = paths.filter(|path| Some(path) != script.as_ref());
    let grant = |path: PathBuf| match path.is_dir() {
        true => Some(Capability::write(path)),
        false => path.is_file().then(|| Capability::read(path)),
    };

    let is_installed = |script: &&PathBuf| script.iter().any(|name| name == "node_modules");
    let project = script.as_ref().filter(|it| !is_installed(it)).and_then(|script| {
        script.ancestors().find(|above| PROJECT_FILES.iter().any(|file| above.join(file).is_file()))
    });
    let directory = program.cwd.as_ref().map(|_| absolute(program, "", places));
    let read = project.map(Path::to_owned).into_iter().chain(directory).map(Capability::read);

    let mut grants: Vec<Capability> = Vec::new();
    for grant in paths.filter_map(grant).chain(read) {
        let grant = grant.map_path(|path| places.for_grant(path));
        let is_wide =
            grant.path().is_some_and(|it| places.home.starts_with(it) || it == Path::new(TMP));
        if !is_wide && !grants.iter().any(|known| known.covers(&grant)) {
            grants.push(grant);
        }
    }
    grants
}

fn absolute(program: &McpProgram, word: &str, places: &Places) -> PathBuf {
    let plain =
        |text: &str| text.replacen("${workspaceFolder}", &places.workspace.to_string_lossy(), 1);
    let word = plain(word);
    if word.starts_with('~') {
        return places.absolute(word.as_ref());
    }
    places.absolute(plain(program.cwd.as_deref().unwrap_or_default()).as_ref()).join(word)
}
