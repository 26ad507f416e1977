//! `sed`: its options, and editing in place.

mod editor;
mod script;
mod substitute;

use bstr::ByteSlice;
use mortise_sdk::files::Target;

use self::editor::Editor;
use super::{Context, Job, Options, job};
use crate::paths::reason;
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

/// The old file stays whole, and the new one has no name, until it is complete.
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
    match directory.draft(name, Target::Name) {
        Ok(draft) => context.draft = Some(draft),
        Err(error) => return give_up(context, 4, "couldn't edit", reason(&error)),
    }
    let earlier = std::mem::take(&mut context.status);
    context.failure = 4;
    let quit = editor.run(context).await?;
    context.flush().await?;
    runtime::stop_if_late().await;
    // After an error in reading, the draft lacks the rest of the file.
    let Some(draft) = context.draft.take().filter(|_| context.status == 0) else {
        return Ok(Some(4));
    };
    context.status = earlier;

    let backup = (!suffix.is_empty()).then(|| [name, suffix].concat());
    match directory.commit(draft, backup.as_deref()) {
        Ok(()) => Ok(quit),
        Err(error) => give_up(context, 4, "cannot replace", reason(&error)),
    }
}
