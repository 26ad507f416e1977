//! Copying one file, link or tree.

use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, ErrorKind};

use mortise_sdk::files::{Target, umask};

use super::Context;
use super::context::quoted;
use super::create::symlink;
use crate::paths::{Directory, join, reason};
use crate::runtime;
use crate::stream::note_rewrite;

/// What one write takes. A new file that needs more gets its name only once it is whole.
const BLOCK_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Manner {
    pub is_recursive: bool,
    /// Modes and times.
    pub preserves: bool,
    /// Hard links among the sources.
    pub keeps_links: bool,
    pub is_forced: bool,
    pub keeps_existing: bool,
    pub is_verbose: bool,
}

/// If what is at `to` leaves nothing to do, whether that is as it should be.
pub fn is_settled(
    context: &mut Context,
    from: &[u8],
    to: &[u8],
    source: &Metadata,
    manner: Manner,
) -> Option<bool> {
    let existing = context.directory.lstat(to).ok()?;
    let is_same = match source.is_symlink() && existing.is_symlink() {
        true => context.directory.entry(from) == context.directory.entry(to),
        false => context.directory.is_same_file(from, to),
    };
    let is_directory = existing.is_dir();
    let (from_name, to_name) = (quoted(from), quoted(to));
    context.complain(match (source.is_dir(), is_directory) {
        _ if manner.keeps_existing => return Some(true),
        _ if is_same => {
            format!("{from_name} and {to_name} are the same file")
        }
        (true, false) => {
            format!("cannot overwrite non-directory {to_name} with directory {from_name}")
        }
        (false, true) => format!("cannot overwrite directory {to_name} with non-directory"),
        _ => return None,
    });
    Some(false)
}

/// Says whether all of it was copied.
pub fn copy(
    context: &mut Context,
    from: &[u8],
    to: &[u8],
    source: &Metadata,
    manner: Manner,
) -> bool {
    let keeps_existing = manner.keeps_existing && !source.is_dir();
    if let Some(is_fine) =
        is_settled(context, from, to, source, Manner { keeps_existing, ..manner })
    {
        return is_fine;
    }
    let directory = context.directory.clone();
    let exists = directory.lstat(to).is_ok();
    if manner.is_verbose && !(source.is_dir() && exists) {
        context.line(format!("{} -> {}", quoted(from), quoted(to)));
    }
    let mut is_whole = true;
    let mut act = || {
        if runtime::is_out_of_time() {
            return Err(ErrorKind::TimedOut.into());
        }
        if source.is_symlink() {
            let target = directory.link_target(from)?;
            if exists {
                fs::remove_file(directory.locate(to)?)?;
            }
            return symlink(&directory, &target, to);
        }
        let mode = directory.mode(from)?;
        if source.is_dir() {
            let entries = context.enter(from)?;
            let mut last_mode = manner.preserves.then_some(mode);
            if !exists {
                directory.create_directory(to)?;
                // What was just made shows the umask, and the setgid bit that it inherits.
                let made = directory.mode(to)?;
                let wanted = last_mode.unwrap_or(made & 0o2000 | mode & (made & 0o777 | 0o1000));
                // It is as private as its source before anything is in it.
                if made != wanted | 0o700 {
                    directory.set_mode(to, wanted | 0o700)?;
                }
                last_mode = (wanted & 0o700 != 0o700).then_some(wanted);
            }
            for (name, _) in entries {
                let (from, to) = (join(from, &name), join(to, &name));
                let found = context.attempt("cannot stat", &from, directory.lstat(&from));
                is_whole &= found.is_some_and(|source| copy(context, &from, &to, &source, manner));
            }
            last_mode.map(|mode| directory.set_mode(to, mode)).transpose()?;
        } else {
            let file = File::open(directory.locate(from)?)?;
            let size = usize::try_from(source.len()).unwrap_or(usize::MAX);
            let reader = BufReader::with_capacity(size.clamp(1 << 10, BLOCK_BYTES), file);
            if exists {
                overwrite(&directory, reader, to, mode, manner)?;
            } else if size > BLOCK_BYTES {
                create_whole(&directory, reader, to, mode, manner)?;
            } else {
                io::copy(&mut { reader }, &mut create(&directory, to, mode, manner)?)?;
            }
        }
        if manner.preserves { directory.set_times(to, Some(source)) } else { Ok(()) }
    };
    let copied = act();
    copied
        .map_err(|error| {
            context.complain(format!(
                "cannot copy {} to {}: {}",
                quoted(from),
                quoted(to),
                reason(&error)
            ))
        })
        .is_ok()
        && is_whole
}

/// Gives a file that was just made the mode of a copy. Its own shows the umask, but for `x`.
fn give_mode(directory: &Directory, path: &[u8], mode: u32, manner: Manner) -> io::Result<()> {
    let made = directory.mode(path)?;
    let wanted = if manner.preserves { mode } else { mode & (made | 0o111 & !umask()) };
    if made == wanted { Ok(()) } else { directory.set_mode(path, wanted) }
}

fn create(directory: &Directory, path: &[u8], mode: u32, manner: Manner) -> io::Result<File> {
    let file = File::create_new(directory.locate(path)?)?;
    give_mode(directory, path, mode, manner).map(|()| file)
}

fn create_whole(
    directory: &Directory,
    mut reader: BufReader<File>,
    path: &[u8],
    mode: u32,
    manner: Manner,
) -> io::Result<()> {
    // A draft takes after the file that it replaces, so an empty one keeps a private copy private.
    if 0o044 & !umask() & !mode != 0 {
        create(directory, path, 0o600, manner)?;
    }
    let draft = directory.draft(path, Target::Contents)?;
    while let block @ [_, ..] = reader.fill_buf()? {
        if runtime::is_out_of_time() {
            return Err(ErrorKind::TimedOut.into());
        }
        draft.write(block).map_err(io::Error::other)?;
        reader.consume(BLOCK_BYTES);
    }
    directory.commit(draft, None)?;
    directory.set_mode(path, if manner.preserves { mode } else { mode & 0o777 & !umask() })
}

/// In place, as GNU's does, so that a program that has the file open sees the new contents.
fn overwrite(
    directory: &Directory,
    mut reader: BufReader<File>,
    path: &[u8],
    mode: u32,
    manner: Manner,
) -> io::Result<()> {
    if directory.stat(path).is_err() {
        return Err(io::Error::other("not writing through dangling symlink"));
    }
    let located = directory.locate(path)?;
    note_rewrite();
    let mut writer = match File::create(&located) {
        Ok(file) if manner.preserves => directory.set_mode(path, mode).map(|()| file)?,
        // Only for the file's own mode. Removing it must not be a way around the sandbox's refusal.
        Err(_) if manner.is_forced && directory.mode(path).is_ok_and(|old| old & 0o200 == 0) => {
            fs::remove_file(&located)?;
            create(directory, path, mode, manner)?
        }
        opened => opened?,
    };
    io::copy(&mut reader, &mut writer).map(drop)
}
