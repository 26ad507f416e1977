//! The paths that a pattern matches.

use bstr::ByteSlice;

use crate::pattern::Pattern;
use crate::shell::Shell;
use crate::{Bytes, runtime};

fn unescaped(mut pattern: &[u8]) -> Bytes {
    let mut text = Bytes::new();
    while let Some(&byte) = pattern.split_off_first() {
        text.push(if byte == b'\\' {
            pattern.split_off_first().copied().unwrap_or(byte)
        } else {
            byte
        });
    }
    text
}

impl Shell {
    /// `None` if it is no pattern after all, as with a lone `[`.
    pub(super) fn glob(&self, pattern: &[u8]) -> Option<Vec<Bytes>> {
        let names: Vec<_> = pattern.split_str("/").collect();
        if names.iter().all(|name| Pattern::new(name).is_literal()) {
            return None;
        }
        let mut paths = Vec::new();
        self.glob_in(b"", &names, &mut paths);
        paths.sort();
        paths.dedup();
        Some(paths)
    }

    /// `start` is empty or ends with a slash.
    fn glob_in(&self, start: &[u8], names: &[&[u8]], paths: &mut Vec<Bytes>) {
        let Some((&name, rest)) = names.split_first().filter(|_| !runtime::is_out_of_time()) else {
            return;
        };
        let pattern = Pattern::new(name);
        if pattern.is_literal() {
            let path = [start, &unescaped(name)].concat();
            if !rest.is_empty() {
                self.glob_in(&[&path, &b"/"[..]].concat(), rest, paths);
            } else if self.directory.lstat(&path).is_ok() {
                paths.push(path);
            }
            return;
        }
        let Ok(entries) = self.directory.list(if start.is_empty() { b"." } else { start }) else {
            return;
        };
        let is_deep = name == b"**" && self.options.globstar;
        if is_deep {
            self.glob_in(start, if rest.is_empty() { &[b""] } else { rest }, paths);
        }
        let shows_hidden =
            self.options.dotglob || name.starts_with(b".") || name.starts_with(b"\\.");
        for (entry, kind) in entries {
            if (entry.starts_with(b".") && !shows_hidden) || !pattern.matches(&entry) {
                continue;
            }
            let (path, inside) = ([start, &entry].concat(), [start, &entry, b"/"].concat());
            if is_deep && kind.is_dir() {
                let found = paths.len();
                self.glob_in(&inside, names, paths);
                // A final `**` names a directory that it passes through without the slash.
                if rest.is_empty() && paths.get(found) == Some(&inside) {
                    paths.swap_remove(found);
                }
            } else if !kind.is_file() && (!is_deep || rest == [b""]) {
                self.glob_in(&inside, rest, paths);
            }
            if rest.is_empty() {
                paths.push(path);
            }
        }
    }
}
