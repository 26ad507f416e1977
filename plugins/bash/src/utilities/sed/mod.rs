//! `sed`: its options, and editing in place.

mod editor;
mod script;
mod substitute;

use std::fs;

use bstr::ByteSlice;
use mortise_sdk::process::OpenMode;

use self::editor::Editor;
use super::create::random_name;
use super::{Context, Job, Options, job};
use crate::paths::{join, parent, reason};
use crate::regex::Syntax;
use crate::shell::Flow;
use crate::{Bytes, runtime};

pub fn sed(arguments: &[Bytes]) -> Option<Job> {
    let known =
        "n|quiet|silent e|expression= E|r|regexp-extended i|in-place? s|separate z|null-data";
    let mut options = Options::parse(arguments, known)?;
    let source = match options.has("e") {
        true => bstr::join("\n", options.values("e")),
        false => (!options.operands.is_empty()).then(|| options.operands.remove(0))?,
    };
    let script =
        script::parse(&source, if options.has("E") { Syntax::Extended } else { Syntax::Basic })?;
    let options = options.or_stdin();
    if options.value("i").is_some_and(|suffix| {
        suffix.find_byteset("*/").is_some() || options.operands.contains(&b"-".into())
    }) {
        return None;
    }
    let is_quiet = options.has("n") || source.starts_with(b"#n\n");
    job(async move |context| {
        context.failure = 2;
        let names = &options.operands;
        for names in
            names.chunks(if options.has("i") || options.has("s") { 1 } else { names.len() })
        {
            let mut editor =
                Editor::new(&script, names, is_quiet, if options.has("z") { 0 } else { b'\n' });
            let quit = match options.value("i") {
                Some(suffix) => in_place(context, &mut editor, &names[0], suffix).await?,
                None => editor.run(context).await?,
            };
            if let Some(status) = quit {
                context.status = context.status.max(status);
                break;
            }
        }
        Ok(())
    })
}

/// Writes a new file beside the old, which stays whole until one rename replaces it.
async fn in_place(
    context: &mut Context,
    editor: &mut Editor<'_>,
    name: &[u8],
    suffix: &[u8],
) -> Flow<Option<u8>> {
    let directory = context.directory.clone();
    let give_up = |context: &mut Context, status, what: &str, why: String| {
        context.complain(format!("{what} {}: {why}", name.as_bstr()));
        context.status = status;
        Ok((status == 4).then_some(status))
    };
    if directory.is_directory(name) {
        return give_up(context, 4, "couldn't edit", "not a regular file".into());
    }
    if let Err(error) = context.try_open(name) {
        return give_up(context, 2, "can't read", error);
    }
    let path = join(parent(name), &[b"sed".into(), random_name(10)].concat());
    let stream = match context.shell.open(&path, OpenMode::Write) {
        Ok(stream) => stream,
        Err(error) => return give_up(context, 4, "couldn't open a temporary file beside", error),
    };
    let draft = Draft(directory.locate(&path).unwrap_or_default());
    let moded = directory.mode(name).and_then(|mode| directory.set_mode(&path, mode));
    context.shell.set_stream(1, stream);
    let quit = editor.run(context).await?;
    context.flush().await?;
    runtime::stop_if_late().await;

    let replaced = moded.and_then(|()| {
        if !suffix.is_empty() {
            fs::rename(directory.locate(name)?, directory.locate(&[name, suffix].concat())?)?;
        }
        fs::rename(&draft.0, directory.locate(name)?)
    });
    replaced
        .map_or_else(|error| give_up(context, 4, "cannot replace", reason(&error)), |()| Ok(quit))
}

/// Removed if it is still there, as after an error or a timeout.
struct Draft(std::path::PathBuf);

impl Drop for Draft {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}
