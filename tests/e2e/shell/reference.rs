//! Runs a script in GNU bash and in the tool, each on a fresh copy of one small project.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::components::repository;
use crate::support::{Called, Ran, User};

/// GNU's programs, and not any that the developer has put before them.
const PATH: &str = "/usr/bin:/bin";

pub fn data(name: &str) -> PathBuf {
    repository().join("tests/shell").join(name)
}

/// Each file's mode and contents, or a link's target.
type Tree = BTreeMap<PathBuf, (u32, String)>;

#[derive(PartialEq)]
struct Outcome {
    status: Option<i64>,
    stdout: String,
    /// The wording of errors may differ.
    complained: bool,
    tree: Tree,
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

fn text(path: &Path) -> String {
    fs::read(path).unwrap_or_default().escape_ascii().to_string()
}

fn tree(root: &Path) -> Tree {
    let (mut tree, mut pending) = (Tree::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        let found = fs::symlink_metadata(&path).unwrap();
        if found.is_dir() {
            pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        }
        let contents = fs::read_link(&path)
            .map_or_else(|_| text(&path), |target| target.display().to_string());
        tree.insert(
            path.strip_prefix(root).unwrap().into(),
            (found.permissions().mode(), contents),
        );
    }
    tree
}

impl Reference {
    pub fn new() -> Self {
        let user = User::new();
        let original = user.outside.join("original");
        Ran::of(user.program("python3").arg(data("fixture.py")).arg(&original)).succeeded();
        Self { user, original, expected: None }
    }

    fn run(&self, script: &str, shell: impl FnOnce(&str) -> Option<i64>) -> Outcome {
        let (workspace, outside) = (&self.user.workspace, &self.user.outside);
        _ = fs::remove_dir_all(workspace);
        Ran::of(
            self.user.program("cp").current_dir("/").arg("-a").args([&self.original, workspace]),
        )
        .succeeded();
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| outside.join(name));
        _ = (fs::remove_file(&stdout), fs::remove_file(&stderr));
        let status = shell(&format!("exec >>{stdout:?} 2>>{stderr:?}\n{script}"));
        Outcome {
            status,
            stdout: text(&stdout),
            complained: !text(&stderr).is_empty(),
            tree: tree(workspace),
        }
    }

    fn gnu(&self, script: &str) -> Outcome {
        self.run(script, |script| {
            let mut bash = self.user.program("bash");
            bash.env("PATH", PATH).env("LANG", "C.UTF-8").args(["-c", script]);
            Ran::of(&mut bash).code.map(i64::from)
        })
    }

    pub fn compare(&mut self, script: &str, flags: &[&str]) -> Verdict {
        let expected = self.expected.take().filter(|(known, _)| known == script);
        let expected = expected.map_or_else(|| self.gnu(script), |(_, outcome)| outcome);
        let mut result = json!(null);
        let got = self.run(script, |script| {
            let allowed = format!("write:{}", self.user.outside.display());
            let mut call = self.user.command(&["call", "bash", "-", "--json", "--allow", &allowed]);
            result = Called::of(
                call.env("PATH", PATH).args(flags),
                &json!({ "command": script, "timeout": 60 }),
            )
            .0;
            result["details"]["exitCode"].as_i64()
        });
        let said = result["content"][0]["text"].as_str().unwrap();
        let is_intact = || {
            tree(&self.original).iter().all(|(path, was)| {
                [Some(was), expected.tree.get(path)].contains(&got.tree.get(path))
            })
        };
        let verdict = if got == expected {
            Verdict::Same {
                used_bash: result["details"]["programs"]
                    .as_array()
                    .unwrap()
                    .contains(&json!("bash")),
            }
        } else if got.status == Some(126) && said.contains("exec:") && is_intact() {
            Verdict::Refused
        } else {
            let paths = expected.tree.keys().chain(got.tree.keys());
            let changed: Vec<_> =
                paths.filter(|path| expected.tree.get(*path) != got.tree.get(*path)).collect();
            let same = std::iter::zip(expected.stdout.bytes(), got.stdout.bytes())
                .take_while(|(one, other)| one == other)
                .count();
            let show = |it: &Outcome| {
                format!(
                    "{:?}, complained {}: {:.200}",
                    it.status,
                    it.complained,
                    &it.stdout[same.saturating_sub(40)..]
                )
            };
            let errors = text(&self.user.outside.join("stderr"));
            Verdict::Different(format!(
                "GNU  {}\nours {}\nfiles {changed:?}; {errors:.300}; {said:.300}",
                show(&expected),
                show(&got)
            ))
        };
        self.expected = Some((script.into(), expected));
        verdict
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
