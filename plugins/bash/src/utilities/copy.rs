//! `cp` and `mv`.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, BufReader, ErrorKind};

use super::context::quoted;
use super::create::symlink;
use super::remove::remove_tree;
use super::{Context, Job, Options, job};
use crate::paths::{Directory, base_name, join, parent, reason};
use crate::{Bytes, runtime};

/// The operands of `cp`, `mv` and `ln`.
pub struct Destinations {
    sources: Vec<Bytes>,
    target: Bytes,
    /// Whether the target must, or must not, be taken for a directory.
    is_directory: Option<bool>,
}

impl Destinations {
    pub fn parse(options: &Options) -> Option<Self> {
        let mut sources = options.operands.clone();
        let target = options.value("t").map(Bytes::from).or_else(|| sources.pop())?;
        let is_directory = match (options.has("t") || sources.len() > 1, options.has("T")) {
            (true, true) => return None,
            (false, false) => None,
            (is_directory, _) => Some(is_directory),
        };
        (!sources.is_empty()).then_some(Self { sources, target, is_directory })
    }

    /// Takes the target for a plain name if `is_name` says so.
    pub fn unless(self, is_name: impl Fn(&[u8]) -> bool) -> Self {
        Self { is_directory: self.is_directory.or(is_name(&self.target).then_some(false)), ..self }
    }

    pub fn pairs(self, context: &mut Context) -> Vec<(Bytes, Bytes)> {
        let found = context.directory.stat(&self.target);
        let is_directory =
            found.as_ref().is_ok_and(Metadata::is_dir) && self.is_directory != Some(false);
        if self.is_directory == Some(true) && !is_directory {
            context.attempt(
                "target",
                &self.target,
                found.and(Err::<(), _>(io::Error::other("Not a directory"))),
            );
            return Vec::new();
        }
        let place = |source: &[u8]| match base_name(source) {
            _ if !is_directory => self.target.clone(),
            b".." | b"/" => join(&self.target, b"."),
            name => join(&self.target, name),
        };
        self.sources.iter().map(|source| (source.clone(), place(source))).collect()
    }
}

#[derive(Clone, Copy)]
struct Manner {
    is_recursive: bool,
    /// Modes and times.
    preserves: bool,
    is_forced: bool,
    keeps_existing: bool,
    is_verbose: bool,
}

pub fn cp(arguments: &[Bytes]) -> Option<Job> {
    let options = Options::parse(
        arguments,
        "r|R|recursive a|archive p f|force n|no-clobber v|verbose t|target-directory= T|no-target-directory",
    )?;
    let destinations = Destinations::parse(&options)?;
    let [is_recursive, is_archive, preserves, is_forced, keeps_existing, is_verbose] =
        ["r", "a", "p", "f", "n", "v"].map(|name| options.has(name));
    let manner = Manner {
        is_recursive: is_recursive || is_archive,
        preserves: preserves || is_archive,
        is_forced,
        keeps_existing,
        is_verbose,
    };
    // Streams and devices are not files to WASI.
    let is_device = |path: &Bytes| path.starts_with(b"/dev/") && path != b"/dev/null";
    if options.operands.iter().any(is_device) || destinations.target == b"/dev/null" {
        return None;
    }
    job(async move |context| {
        each_pair(context, destinations, manner, |context, from, to, source| {
            if source.is_dir() && !manner.is_recursive {
                context.complain(format!("-r not specified; omitting directory {}", quoted(from)));
            } else if source.is_dir() && is_within(&context.directory, to, from) {
                context.complain(format!(
                    "cannot copy a directory, {}, into itself, {}",
                    quoted(from),
                    quoted(to)
                ));
            } else {
                return copy(context, from, to, source, manner);
            }
            false
        });
        Ok(())
    })
}

pub fn mv(arguments: &[Bytes]) -> Option<Job> {
    let options = Options::parse(
        arguments,
        "f|force n|no-clobber v|verbose t|target-directory= T|no-target-directory",
    )?;
    let destinations = Destinations::parse(&options)?;
    let keeps_existing = options.last_of(&["f", "n"]) == Some("n");
    let manner = Manner {
        is_recursive: true,
        preserves: true,
        is_forced: true,
        keeps_existing,
        is_verbose: false,
    };
    job(async move |context| {
        each_pair(context, destinations, manner, |context, from, to, source| {
            let replaces_link = source.is_file()
                && !keeps_existing
                && context.directory.lstat(to).is_ok_and(|found| found.is_symlink());
            if !replaces_link && is_settled(context, from, to, source, manner).is_some() {
                return false;
            }
            let directory = context.directory.clone();
            let renamed =
                directory.locate(from).and_then(|from| fs::rename(from, directory.locate(to)?));
            let moved = match renamed {
                Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                    let cleared = directory.locate(to).and_then(if source.is_dir() {
                        fs::remove_dir
                    } else {
                        fs::remove_file
                    });
                    // The source goes only once all of it has arrived.
                    cleared
                        .or_else(|error| {
                            if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) }
                        })
                        .map(|()| {
                            copy(context, from, to, source, manner)
                                && remove_tree(context, from, source.is_dir(), false)
                        })
                }
                renamed => renamed.map(|()| true),
            };
            let is_moved = context.attempt(&format!("cannot move {} to", quoted(from)), to, moved)
                == Some(true);
            if is_moved && options.has("v") {
                context.line(format!("renamed {} -> {}", quoted(from), quoted(to)));
            }
            is_moved
        });
        Ok(())
    })
}

/// `act` says whether it made the destination.
fn each_pair(
    context: &mut Context,
    destinations: Destinations,
    manner: Manner,
    act: impl Fn(&mut Context, &[u8], &[u8], &Metadata) -> bool,
) {
    let mut made = BTreeMap::<Bytes, Bytes>::new();
    for (from, to) in destinations.pairs(context) {
        if from == b"/dev/null" && !manner.is_recursive && !manner.keeps_existing {
            let emptied = context.directory.locate(&to).and_then(File::create);
            context.attempt("cannot create regular file", &to, emptied);
            continue;
        }
        let found = if manner.is_recursive {
            context.directory.lstat(&from)
        } else {
            context.directory.stat(&from)
        };
        let Some(source) = context.attempt("cannot stat", &from, found) else { continue };
        match made.get(&to) {
            Some(earlier) if *earlier == from || context.directory.is_same_file(earlier, &from) => {
                context.warn(format!(
                    "warning: source file {} specified more than once",
                    quoted(&from)
                ))
            }
            Some(_) if !source.is_dir() && !manner.keeps_existing => {
                context.complain(format!(
                    "will not overwrite just-created {} with {}",
                    quoted(&to),
                    quoted(&from)
                ));
            }
            _ if act(context, &from, &to, &source) => drop(made.insert(to, from)),
            _ => {}
        }
    }
}

fn is_within(directory: &Directory, path: &[u8], tree: &[u8]) -> bool {
    let (above, tree) = (directory.real(parent(path)), directory.real(tree));
    above.is_ok_and(|above| tree.is_ok_and(|tree| join(&above, b"").starts_with(&join(&tree, b""))))
}

/// If what is at `to` leaves nothing to do, whether that is as it should be.
fn is_settled(
    context: &mut Context,
    from: &[u8],
    to: &[u8],
    source: &Metadata,
    manner: Manner,
) -> Option<bool> {
    let existing = context.directory.lstat(to).ok()?;
    let are_two_links = source.is_symlink() && existing.is_symlink() && from != to;
    let is_directory = existing.is_dir();
    let (from_name, to_name) = (quoted(from), quoted(to));
    context.complain(match (source.is_dir(), is_directory) {
        _ if manner.keeps_existing => return Some(true),
        _ if !are_two_links && context.directory.is_same_file(from, to) => {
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
fn copy(context: &mut Context, from: &[u8], to: &[u8], source: &Metadata, manner: Manner) -> bool {
    let keeps_existing = manner.keeps_existing && !source.is_dir();
    if let Some(is_fine) =
        is_settled(context, from, to, source, Manner { keeps_existing, ..manner })
    {
        return is_fine;
    }
    let directory = context.directory.clone();
    let existing = directory.lstat(to).ok();
    if manner.is_verbose && !(source.is_dir() && existing.is_some()) {
        context.line(format!("{} -> {}", quoted(from), quoted(to)));
    }
    let mut is_whole = true;
    let mut act = || {
        if runtime::is_out_of_time() {
            return Err(ErrorKind::TimedOut.into());
        }
        if source.is_symlink() {
            let target = directory.link_target(from)?;
            existing.as_ref().map(|_| fs::remove_file(directory.locate(to)?)).transpose()?;
            return symlink(&directory, &target, to);
        }
        let mode = directory.mode(from)?;
        // What was just made shows the umask.
        let give_mode = || match (manner.preserves, &existing) {
            (true, _) => directory.set_mode(to, mode),
            (false, None) => directory
                .mode(to)
                .and_then(|made| directory.set_mode(to, mode & (made | (made & 0o444) >> 2))),
            (false, Some(_)) => Ok(()),
        };
        if source.is_dir() {
            let entries = context.enter(from)?;
            if existing.is_none() {
                fs::create_dir(directory.locate(to)?)?;
            }
            for (name, _) in entries {
                let (from, to) = (join(from, &name), join(to, &name));
                let found = context.attempt("cannot stat", &from, directory.lstat(&from));
                is_whole &= found.is_some_and(|source| copy(context, &from, &to, &source, manner));
            }
            give_mode()?;
        } else {
            let (reader, path) = (File::open(directory.locate(from)?)?, directory.locate(to)?);
            if existing.is_some() && directory.stat(to).is_err() {
                return Err(io::Error::other("not writing through dangling symlink"));
            }
            // Only for the file's own mode. Removing it must not be a way around the sandbox's refusal.
            let is_replaceable =
                || manner.is_forced && directory.mode(to).is_ok_and(|mode| mode & 0o200 == 0);
            let mut writer = File::create(&path).or_else(|error| match is_replaceable() {
                true => fs::remove_file(&path).and_then(|()| File::create(&path)),
                false => Err(error),
            })?;
            give_mode()?;
            io::copy(&mut BufReader::with_capacity(256 << 10, reader), &mut writer)?;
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
