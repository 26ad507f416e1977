//! `chmod`, for the nine permission bits.

use bstr::ByteSlice;
use mortise_sdk::files::umask;

use super::context::quoted;
use super::launch::batches;
use super::native::{HARD_LINKS, SPECIAL_FILES};
use super::{Context, Job, job};
use crate::Bytes;
use crate::listing::Kind;
use crate::paths::join;

const ALL: u32 = 0o7777;
/// Setuid and setgid, which a directory keeps unless the mode names them.
const SET_ID: u32 = 0o6000;

/// One operation, such as `go-w`.
struct Change {
    sign: u8,
    /// The bits of `u`, `g` and `o`. Where none is named, the umask decides.
    whose: Option<u32>,
    bits: u32,
    /// `X`.
    runs_if_runnable: bool,
}

impl Change {
    fn apply(&self, mode: u32, is_directory: bool, umask: u32) -> u32 {
        let runs = self.runs_if_runnable && (is_directory || mode & 0o111 != 0);
        let bits = (self.bits | if runs { 0o111 } else { 0 }) & self.whose.unwrap_or(!umask);
        let cleared = self.whose.unwrap_or(ALL) & if is_directory { !SET_ID } else { ALL };
        match self.sign {
            b'+' => mode | bits,
            b'-' => mode & !bits,
            _ => mode & !cleared | bits,
        }
    }
}

fn changes(mode: &[u8]) -> Option<Vec<Change>> {
    // A fifth digit asks to clear a directory's setgid bit.
    if let Ok(bits @ ..0o1000) = u32::from_str_radix(mode.to_str().ok()?, 8)
        && mode[0].is_ascii_digit()
        && mode.len() < 5
    {
        return Some(vec![Change { sign: b'=', whose: Some(ALL), bits, runs_if_runnable: false }]);
    }
    let sum = |letters: &[u8], names: &str, values: [u32; 4]| {
        letters
            .iter()
            .try_fold(0, |sum, &letter| Some(sum | values[names.as_bytes().find_byte(letter)?]))
    };
    let change = |clause: &[u8]| {
        let (who, rest) = clause.split_at(clause.find_byteset("+-=")?);
        let (&sign, what) = rest.split_first()?;
        let whose = sum(who, "ugoa", [0o4700, 0o2070, 0o1007, ALL])?;
        Some(Change {
            sign,
            whose: (!who.is_empty()).then_some(whose),
            bits: sum(what, "rwxX", [0o444, 0o222, 0o111, 0])?,
            runs_if_runnable: what.contains(&b'X'),
        })
    };
    mode.split_str(",").map(change).collect()
}

struct Chmod {
    changes: Vec<Change>,
    is_recursive: bool,
    umask: u32,
    /// After a mode such as `-w`, GNU complains of a bit that the umask kept.
    tells_of_umask: bool,
    /// What only the native program can change, and why.
    left: Vec<Bytes>,
    cannot: &'static str,
}

pub fn chmod(arguments: &[Bytes]) -> Option<Job> {
    let is_recursive = arguments.first()? == b"-R";
    let (mode, paths) = arguments[usize::from(is_recursive)..].split_first()?;
    let paths = match paths {
        [first, paths @ ..] if first == b"--" => paths.to_vec(),
        _ if paths.iter().any(|path| path.starts_with(b"-")) => return None,
        _ => paths.to_vec(),
    };
    let changes = changes(mode).filter(|_| !paths.is_empty() && mode != b"-")?;
    let start = [mode.clone(), b"--".into()];
    job(async move |context| {
        let mut chmod = Chmod {
            changes,
            is_recursive,
            umask: umask(),
            tells_of_umask: start[0].starts_with(b"-"),
            left: Vec::new(),
            cannot: HARD_LINKS,
        };
        for path in paths {
            let found = context.directory.stat(&path);
            if let Some(found) = context.attempt("cannot access", &path, found) {
                chmod.apply(context, &path, Kind::of(&found));
            }
        }
        for words in batches(&start, chmod.left, usize::MAX) {
            context.run_native(chmod.cannot, words).await?;
        }
        Ok(())
    })
}

impl Chmod {
    fn mode_after(&self, mode: u32, kind: Kind, umask: u32) -> u32 {
        self.changes.iter().fold(mode, |mode, change| change.apply(mode, kind.is_dir(), umask))
    }

    fn apply(&mut self, context: &mut Context, path: &[u8], kind: Kind) {
        if kind.is_special() {
            self.cannot = SPECIAL_FILES;
        }
        if kind.is_special() || (kind.is_file() && context.shell.has_other_names(path)) {
            return self.left.push(path.into());
        }
        let changed = context.directory.mode(path).and_then(|old| {
            let new = self.mode_after(old, kind, self.umask);
            context.directory.set_mode(path, new).map(|()| (new, self.mode_after(old, kind, 0)))
        });
        if let Some((new, meant)) = context.attempt("changing permissions of", path, changed)
            && self.tells_of_umask
            && new & !meant != 0
        {
            context.complain(format!(
                "{}: new permissions are {new:o}, not {meant:o}, because of the umask",
                quoted(path)
            ));
        }
        if kind.is_dir() && self.is_recursive {
            let listed = context.enter(path);
            for (name, kind) in
                context.attempt("cannot read directory", path, listed).into_iter().flatten()
            {
                if !kind.is_symlink() {
                    self.apply(context, &join(path, &name), kind);
                }
            }
        }
    }
}
