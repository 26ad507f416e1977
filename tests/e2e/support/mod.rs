//! What the tests share.

pub mod components;
pub mod mcp;
pub mod model;
pub mod pgbouncer;
pub mod postgres;
pub mod pty;
pub mod server;

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_mortise");

/// A user of their own: `home`, with Mortise's home and a workspace beneath it, and a directory
/// `outside` that no default grant reaches.
pub struct User {
    pub home: PathBuf,
    pub mortise_home: PathBuf,
    pub workspace: PathBuf,
    pub outside: PathBuf,
    /// Passed to every command, after its own arguments.
    pub flags: Vec<String>,
    root: TempDir,
}

impl User {
    /// Shares one warm compile cache with the other tests.
    pub fn new() -> Self {
        static CACHE: OnceLock<PathBuf> = OnceLock::new();
        let with_cache = |cache: &Path| {
            let user = Self::with_empty_cache();
            symlink(cache, user.mortise_home.join("cache")).unwrap();
            user
        };
        with_cache(CACHE.get_or_init(|| {
            let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
            fs::create_dir_all(&cache).unwrap();
            with_cache(&cache).run(&["plugin", "list"]).succeeded();
            cache
        }))
    }

    pub fn with_empty_cache() -> Self {
        let root = tempfile::tempdir().unwrap();
        let directory = |name: &str| {
            fs::create_dir_all(root.path().join(name)).unwrap();
            root.path().join(name).canonicalize().unwrap()
        };
        directory("tmp");
        Self {
            home: directory("home"),
            mortise_home: directory("home/.mortise"),
            workspace: directory("home/work"),
            outside: directory("outside"),
            flags: Vec::new(),
            root,
        }
    }

    pub fn with(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(|flag| flag.to_string()));
        self
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.workspace.join(relative)
    }

    /// Writes a file, and its directories. A relative path starts from the workspace.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn configure(&self, toml: &str) {
        self.write(self.mortise_home.join("config.toml"), toml);
    }

    /// Any program, in the workspace, with this user's environment and nothing else.
    pub fn program(&self, program: &str) -> Command {
        let path = std::env::var_os("PATH").unwrap();
        // To look up a bare name, `Command` would fork this process, which is large by then.
        let found = std::env::split_paths(&path).map(|it| it.join(program)).find(|it| it.is_file());
        let mut command = Command::new(found.unwrap_or(program.into()));
        command.current_dir(&self.workspace).env_clear().stdin(Stdio::null());
        command.env("PATH", path).env("TZ", "UTC");
        command.env("HOME", &self.home).env("MORTISE_HOME", &self.mortise_home);
        command.env("TMPDIR", self.root.path().join("tmp"));
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments).args(&self.flags);
        command
    }

    /// The binary, under limits on memory and time that only a missing guard would reach.
    pub fn capped(&self, data_bytes: u64) -> Command {
        let mut command = self.program("timeout");
        command.args(["--signal=KILL", "120", "prlimit", &format!("--data={data_bytes}"), BINARY]);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    pub fn call(&self, tool: &str, arguments: Value) -> Called {
        self.call_with(tool, arguments, &[])
    }

    pub fn call_with(&self, tool: &str, arguments: Value, flags: &[&str]) -> Called {
        Called::of(self.command(&["call", tool, "-", "--json"]).args(flags), &arguments)
    }

    pub fn sqlite(&self, path: &str, sql: &str) {
        rusqlite::Connection::open(self.path(path)).unwrap().execute_batch(sql).unwrap();
    }

    pub fn git(&self, arguments: &[&str]) {
        Ran::of(
            self.program("git")
                .args(["-c", "user.name=t", "-c", "user.email=t@localhost"])
                .args(arguments),
        )
        .succeeded();
    }
}

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    pub fn fed(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // A command that refuses its input may not read all of it.
        _ = child.stdin.take().unwrap().write_all(input.as_ref());
        child.wait_with_output().unwrap().into()
    }

    /// Returns standard output.
    #[track_caller]
    pub fn succeeded(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }

    /// Returns standard error.
    #[track_caller]
    pub fn failed(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self.stderr
    }
}

impl From<Output> for Ran {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }
}

/// What `mortise call --json` printed.
#[derive(Debug)]
pub struct Called(pub Value);

impl Called {
    /// `command` reads its arguments from standard input.
    #[track_caller]
    pub fn of(command: &mut Command, arguments: &Value) -> Self {
        let ran = Ran::fed(command, arguments.to_string());
        let result: Value =
            serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:#?}"));
        assert_eq!(ran.code, Some(i32::from(result["isError"] == true)), "{ran:#?}");
        Self(result)
    }

    /// The text of a result that must not be an error.
    #[track_caller]
    pub fn ok(&self) -> String {
        assert_eq!(self.0["isError"], false, "{:.2000}", self.text());
        self.text()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// The text of a result that must be an error.
    #[track_caller]
    pub fn error(&self) -> String {
        assert_eq!(self.0["isError"], true, "{:.2000}", self.text());
        self.text()
    }

    fn text(&self) -> String {
        let blocks = self.0["content"].as_array().unwrap().iter();
        blocks.filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
    }
}

pub trait Has {
    /// Asserts that the text contains `part`.
    fn has(&self, part: &str) -> &Self;
    fn lacks(&self, part: &str) -> &Self;
}

impl Has for str {
    #[track_caller]
    fn has(&self, part: &str) -> &Self {
        assert!(self.contains(part), "expected {part:?} in:\n{self:.3000}");
        self
    }

    #[track_caller]
    fn lacks(&self, part: &str) -> &Self {
        assert!(!self.contains(part), "did not expect {part:?} in:\n{self:.3000}");
        self
    }
}

/// The limit is only there so that a broken test ends.
#[track_caller]
pub fn wait_until(mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A fixed seed, and no files of past failures.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
