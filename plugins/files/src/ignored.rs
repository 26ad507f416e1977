//! The ignore files that hold at one place in a walk, ranked as ripgrep ranks them.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

pub struct Ignored {
    /// Outermost first. A directory with nothing to say is left out.
    rules: Vec<Rules>,
    /// What paths start with at the walk's root.
    root: String,
    /// The same for the innermost directory whose rules have been read, once the root's have.
    place: Option<String>,
}

/// What one directory says.
struct Rules {
    /// A walked path, from this directory, is `lead` and then all but its first `skip` bytes.
    lead: String,
    skip: usize,
    /// `.ignore`, `.gitignore` and `.git/info/exclude`. Each outranks the next, at any depth.
    files: [Option<Gitignore>; 3],
    /// Git's files above a repository do not reach into it.
    is_repository: bool,
}

impl Ignored {
    /// The rules of the directories above `root`, for a walk whose paths start with `prefix`.
    pub fn above(root: &Path, prefix: &str) -> Self {
        let root = fs::canonicalize(root).unwrap_or_default();
        let mut rules = Vec::new();
        for directory in root.ancestors().skip(1) {
            let lead = format!("{}/", root.strip_prefix(directory).unwrap_or(&root).display());
            let has = |name: &str| directory.join(name).exists();
            rules.extend(Rules::read(directory, lead, prefix.len(), has));
        }
        rules.reverse();
        Self { rules, root: prefix.to_owned(), place: None }
    }

    /// Adds the rules of the directory whose entries start with `prefix`.
    pub fn enter(&mut self, prefix: &str, has: impl Fn(&str) -> bool) {
        self.rules.extend(Rules::read(Path::new(prefix), String::new(), prefix.len(), has));
        prefix.clone_into(self.place.get_or_insert_default());
    }

    /// Drops the rules of the directories beneath `prefix`.
    pub fn go_up_to(&mut self, prefix: &str) {
        let is_beneath = |rules: &mut Rules| rules.lead.is_empty() && rules.skip > prefix.len();
        while self.rules.pop_if(is_beneath).is_some() {}
        self.place.iter_mut().for_each(|place| place.truncate(prefix.len()));
    }

    /// Keeps the rules that also hold at `prefix`, and reads those of the other directories on the way.
    pub fn move_to(&mut self, prefix: &str) {
        let root = self.root.len();
        let slashes = prefix[root..].match_indices('/').map(|(at, _)| root + at + 1);
        let mut way = [root].into_iter().chain(slashes).map(|end| &prefix[..end]).peekable();
        if let Some(place) = &self.place {
            let shared = std::iter::from_fn(|| way.next_if(|step| place.starts_with(step)));
            self.go_up_to(shared.last().unwrap_or(&prefix[..root]));
        }
        for step in way {
            self.enter(step, |name| Path::new(step).join(name).symlink_metadata().is_ok());
        }
    }

    pub fn covers(&self, path: &str, is_directory: bool) -> bool {
        let repository = self.rules.iter().rposition(|rules| rules.is_repository).unwrap_or(0);
        let verdict =
            [0, repository, repository].into_iter().enumerate().find_map(|(rank, top)| {
                self.rules[top..]
                    .iter()
                    .rev()
                    .find_map(|rules| rules.verdict(rank, path, is_directory))
            });
        verdict.unwrap_or(false)
    }
}

impl Rules {
    fn read(
        directory: &Path,
        lead: String,
        skip: usize,
        has: impl Fn(&str) -> bool,
    ) -> Option<Self> {
        let own = |name| has(name).then(|| parse(&directory.join(name)))?;
        let has_git = has(".git");
        let exclude = has_git.then(|| git_directory(directory).join("info/exclude"));
        let files = [own(".ignore"), own(".gitignore"), exclude.and_then(|path| parse(&path))];
        let is_repository = has_git || has(".jj");
        (is_repository || files.iter().any(Option::is_some)).then_some(Self {
            lead,
            skip,
            files,
            is_repository,
        })
    }

    /// Whether the file of this rank ignores the path or keeps it, if it names the path at all.
    fn verdict(&self, rank: usize, path: &str, is_directory: bool) -> Option<bool> {
        let (file, rest) = (self.files[rank].as_ref()?, &path[self.skip..]);
        let path: Cow<str> =
            if self.lead.is_empty() { rest.into() } else { [&self.lead, rest].concat().into() };
        let found = file.matched(&*path, is_directory);
        (!found.is_none()).then(|| found.is_ignore())
    }
}

/// Like git, passes over a line that it cannot read.
fn parse(path: &Path) -> Option<Gitignore> {
    let mut builder = GitignoreBuilder::new(".");
    for line in read(path)?.lines() {
        _ = builder.add_line(None, line);
    }
    builder.build().ok().filter(|rules| !rules.is_empty())
}

/// In a submodule or worktree, `.git` is a file that says where the directory is.
fn git_directory(top: &Path) -> PathBuf {
    let git = top.join(".git");
    let Some(pointer) = read(&git) else { return git };
    let own = top.join(pointer.trim_start_matches("gitdir:").trim());
    own.join(read(&own.join("commondir")).unwrap_or_default().trim())
}

/// Looks first, since opening a file that is out of reach would count as a denial.
fn read(path: &Path) -> Option<String> {
    let bytes = path.is_file().then(|| fs::read(path))?.ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into())
}
