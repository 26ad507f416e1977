//! `rm` and `rmdir`.

use std::fs;
use std::io::ErrorKind;

use bstr::ByteSlice;
use mortise_sdk::asking;

use super::context::quoted;
use super::{Context, Job, Options, job};
use crate::paths::{base_name, join, parent, trimmed};
use crate::{Bytes, runtime};

pub fn rm(arguments: &[Bytes]) -> Option<Job> {
    let options = Options::parse(arguments, "r|R|recursive f|force d|dir v|verbose")?;
    let [is_recursive, is_forced, is_verbose] = ["r", "f", "v"].map(|name| options.has(name));
    (is_forced || !options.operands.is_empty()).then_some(())?;
    job(async move |context| {
        for path in &options.operands {
            let found = match context.directory.lstat(path) {
                Err(error)
                    if is_forced
                        && matches!(
                            error.kind(),
                            ErrorKind::NotFound | ErrorKind::NotADirectory
                        ) =>
                {
                    continue;
                }
                found => found,
            };
            let Some(found) = context.attempt("cannot remove", path, found) else { continue };
            if !found.is_dir() {
                remove(context, path, false, is_verbose);
            } else if !is_recursive && !options.has("d") {
                context.complain(format!("cannot remove {}: Is a directory", quoted(path)));
            } else if matches!(base_name(path), b"." | b"..") {
                context.complain(format!(
                    "refusing to remove '.' or '..' directory: skipping {}",
                    quoted(path)
                ));
            } else if context.directory.is_same_file(path, b"/") {
                context.complain("it is dangerous to operate recursively on '/'");
            } else if is_forced && is_recursive && is_link_with_slash(context, path) {
                // `link/` is emptied. It is then no directory to remove, which `-f` passes over.
                empty(context, path, is_verbose);
            } else if is_recursive {
                remove_tree(context, path, true, is_verbose);
            } else {
                remove(context, path, true, is_verbose);
            }
        }
        Ok(())
    })
}

fn is_link_with_slash(context: &Context, path: &[u8]) -> bool {
    path.ends_with(b"/") && context.directory.link_target(trimmed(path)).is_ok()
}

fn remove(context: &mut Context, path: &[u8], is_directory: bool, is_verbose: bool) -> bool {
    let removed = context.directory.locate(path).and_then(if is_directory {
        fs::remove_dir
    } else {
        fs::remove_file
    });
    if is_directory {
        context.shell.note_removal();
    }
    let is_removed = context.attempt("cannot remove", path, removed).is_some();
    if is_removed && is_verbose {
        context.line(format!(
            "removed {}{}",
            if is_directory { "directory " } else { "" },
            quoted(path)
        ));
    }
    is_removed
}

/// Never follows a link. Goes on past what it cannot remove, and says whether all went.
pub fn remove_tree(
    context: &mut Context,
    path: &[u8],
    is_directory: bool,
    is_verbose: bool,
) -> bool {
    if is_directory && base_name(path) == b".git" && !may_remove_repository(context, path) {
        context.complain(format!("cannot remove {}: Permission denied", quoted(path)));
        return false;
    }
    let is_empty = !is_directory || empty(context, path, is_verbose);
    if runtime::is_out_of_time() {
        context.status = context.failure;
        return false;
    }
    is_empty && remove(context, path, is_directory, is_verbose)
}

/// A `.git` goes whole or not at all, and its config and hooks have a protection of their own.
fn may_remove_repository(context: &Context, git: &[u8]) -> bool {
    let parts = [git.to_vec(), join(git, b"config"), join(git, b"hooks")];
    let parts = parts.iter().filter(|part| context.directory.lstat(part).is_ok());
    let parts = parts.filter_map(|part| context.directory.absolute(part).ok());
    let wanted: Vec<_> = parts.map(|part| format!("write:{}", part.as_bstr())).collect();
    asking::request_all(&wanted).is_ok_and(|denials| denials.is_empty())
}

fn empty(context: &mut Context, path: &[u8], is_verbose: bool) -> bool {
    let listed = context.enter(path);
    let Some(entries) = context.attempt("cannot remove", path, listed) else { return false };
    let mut is_empty = true;
    for (name, kind) in entries {
        is_empty &= remove_tree(context, &join(path, &name), kind.is_dir(), is_verbose);
    }
    is_empty
}

pub fn rmdir(arguments: &[Bytes]) -> Option<Job> {
    let options = Options::parse(arguments, "p|parents")?.with_operands()?;
    job(async move |context| {
        context.shell.note_removal();
        for mut path in options.operands.iter().map(Vec::as_slice) {
            loop {
                let removed = context.directory.locate(path).and_then(fs::remove_dir);
                if context.attempt("failed to remove", path, removed).is_none()
                    || !options.has("p")
                    || !trimmed(path).contains(&b'/')
                {
                    break;
                }
                path = parent(path);
            }
        }
        Ok(())
    })
}
