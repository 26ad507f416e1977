//! Brings back a repository that was set aside.

use std::io;
use std::path::{Path, PathBuf};

/// A repository that [`trust`] has opened to git.
pub struct Trusted {
    pub work_tree: PathBuf,
    pub was_set_aside: bool,
    /// The files and settings that can make git run something.
    pub hazards: Vec<String>,
}

/// Brings back the repository that holds `place`, if a jail has set it aside, and keeps the jails
/// that are running from doing so again.
#[cfg(target_os = "linux")]
pub fn trust(place: &Path, records: &Path) -> io::Result<Trusted> {
    use std::fs::{self, File};

    use mortise_disk::{Unlocked, is_directory, look};

    use crate::Repository;
    use crate::doubtful::{
        Hazard, aside, git_directories, outermost_work_tree, plain_target, record_of,
    };

    let place = place.canonicalize()?;
    // One that is set aside may have no `.git` that git would take.
    let repository = (place.ancestors().map(|root| Repository { root }))
        .find(|it| look(&it.dot_git()).is_ok() || aside::is_kept(&it.dot_git()))
        .ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "it is in no git repository"))?;
    let git = repository.dot_git();
    let work_tree = repository.root.to_owned();
    let mut trusted = Trusted { work_tree, was_set_aside: false, hazards: Vec::new() };
    let mut accepted = Vec::new();
    let mut unlocked = Unlocked::default();

    let mut directory = Some(git.clone());
    if !is_directory(&git) {
        trusted.was_set_aside |= aside::restore_pointer(&git, &mut unlocked)?;
        accepted.push((git.clone(), vec![Hazard::whole(git.clone())]));
        directory = repository.claimed_directory().canonicalize().ok();
    }
    // A linked worktree is refused along with the repository that holds it.
    let common = directory.as_deref().and_then(|own| plain_target(&own.join("commondir"), ""));
    let common = common.filter(|common| directory.iter().any(|own| own.starts_with(common)));
    if let Some(top) = common.or(directory) {
        for inner in git_directories(&top, &mut unlocked) {
            trusted.was_set_aside |= aside::restore(&inner.path, &mut unlocked)?;
            let hazards = inner.hazards(outermost_work_tree(&top));
            trusted.hazards.extend(hazards.iter().map(|it| it.describe(&trusted.work_tree)));
            accepted.push((inner.path, hazards));
        }
    }

    // A program that is still running has its repositories judged again when it ends.
    fs::create_dir_all(records)?;
    for (path, hazards) in accepted.iter().filter(|(_, hazards)| !hazards.is_empty()) {
        File::create(record_of(path, hazards, records))?;
    }
    Ok(trusted)
}

#[cfg(not(target_os = "linux"))]
pub fn trust(_: &Path, _: &Path) -> io::Result<Trusted> {
    Err(io::Error::other("only the jail sets repositories aside, and it needs Linux"))
}
