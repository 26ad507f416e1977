//! `chmod`, for the nine permission bits.

use bstr::ByteSlice;

use super::{Context, Job, job};
use crate::Bytes;
use crate::paths::join;

/// One operation, such as `go-w`.
struct Change {
    sign: u8,
    whose: u32,
    bits: u32,
    /// `X`.
    runs_if_runnable: bool,
}

fn changes(mode: &[u8]) -> Option<Vec<Change>> {
    if let Ok(bits @ ..0o1000) = u32::from_str_radix(mode.to_str().ok()?, 8)
        && mode[0].is_ascii_digit()
    {
        return Some(vec![Change { sign: b'=', whose: 0o777, bits, runs_if_runnable: false }]);
    }
    let sum = |letters: &[u8], names: &str, values: [u32; 4]| {
        letters
            .iter()
            .try_fold(0, |sum, &letter| Some(sum | values[names.as_bytes().find_byte(letter)?]))
    };
    let change = |clause: &[u8]| {
        let at = clause.find_byteset("+-=")?;
        let (who, sign, what) = (&clause[..at], clause[at], &clause[at + 1..]);
        // Without `who` the umask decides. WASI does not give it, but it seldom holds more than `w`.
        let whose = if who.is_empty() {
            (sign != b'=' && !what.contains(&b'w')).then_some(0o777)?
        } else {
            sum(who, "ugoa", [0o700, 0o70, 0o7, 0o777])?
        };
        Some(Change {
            sign,
            whose,
            bits: sum(what, "rwxX", [0o444, 0o222, 0o111, 0])?,
            runs_if_runnable: what.contains(&b'X'),
        })
    };
    mode.split_str(",").map(change).collect()
}

pub fn chmod(arguments: &[Bytes]) -> Option<Job> {
    let is_recursive = arguments.first()? == b"-R";
    let (mode, paths) = arguments[usize::from(is_recursive)..].split_first()?;
    let paths = match paths {
        [first, paths @ ..] if first == b"--" => paths.to_vec(),
        _ if paths.iter().any(|path| path.starts_with(b"-")) => return None,
        _ => paths.to_vec(),
    };
    let changes = changes(mode).filter(|_| !paths.is_empty())?;
    job(async move |context| {
        for path in paths {
            let found = context.directory.stat(&path);
            if let Some(found) = context.attempt("cannot access", &path, found) {
                apply(context, &changes, &path, found.is_dir(), is_recursive);
            }
        }
        Ok(())
    })
}

fn apply(
    context: &mut Context,
    changes: &[Change],
    path: &[u8],
    is_directory: bool,
    is_recursive: bool,
) {
    let change = |mode: u32, change: &Change| {
        let runs = change.runs_if_runnable && (is_directory || mode & 0o111 != 0);
        let bits = (change.bits | if runs { 0o111 } else { 0 }) & change.whose;
        match change.sign {
            b'+' => mode | bits,
            b'-' => mode & !bits,
            _ => mode & !change.whose | bits,
        }
    };
    let changed = context
        .directory
        .mode(path)
        .and_then(|mode| context.directory.set_mode(path, changes.iter().fold(mode, change)));
    context.attempt("changing permissions of", path, changed);
    if is_directory && is_recursive {
        let listed = context.enter(path);
        for (name, kind) in
            context.attempt("cannot read directory", path, listed).into_iter().flatten()
        {
            if !kind.is_symlink() {
                apply(context, changes, &join(path, &name), kind.is_dir(), true);
            }
        }
    }
}
