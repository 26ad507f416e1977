//! Where skills are kept, and what tools must be able to read so that the model can use them.

use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use mortise_permissions::Places;
use mortise_policy::Capability;

use crate::Home;

/// In the home directory or a repository, where other agents look too.
pub(crate) const SHARED_DIRECTORIES: [&str; 2] = [".agents/skills", ".claude/skills"];

/// In one directory. They bound start-up, and the number of rules.
const MAX_ENTRIES: usize = 2000;
const MAX_LINKS: usize = 200;

/// The user's own, as opposed to a workspace's.
pub(crate) fn user_directories(home: &Home) -> impl Iterator<Item = PathBuf> {
    [home.skills()].into_iter().chain(SHARED_DIRECTORIES.map(|it| home.user.join(it)))
}

/// The shared directories, and the skills that links in any of the user's lead to. A downloaded
/// skill can hold a link to anywhere, so a link to what is no skill gives nothing.
pub(crate) fn grants(home: &Home, places: &Places) -> Vec<Capability> {
    let entries = user_directories(home).flat_map(entries).flat_map(|entry| {
        let is_directory = entry.file_type().is_ok_and(|kind| kind.is_dir());
        let inside = is_directory.then(|| entries(entry.path()));
        [entry].into_iter().chain(inside.into_iter().flatten())
    });
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    let links = links.map(|link| link.path()).take(MAX_LINKS);
    let linked = links.filter(|link| leads_to_skills(link, places));
    let shared = SHARED_DIRECTORIES.map(|it| places.home.join(it));
    shared.into_iter().chain(linked).map(Capability::read).collect()
}

/// To a `SKILL.md`, to its directory, or to a directory called `skills`.
fn leads_to_skills(link: &Path, places: &Places) -> bool {
    let Ok(real) = link.canonicalize() else { return false };
    let name = real.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    // Nix puts a hash before a file's name.
    let is_skills = if real.is_dir() {
        name == "skills" || ["SKILL.md", "skill.md"].iter().any(|file| real.join(file).is_file())
    } else {
        name.ends_with("skill.md")
    };
    is_skills && !places.home.starts_with(&real)
}

fn entries(directory: PathBuf) -> impl Iterator<Item = DirEntry> {
    fs::read_dir(directory).into_iter().flatten().flatten().take(MAX_ENTRIES)
}
