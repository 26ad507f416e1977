//! `cp` and `mv`: their arguments, and what is left to the native programs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};

use super::context::quoted;
use super::copy::{Manner, copy, is_settled};
use super::destinations::Destinations;
use super::native::{HARD_LINKS, SPECIAL_FILES};
use super::remove::remove_tree;
use super::{Context, Job, Options, job};
use crate::Bytes;
use crate::listing::Kind;
use crate::paths::{Directory, join, parent};
use crate::shell::Flow;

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
        keeps_links: is_archive,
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
        let pairs = destinations.pairs(context);
        let mut survey = Survey { context, manner, linked: BTreeSet::new() };
        if let Some(cannot) = pairs.iter().find_map(|(from, to)| survey.obstacle(from, to)) {
            return context.hand_over(cannot).await;
        }
        each_pair(context, pairs, manner, async |context, from, to, source| {
            if source.is_dir() && !manner.is_recursive {
                context.complain(format!("-r not specified; omitting directory {}", quoted(from)));
                return Ok(false);
            }
            Ok(copy(context, from, to, source, manner))
        })
        .await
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
        keeps_links: true,
        is_forced: true,
        keeps_existing,
        is_verbose: false,
    };
    job(async move |context| {
        let pairs = destinations.pairs(context);
        each_pair(context, pairs, manner, async |context, from, to, source| {
            let replaces_link = source.is_file()
                && !keeps_existing
                && context.directory.lstat(to).is_ok_and(|found| found.is_symlink());
            if !replaces_link && is_settled(context, from, to, source, manner).is_some() {
                return Ok(false);
            }
            let moved = match rename(context, from, to, source) {
                Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                    move_by_copying(context, from, to, source, manner).await?
                }
                renamed => renamed.map(|()| true),
            };
            let is_moved = context.attempt(&format!("cannot move {} to", quoted(from)), to, moved)
                == Some(true);
            if is_moved && options.has("v") {
                context.line(format!("renamed {} -> {}", quoted(from), quoted(to)));
            }
            Ok(is_moved)
        })
        .await
    })
}

fn rename(context: &Context, from: &[u8], to: &[u8], source: &Metadata) -> io::Result<()> {
    let directory = &context.directory;
    if !source.is_dir() {
        return fs::rename(directory.locate(from)?, directory.locate(to)?);
    }
    // The way to either may lead through the directory that is about to move.
    let paths = directory.entry(from).zip(directory.entry(to));
    fs::rename(directory.locate(from)?, directory.locate(to)?)?;
    if let Some((from, to)) = paths {
        context.shell.note_rename(from, to);
    }
    Ok(())
}

/// From one device to another. The source goes only once all of it has arrived.
async fn move_by_copying(
    context: &mut Context,
    from: &[u8],
    to: &[u8],
    source: &Metadata,
    manner: Manner,
) -> Flow<io::Result<bool>> {
    // Nothing is written in place, so what is at `to` is no obstacle.
    let mut survey = Survey { context, manner, linked: BTreeSet::new() };
    if let Some(cannot) = survey.obstacle(from, b"") {
        let words = [b"-fT", &b"--"[..], from, to].map(Bytes::from).into();
        return context.run_native(cannot, words).await.map(Ok);
    }
    let remove = if source.is_dir() { fs::remove_dir } else { fs::remove_file };
    Ok(match context.directory.locate(to).and_then(remove) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => Ok(copy(context, from, to, source, manner)
            && remove_tree(context, from, source.is_dir(), false)),
    })
}

fn look(directory: &Directory, from: &[u8], manner: Manner) -> io::Result<Metadata> {
    if manner.is_recursive { directory.lstat(from) } else { directory.stat(from) }
}

/// A look at what is to be copied, before the built-in copy starts.
struct Survey<'a> {
    context: &'a Context,
    manner: Manner,
    /// The sources so far that have other names.
    linked: BTreeSet<Option<u64>>,
}

impl Survey<'_> {
    /// What the built-in copy cannot do here. `to` is empty where nothing is in the way.
    fn obstacle(&mut self, from: &[u8], to: &[u8]) -> Option<&'static str> {
        let Self { context, manner, .. } = *self;
        if from == b"/dev/null" {
            return context.shell.has_other_names(to).then_some(HARD_LINKS);
        }
        let kind = Kind::of(&look(&context.directory, from, manner).ok()?);
        // Without the native program they are left out, as on a file system that has none.
        if manner.preserves && context.has_native() {
            Some("keep extended attributes")
        } else if kind.is_dir()
            && manner.is_recursive
            && !to.is_empty()
            && is_within(&context.directory, to, from)
            && !context.directory.is_same_file(from, to)
        {
            Some("copy a directory into itself")
        } else {
            self.obstacle_within(from, to, kind)
        }
    }

    fn obstacle_within(&mut self, from: &[u8], to: &[u8], kind: Kind) -> Option<&'static str> {
        let Self { context, manner, .. } = *self;
        let directory = &context.directory;
        if kind.is_dir() && manner.is_recursive {
            let exists = directory.is_directory(to);
            return context.enter(from).ok()?.into_iter().find_map(|(name, kind)| {
                let to = if exists { join(to, &name) } else { Bytes::new() };
                self.obstacle_within(&join(from, &name), &to, kind)
            });
        }
        if kind.is_special() {
            Some(SPECIAL_FILES)
        } else if !kind.is_file() {
            None
        } else if !manner.keeps_existing && context.shell.has_other_names(to) {
            Some(HARD_LINKS)
        } else if manner.keeps_links
            && directory.is_hard_linked(from)
            && !self.linked.insert(directory.identity(from))
        {
            Some("keep hard links")
        } else if manner.preserves && directory.mode(from).is_ok_and(|mode| mode & 0o6000 != 0) {
            Some("give a file the setuid or setgid bit")
        } else {
            None
        }
    }
}

/// `act` says whether it made the destination.
async fn each_pair(
    context: &mut Context,
    pairs: Vec<(Bytes, Bytes)>,
    manner: Manner,
    act: impl AsyncFn(&mut Context, &[u8], &[u8], &Metadata) -> Flow<bool>,
) -> Flow<()> {
    let mut made = BTreeMap::<Bytes, Bytes>::new();
    for (from, to) in pairs {
        if from == b"/dev/null" && !manner.is_recursive && !manner.keeps_existing {
            let emptied = context.directory.locate(&to).and_then(File::create);
            context.attempt("cannot create regular file", &to, emptied);
            continue;
        }
        let found = look(&context.directory, &from, manner);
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
            _ => {
                if act(context, &from, &to, &source).await? {
                    made.insert(to, from);
                }
            }
        }
    }
    Ok(())
}

fn is_within(directory: &Directory, path: &[u8], tree: &[u8]) -> bool {
    let (above, tree) = (directory.real(parent(path)), directory.real(tree));
    above.is_ok_and(|above| tree.is_ok_and(|tree| join(&above, b"").starts_with(&join(&tree, b""))))
}
