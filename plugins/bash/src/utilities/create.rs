//! `mkdir`, `touch`, `ln` and `mktemp`.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};

use bstr::ByteSlice;

use super::context::quoted;
use super::destinations::Destinations;
use super::native::HARD_LINKS;
use super::{Job, Options, job};
use crate::paths::{Directory, join, to_wasi, trimmed};
use crate::{Bytes, runtime};

pub fn mkdir(arguments: &[Bytes]) -> Option<Job> {
    let options = Options::parse(arguments, "p|parents v|verbose")?.with_operands()?;
    let makes_parents = options.has("p");
    job(async move |context| {
        for path in &options.operands {
            let slashes = trimmed(path).find_iter("/").filter(|&end| makes_parents && end > 0);
            // From the last step that exists, since those above it may be hidden.
            let mut steps: Vec<_> = slashes.map(|end| &path[..end]).chain([&path[..]]).collect();
            let existing = steps.iter().rposition(|step| {
                makes_parents && (runtime::is_out_of_time() || context.directory.is_directory(step))
            });
            for step in steps.drain(existing.map_or(0, |last| last + 1)..) {
                runtime::step().await;
                match context.directory.create_directory(step) {
                    Ok(()) if options.has("v") => {
                        context.line(format!("mkdir: created directory {}", quoted(step)))
                    }
                    Err(_) if makes_parents && context.directory.is_directory(step) => {}
                    made => {
                        if context.attempt("cannot create directory", step, made).is_none() {
                            break;
                        }
                    }
                }
            }
        }
        Ok(())
    })
}

pub fn touch(arguments: &[Bytes]) -> Option<Job> {
    let options = Options::parse(arguments, "c|no-create")?.with_operands()?;
    options.operands.iter().all(|path| path != b"-").then_some(())?;
    job(async move |context| {
        if context.any_has_other_names(&options.operands) {
            return context.hand_over(HARD_LINKS).await;
        }
        for path in &options.operands {
            let touched = match context.directory.set_times(path, None) {
                Err(error) if error.kind() == ErrorKind::NotFound && options.has("c") => Ok(()),
                Err(error) if error.kind() == ErrorKind::NotFound => context
                    .directory
                    .locate(path)
                    .and_then(|path| File::options().append(true).create(true).open(path))
                    .map(drop),
                touched => touched,
            };
            context.attempt("cannot touch", path, touched);
        }
        Ok(())
    })
}

pub fn symlink(directory: &Directory, target: &[u8], path: &[u8]) -> io::Result<()> {
    Ok(rustix::fs::symlink(to_wasi(target), directory.locate(path)?)?)
}

/// Only symbolic links.
pub fn ln(arguments: &[Bytes]) -> Option<Job> {
    let options =
        Options::parse(arguments, "s|symbolic f|force n|no-dereference T|no-target-directory")?;
    let destinations = Destinations::parse(&options).filter(|_| options.has("s"))?;
    job(async move |context| {
        let directory = context.directory.clone();
        let is_link = |path: &[u8]| directory.lstat(path).is_ok_and(|found| found.is_symlink());
        let destinations = destinations.unless(|path| options.has("n") && is_link(path));
        for (source, path) in destinations.pairs(context) {
            let link = |path: &[u8]| symlink(&directory, &source, path);
            let mut made = link(&path);
            if options.has("f")
                && made.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
            {
                if !is_link(&path) && directory.is_same_file(&source, &path) {
                    context.complain(format!(
                        "{} and {} are the same file",
                        quoted(&source),
                        quoted(&path)
                    ));
                    continue;
                }
                made = directory.locate(&path).and_then(fs::remove_file).and_then(|()| link(&path));
            }
            context.attempt("failed to create symbolic link", &path, made);
        }
        Ok(())
    })
}

/// `count` letters and digits that nobody can guess.
fn random_name(count: usize) -> Bytes {
    const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    let state = RandomState::new();
    (0..count).map(|index| ALPHABET[state.hash_one(index) as usize % ALPHABET.len()]).collect()
}

pub fn mktemp(arguments: &[Bytes]) -> Option<Job> {
    let options =
        Options::parse(arguments, "d|directory p=").filter(|it| it.operands.len() <= 1)?;
    let template = options.operands.first().map_or(&b"tmp.XXXXXXXXXX"[..], Vec::as_slice).to_vec();
    let end = template.rfind_byte(b'X')? + 1;
    let start = template[..end].rfind_not_byteset("X").map_or(0, |before| before + 1);
    (end - start >= 6
        && !template[end..].contains(&b'/')
        && !(options.has("p") && template.starts_with(b"/")))
    .then_some(())?;
    job(async move |context| {
        let usual =
            context.shell.variables.text("TMPDIR").filter(|it| !it.is_empty()).unwrap_or(b"/tmp");
        let place = match options.value("p") {
            None if !options.operands.is_empty() => b"",
            given => given.filter(|it| !it.is_empty()).unwrap_or(usual),
        };
        let path = join(
            place,
            &[&template[..start], &random_name(end - start), &template[end..]].concat(),
        );
        let directory = context.directory.clone();
        let made = directory.locate(&path).and_then(|real| {
            // A directory keeps the setgid bit that it inherits.
            let kept = match options.has("d") {
                true => fs::create_dir(real).map(|()| 0o2700)?,
                false => File::create_new(real).map(|_| 0o600)?,
            };
            directory.set_mode(&path, directory.mode(&path)? & kept)
        });
        if context.attempt("failed to create", &path, made).is_some() {
            context.line(path);
        }
        Ok(())
    })
}
