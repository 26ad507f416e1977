//! Asks the user for what a script needs: all that the model lists, and the paths that it names.

use bstr::ByteSlice;
use mortise_sdk::asking::{self, Standing};
use mortise_sdk::{Error, Result, bail};

use crate::Bytes;
use crate::shell::Shell;

/// These change each path that they are given.
const WRITERS: [&str; 8] = ["chmod", "mkdir", "mv", "rm", "rmdir", "tee", "touch", "truncate"];

/// These open none.
const NAMERS: [&str; 7] = ["basename", "dirname", "echo", "env", "printf", "realpath", "xargs"];

/// A longer list came from a glob or from another command, and would be a flood of questions.
const MAX_WORDS: usize = 32;

/// Gives what the model should know of the answers.
pub fn request(needs: &[String]) -> Result<Vec<String>> {
    if needs.is_empty() {
        return Ok(Vec::new());
    }
    let denials = asking::request_all(needs).map_err(Error::msg)?;
    let is_refused = denials.iter().any(|denial| denial.standing != Standing::Emptied);
    let messages: Vec<_> = denials.into_iter().map(|denial| denial.message).collect();
    // They are told here, and must not be told again.
    asking::take_denials();
    if is_refused {
        bail!("Nothing was run. {}", messages.join("\n"));
    }
    Ok(messages)
}

/// The jail can give a program only what exists.
pub fn make_directories(shell: &Shell, needs: &[String]) {
    let directories =
        needs.iter().filter_map(|need| need.strip_prefix("write:")?.strip_suffix('/'));
    for directory in directories {
        let path = match (directory.strip_prefix("~/"), shell.variables.text("HOME")) {
            (Some(rest), Some(home)) => [home, b"/", rest.as_bytes()].concat(),
            _ => directory.into(),
        };
        // Where this fails, so will the program, with an error of its own.
        _ = shell.directory.locate(&path).and_then(std::fs::create_dir_all);
    }
}

impl Shell {
    /// Asks before a command opens a path that it names outside the workspace.
    pub fn ask_for_operands(&self, words: &[Bytes]) {
        let [name, operands @ ..] = words else { return };
        let is_outside = |word: &[u8]| word.starts_with(b"/") || word.starts_with(b"..");
        let name = name.to_str_lossy();
        if words.len() > MAX_WORDS
            || !operands.iter().any(|word| is_outside(word))
            || NAMERS.contains(&&*name)
            // The host asks for all that this will write, in one question.
            || (name == "git" && operands.iter().any(|word| word == b"worktree"))
            || !asking::is_attended()
        {
            return;
        }
        let edits = name == "sed" && operands.iter().any(|word| word.starts_with(b"-i"));
        for (place, operand) in (1..).zip(operands).filter(|(_, word)| is_outside(word)) {
            let is_target = matches!(&*name, "cp" | "ln") && place == operands.len();
            self.ask_for_path(operand, WRITERS.contains(&&*name) || edits || is_target);
        }
    }

    /// The system's files and toolchains need no grant to be read, since the jail shows them.
    pub fn ask_for_path(&self, path: &[u8], is_written: bool) {
        let Ok(path) = self.directory.absolute(path) else { return };
        if !path.starts_with(b"/dev/") && (is_written || !self.is_jail_only(&path)) {
            let right = if is_written { "write" } else { "read" };
            asking::suggest(&format!("{right}:{}", path.as_bstr()));
        }
    }
}
