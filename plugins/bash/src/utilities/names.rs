//! `basename`, `dirname`, `readlink` and `realpath`.

use std::io;

use bstr::ByteSlice;

use super::{Job, Options, job};
use crate::Bytes;
use crate::paths::{Directory, base_name, join, parent, reason, trimmed};

pub fn basename(arguments: &[Bytes]) -> Option<Job> {
    let options = Options::parse(arguments, "+a|multiple s|suffix=")?.with_operands()?;
    let (names, suffix) = match &options.operands[..] {
        names if !options.given.is_empty() => (names, options.value("s").unwrap_or_default()),
        names @ [_] => (names, &[][..]),
        names @ [_, suffix] => (&names[..1], &suffix[..]),
        _ => return None,
    };
    let shorten = |name: &[u8]| {
        name.strip_suffix(suffix).filter(|rest| !rest.is_empty()).unwrap_or(name).to_vec()
    };
    let names: Vec<_> = names.iter().map(|path| shorten(base_name(path))).collect();
    job(async move |context| {
        names.iter().for_each(|name| context.line(name));
        Ok(())
    })
}

pub fn dirname(arguments: &[Bytes]) -> Option<Job> {
    let paths = Options::parse(arguments, "")?.with_operands()?.operands;
    job(async move |context| {
        paths.iter().for_each(|path| context.line(parent(path)));
        Ok(())
    })
}

/// All but the last name must exist.
fn real(directory: &Directory, path: &[u8]) -> io::Result<Bytes> {
    match directory.real(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_empty() => {
            let above = directory.real(parent(path))?;
            match directory.link_target(trimmed(path)) {
                Ok(target) => real(&Directory::at(&above), &target),
                Err(_) => Ok(join(&above, base_name(path))),
            }
        }
        found => found,
    }
}

pub fn realpath(arguments: &[Bytes]) -> Option<Job> {
    let paths = Options::parse(arguments, "")?.with_operands()?.operands;
    job(async move |context| {
        for path in paths {
            match real(&context.directory, &path) {
                Ok(found) => context.line(found),
                Err(error) => context.complain(format!("{}: {}", path.as_bstr(), reason(&error))),
            }
        }
        Ok(())
    })
}

pub fn readlink(arguments: &[Bytes]) -> Option<Job> {
    let options = Options::parse(arguments, "f|canonicalize")?.with_operands()?;
    let resolve = if options.has("f") { real } else { Directory::link_target };
    job(async move |context| {
        for path in options.operands {
            match resolve(&context.directory, &path) {
                Ok(found) => context.line(found),
                Err(_) => context.status = 1,
            }
        }
        Ok(())
    })
}
