//! A user who is not root, even where the tests are.

use std::fs;
use std::ops::Deref;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::support::{BINARY, Ran, User};

const NOBODY: &str = "65534";

/// Root's files may be out of another user's reach, so they are mounted where that user can get
/// at them, in a namespace of the command's own. The user has a second group.
const BECOME: &str = r#"
    chown -R --from=0 "$0:$0" "$1"; shift
    while [ "$1" != -- ]; do mount --bind "$1" "$2" || exit; shift 2; done
    exec setpriv --reuid "$0" --regid "$0" --groups "$0,$(($0 - 1))" "$@"
"#;

pub struct Person {
    user: User,
    steps_down: bool,
    binary: PathBuf,
    /// Each of the machine's paths, and where this person has it.
    borrowed: Vec<(PathBuf, PathBuf)>,
    variables: Vec<(String, String)>,
}

impl Deref for Person {
    type Target = User;

    fn deref(&self) -> &User {
        &self.user
    }
}

impl Person {
    pub fn new() -> Self {
        let mut person = Self::as_the_tests_run();
        if rustix::process::geteuid().is_root() {
            person.steps_down = true;
            person.binary = person.outside.with_file_name("mortise");
            person.borrow(BINARY, person.binary.clone());
            let cache = person.mortise_home.join("cache");
            fs::remove_file(&cache).unwrap();
            fs::create_dir(&cache).unwrap();
            person.borrow(compiled_for_nobody(), cache.join("compiled"));
        }
        person
    }

    /// Root, in CI.
    pub fn as_the_tests_run() -> Self {
        let (user, binary) = (User::with_empty_cache(), BINARY.into());
        // Of the shared cache, only what is compiled: the toolchains' caches are this person's.
        let cache = user.mortise_home.join("cache");
        fs::create_dir(user.outside.with_file_name("cache")).unwrap();
        symlink(user.outside.with_file_name("cache"), &cache).unwrap();
        symlink(compiled(), cache.join("compiled")).unwrap();
        let variables = vec![("PATH".into(), "/usr/local/bin:/usr/bin:/bin".into())];
        Self { user, steps_down: false, binary, borrowed: Vec::new(), variables }
    }

    /// Makes one of the machine's files or directories appear at `at`.
    pub fn borrow(&mut self, source: impl AsRef<Path>, at: PathBuf) {
        let source = source.as_ref();
        fs::create_dir_all(at.parent().unwrap()).unwrap();
        match (self.steps_down, source.is_dir()) {
            (false, _) => symlink(source, &at).unwrap(),
            (true, true) => fs::create_dir(&at).unwrap(),
            (true, false) => fs::write(&at, "").unwrap(),
        }
        self.borrowed.push((source.to_owned(), at));
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<Path>) {
        self.variables.push((name.into(), value.as_ref().to_str().unwrap().into()));
    }

    pub fn put_on_path(&mut self, directory: impl AsRef<Path>) {
        let (_, path) = &mut self.variables[0];
        *path = format!("{}:{path}", directory.as_ref().display());
    }

    /// Makes a directory in the workspace the workspace.
    pub fn enter(&mut self, directory: impl AsRef<Path>) {
        self.user.workspace = self.path(directory).canonicalize().unwrap();
    }

    pub fn mortise(&self) -> Command {
        self.start_program(&self.binary)
    }

    /// The binary, for a user who may have only so many inotify watches.
    pub fn mortise_with_watches(&self, quota: usize) -> Command {
        let script = format!("echo {quota} >/proc/sys/user/max_inotify_watches && exec \"$@\"");
        let mut command = self.start_program("unshare".as_ref());
        command.args(["-r", "sh", "-c", &script, "-"]).arg(&self.binary);
        command
    }

    /// Gives the workspace, and all that is made in it, to the last of this person's groups that is
    /// not their first. Somebody who has only one keeps that.
    pub fn share_workspace_with_a_second_group(&self) {
        self.sh("chgrp $(id -G | tr ' ' '\\n' | tail -n 1) .; chmod g+s .");
    }

    pub fn binary(&self) -> &Path {
        &self.binary
    }

    /// What a script prints when this person runs it themselves, with no jail.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Ran::of(self.start_program("sh".as_ref()).args(["-ec", script])).succeeded()
    }

    /// Makes the workspace a repository, with all that is in it committed.
    pub fn commit_all(&self) {
        self.sh("git config --global user.name 'A \"Good\" Person'
            git config --global user.email person@localhost
            git init -qb main && git add -A && git commit -qm first");
    }

    pub fn start_program(&self, program: &Path) -> Command {
        let mut command = self.program("/usr/bin/env");
        if self.steps_down {
            command.args(["unshare", "--mount", "sh", "-c", BECOME, NOBODY]);
            command.arg(self.home.parent().unwrap());
            command.args(self.borrowed.iter().flat_map(|(source, at)| [source, at])).arg("--");
        }
        command.arg(program).envs(self.variables.iter().cloned());
        command
    }
}

fn compiled() -> &'static Path {
    static COMPILED: OnceLock<PathBuf> = OnceLock::new();
    COMPILED.get_or_init(|| User::new().mortise_home.join("cache/compiled").canonicalize().unwrap())
}

fn compiled_for_nobody() -> &'static Path {
    static COPY: OnceLock<PathBuf> = OnceLock::new();
    COPY.get_or_init(|| {
        let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled-for-nobody");
        // Files that another test is still writing can go away in the meantime.
        let script = r#"mkdir -p "$2"; flock "$2" cp -au "$1/." "$2"; chown -R "$0:$0" "$2""#;
        Ran::of(Command::new("sh").args(["-c", script, NOBODY]).arg(compiled()).arg(&copy));
        copy
    })
}
