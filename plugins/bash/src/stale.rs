//! `cat > FILE <<END` is how a model writes a whole file from memory, so it is held to the rule of
//! the `write` tool: it must not erase a change that the model has not seen.

use std::path::PathBuf;

use bstr::ByteSlice;
use mortise_sdk::seen::{self, Sight};

use crate::shell::{Flow, Stop};
use crate::syntax::{Command, Kind, List, Redirect, Target, Word, literal};

/// Runs before the script, whose own changes are no surprise to the model.
pub fn check(lines: &[List]) -> Flow<()> {
    let pipelines = lines.iter().flatten().flatten();
    let expected = pipelines.filter(|pipeline| pipeline.after_success != Some(false));
    let mut directory = PathBuf::new();
    for Command { kind, redirects, .. } in expected.flat_map(|pipeline| &pipeline.stages) {
        let Kind::Simple(simple) = kind else { continue };
        let Some((name, arguments)) = simple.words.split_first() else { continue };
        let has_document = redirects.iter().any(|it| matches!(it.target, Target::Document(_)));
        let file = match (literal(name).as_deref(), arguments) {
            (Some(b"cd"), _) => {
                let Some(next) = arguments.last().and_then(path) else { break };
                directory.push(next);
                continue;
            }
            (Some(b"cat"), []) if has_document => redirects.iter().find_map(output),
            (Some(b"tee"), [file]) if has_document => path(file),
            _ => None,
        };
        if let Some(file) = file.map(|file| directory.join(file))
            && seen::status(&file).is_ok_and(|sight| sight == Sight::Stale)
            && file.is_file()
        {
            return Err(Stop::Refused(format!(
                "Nothing was run: {} has changed since you last saw it, and the script would replace it. Read it again, and keep those changes.",
                file.display()
            )));
        }
    }
    Ok(())
}

fn output(redirect: &Redirect) -> Option<PathBuf> {
    match redirect {
        Redirect { descriptor: 1, target: Target::Write(file) } => path(file),
        _ => None,
    }
}

fn path(word: &Word) -> Option<PathBuf> {
    Some(literal(word)?.to_str().ok()?.into())
}
