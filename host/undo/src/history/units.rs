//! Files that make sense only together: a repository, or a SQLite database with its journals. Taking
//! back some of them, once somebody else has built on the others, would damage the whole.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use mortise_git::is_git_name;

use super::plan::{Plan, Reason};
use crate::scan::{self, Descent, Found};
use crate::state::{Change, State};

/// A commit, a fetch, a stash or a switch of branch writes to one of these.
const GIT_PARTS: [&str; 6] = ["HEAD", "logs", "objects", "packed-refs", "refs", "reftable"];

/// What SQLite applies to the file of the same name without the ending.
const JOURNALS: [&str; 2] = ["-wal", "-journal"];
/// The index of a write-ahead log, which readers write too.
const LOG_INDEX: &str = "-shm";

impl Plan {
    /// `is_others` says whether a file with this time of writing is somebody else's work.
    pub(super) fn keep_units_whole(&mut self, is_others: &dyn Fn(&Path, i64) -> bool) {
        let paths = || self.changes.iter().map(|change| &*change.path);
        let repositories: BTreeSet<_> =
            paths().filter_map(repository_of).map(PathBuf::from).collect();
        let databases: BTreeSet<_> = paths().filter_map(database_of).collect();
        let is_others = |Found { path, state, .. }: &Found| {
            state.file().is_some_and(|it| {
                it.fingerprint.size > 0 && is_others(path, it.fingerprint.modified)
            })
        };
        repositories.iter().for_each(|git| self.keep_repository_whole(git, &is_others));
        databases.iter().for_each(|database| self.keep_database_whole(database, &is_others));
    }

    /// Objects can always come back. They go only from a repository that nobody else has used.
    fn keep_repository_whole(&mut self, git: &Path, is_others: &dyn Fn(&Found) -> bool) {
        let is_in_way =
            |(path, reason): (&PathBuf, &Reason)| path.starts_with(git) && reason.yields_to_force();
        let mut files = GIT_PARTS
            .iter()
            .flat_map(|part| scan::walk(scan::look(&git.join(part)), &|_, _| Descent::List));
        if !self.left.iter().any(is_in_way) && !files.any(|found| is_others(&found)) {
            return;
        }
        let would_go = self.changes.iter().any(|it| it.path == git && it.after == State::Missing);
        let is_forced = self.force && !would_go;
        let objects = git.join("objects");
        self.changes.retain(|Change { path, before, .. }| match path.starts_with(&objects) {
            true => *before == State::Missing,
            false => is_forced || !path.starts_with(git),
        });
        if !is_forced {
            self.left.retain(|path, _| !path.starts_with(git));
            self.left.insert(git.to_owned(), Reason::ChangedSince);
        }
    }

    fn keep_database_whole(&mut self, database: &Path, is_others: &dyn Fn(&Found) -> bool) {
        let [log, journal, index] =
            [JOURNALS[0], JOURNALS[1], LOG_INDEX].map(|it| with_ending(database, it));
        let members = [database.to_owned(), log, journal, index];
        let used = members[..3].iter().any(|member| is_others(&scan::look(member)));
        let obstacle = members.iter().find_map(|member| self.left.get(member).cloned());
        if let Some(reason) = obstacle.or((used && !self.force).then_some(Reason::ChangedSince)) {
            self.changes.retain(|change| !members.contains(&change.path));
            self.left.entry(database.to_owned()).or_insert(reason);
            return;
        }
        // Somebody else's log would be applied to the old database.
        for path in members.into_iter().skip(1).filter(|_| used) {
            let found = scan::look(&path);
            if let Err(place) = self.changes.binary_search_by(|it| it.path.cmp(&path))
                && is_others(&found)
            {
                self.changes.insert(
                    place,
                    Change { path, before: found.state, after: State::Missing, is_doubtful: false },
                );
            }
        }
    }
}

fn repository_of(path: &Path) -> Option<&Path> {
    path.ancestors().filter(|it| it.file_name().is_some_and(is_git_name)).last()
}

/// The database that `path` is a journal of, or `path` if it has one.
fn database_of(path: &Path) -> Option<PathBuf> {
    let name = path.as_os_str().as_bytes();
    let stem = JOURNALS.iter().chain(&[LOG_INDEX]).find_map(|it| name.strip_suffix(it.as_bytes()));
    let has_journal = || JOURNALS.iter().any(|ending| with_ending(path, ending).is_file());
    stem.map(|stem| OsStr::from_bytes(stem).into())
        .or_else(|| has_journal().then(|| path.to_owned()))
}

fn with_ending(path: &Path, ending: &str) -> PathBuf {
    [path.as_os_str(), ending.as_ref()].join("".as_ref()).into()
}
