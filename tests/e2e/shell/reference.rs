//! Runs a script in GNU bash and in the tool, each on a fresh copy of one small project.
//!
//! The tool gets the script as a model sends it, with nothing around it, and is judged by the result
//! that the model reads.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::components::repository;
use crate::support::{BINARY, Called, Ran, User};

/// GNU's programs, and not any that the developer has put before them.
const PATH: &str = "/usr/bin:/bin";
/// When the project's files were last changed.
const FIXTURE_TIME: i64 = 1_700_000_000;
/// The tool shows at least this much output whole.
const SHOWN_LINES: usize = 2000;
const SHOWN_BYTES: usize = 50_000;

pub fn data(name: &str) -> PathBuf {
    repository().join("tests/shell").join(name)
}

#[derive(PartialEq)]
struct Entry {
    mode: u32,
    /// Or a link's target.
    contents: Vec<u8>,
    /// For a regular file: its number of names, and whether it has kept the project's time.
    file: Option<(u64, bool)>,
}

type Tree = BTreeMap<PathBuf, Entry>;

fn tree(root: &Path) -> Tree {
    let mut tree = Tree::new();
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        let found = fs::symlink_metadata(&path).unwrap();
        if found.is_dir() {
            pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        }
        let contents = match fs::read_link(&path) {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) if found.is_file() => fs::read(&path).unwrap(),
            Err(_) => Vec::new(),
        };
        let file = found.is_file().then(|| (found.nlink(), found.mtime() == FIXTURE_TIME));
        let entry = Entry { mode: found.mode(), contents, file };
        tree.insert(path.strip_prefix(root).unwrap().into(), entry);
    }
    tree
}

struct Outcome {
    status: Option<i64>,
    stdout: Vec<u8>,
    /// The wording of errors may differ.
    complained: bool,
    tree: Tree,
}

impl Outcome {
    /// Whether the tool's result, which mixes the two streams as text, must be just this output.
    fn is_plain(&self) -> bool {
        let is_control = |c: char| c.is_ascii_control() && c != '\t';
        !self.complained
            && self.stdout.len() < SHOWN_BYTES
            && str::from_utf8(&self.stdout).is_ok_and(|text| {
                text.lines().count() < SHOWN_LINES
                    && !text.lines().any(|it| it.contains(is_control))
            })
    }

    fn as_result(&self) -> String {
        let text = String::from_utf8_lossy(&self.stdout);
        let gap = match text.chars().last() {
            None => "",
            Some('\n') => "\n",
            Some(_) => "\n\n",
        };
        match self.status.unwrap() {
            0 if text.is_empty() => "(no output)".into(),
            0 => text.into(),
            status => format!("{text}{gap}Command exited with code {status}"),
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Same {
        used_bash: bool,
    },
    /// By name, with every file that was there intact.
    Refused,
    Different(String),
}

pub struct Reference {
    user: User,
    original: PathBuf,
    /// The last GNU result, which serves for each set of flags.
    expected: Option<(String, Outcome)>,
}

/// Users differ in their umask. Each script always gets the same one.
fn umask_for(script: &str) -> &'static str {
    ["022", "077", "002"][script.bytes().map(usize::from).sum::<usize>() % 3]
}

impl Reference {
    pub fn new() -> Self {
        let user = User::new();
        let original = user.outside.join("original");
        Ran::of(user.program("python3").arg(data("fixture.py")).arg(&original)).succeeded();
        Self { user, original, expected: None }
    }

    /// `program` on a fresh copy of the project. Modes bind it even if the tests run as root.
    fn afresh(&self, program: &str, umask: &str) -> Command {
        let workspace = &self.user.workspace;
        _ = fs::remove_dir_all(workspace);
        Ran::of(
            self.user.program("cp").current_dir("/").arg("-a").args([&self.original, workspace]),
        )
        .succeeded();
        let mut command = self.user.program("setpriv");
        if fs::metadata(workspace).unwrap().uid() == 0 {
            command.arg("--bounding-set=-dac_override,-dac_read_search");
        }
        command.args(["sh", "-c", r#"umask $0 && exec "$@""#, umask, program]).env("PATH", PATH);
        command
    }

    fn gnu(&self, script: &str) -> Outcome {
        let mut bash = self.afresh("bash", umask_for(script));
        let ran = bash.env("LANG", "C.UTF-8").args(["-c", script]).output().unwrap();
        Outcome {
            status: ran.status.code().map(i64::from),
            stdout: ran.stdout,
            complained: !ran.stderr.is_empty(),
            tree: tree(&self.user.workspace),
        }
    }

    fn call(&self, script: &str, umask: &str, flags: &[&str]) -> Value {
        let mut call = self.afresh(BINARY, umask);
        call.args(["call", "bash", "-", "--json"]).args(flags);
        Called::of(&mut call, &json!({ "command": script, "timeout": 60 })).0
    }

    /// Standard output and error apart, from a second run that sends them to files.
    fn streams(&self, script: &str, flags: &[&str]) -> [Vec<u8>; 2] {
        let outside = &self.user.outside;
        let files = ["stdout", "stderr"].map(|name| self.user.write(outside.join(name), ""));
        let [stdout, stderr] = &files;
        let allowed = format!("write:{}", outside.display());
        self.call(
            &format!("exec >>{stdout:?} 2>>{stderr:?}\n{script}"),
            umask_for(script),
            &[flags, &["--allow", &allowed]].concat(),
        );
        files.map(|path| fs::read(path).unwrap())
    }

    pub fn compare(&mut self, script: &str, flags: &[&str]) -> Verdict {
        let expected = self.expected.take().filter(|(known, _)| known == script);
        let expected = expected.map_or_else(|| self.gnu(script), |(_, outcome)| outcome);
        let verdict = self.judge(script, flags, &expected);
        self.expected = Some((script.into(), expected));
        verdict
    }

    fn judge(&self, script: &str, flags: &[&str], expected: &Outcome) -> Verdict {
        let result = self.call(script, umask_for(script), flags);
        let said = result["content"][0]["text"].as_str().unwrap();
        let status = result["details"]["exitCode"].as_i64();
        let left = tree(&self.user.workspace);
        let is_intact = || {
            tree(&self.original).iter().all(|(path, was)| {
                let states = [Some(was), expected.tree.get(path), left.get(path)];
                let [was, wanted, is] = states.map(|it| it.map(|it| (it.mode, &it.contents)));
                is == was || is == wanted
            })
        };
        let is_refusal = said.contains("Nothing was run") || said.contains("stopped here");
        if status == Some(126) && is_refusal && said.contains("exec:") && is_intact() {
            return Verdict::Refused;
        }

        let (wanted, got, complained) = if expected.is_plain() {
            (expected.as_result().into_bytes(), said.into(), false)
        } else {
            let [stdout, stderr] = self.streams(script, flags);
            (expected.stdout.clone(), stdout, !stderr.is_empty())
        };
        if (status, &got, complained, &left)
            == (expected.status, &wanted, expected.complained, &expected.tree)
        {
            let programs = result["details"]["programs"].as_array().unwrap();
            return Verdict::Same { used_bash: programs.contains(&json!("bash")) };
        }
        let paths = expected.tree.keys().chain(left.keys());
        let changed: Vec<_> =
            paths.filter(|path| expected.tree.get(*path) != left.get(*path)).collect();
        let same = std::iter::zip(&wanted, &got).take_while(|(one, other)| one == other).count();
        let show = |status, complained, text: &[u8]| {
            let text = text[same.saturating_sub(40)..].escape_ascii().to_string();
            format!("{status:?}, complained {complained}: {text:.200}")
        };
        Verdict::Different(format!(
            "GNU  {}\nours {}\numask {}; files {changed:?}; {said:.400}",
            show(expected.status, expected.complained, &wanted),
            show(status, complained, &got),
            umask_for(script),
        ))
    }
}

/// Gathers every failure, so that one run shows them all.
#[derive(Default)]
pub struct Failures(Vec<String>);

impl Failures {
    pub fn add(&mut self, script: &str, verdict: Verdict) {
        self.0.push(match verdict {
            Verdict::Different(how) => format!("{script}\n{how}"),
            verdict => format!("{script}\n{verdict:?}"),
        });
    }

    #[track_caller]
    pub fn assert_none(self) {
        assert!(self.0.is_empty(), "{} failed:\n\n{}", self.0.len(), self.0.join("\n\n"));
    }
}
