//! The paths that a pattern matches.

use bstr::ByteSlice;

use super::fields::may_glob;
use crate::pattern::Pattern;
use crate::shell::sizes::{self, ITEM_BYTES};
use crate::shell::{Flow, Shell};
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
    pub(super) fn glob(&self, source: &[u8]) -> Flow<Option<Vec<Bytes>>> {
        let mut names: Vec<_> = source.split_str("/").collect();
        // Bash keeps doubled slashes only before the first pattern.
        let plain = names.iter().take_while(|name| !may_glob(name)).count();
        let mut index = 0;
        let last = names.len();
        names.retain(|name| {
            index += 1;
            !name.is_empty() || index <= plain || index == last
        });
        let is_deep = |name: &[u8]| name == b"**" && self.options.globstar;
        names.dedup_by(|next, kept| is_deep(next) && is_deep(kept));
        let patterns: Vec<_> = names.iter().map(|name| Pattern::new(name)).collect();
        if patterns.iter().all(Pattern::is_literal) {
            return Ok(None);
        }
        // Each start is empty or ends with a slash, and comes with the name to match in it, and
        // whether that name is a `**` which has led there.
        let (mut paths, mut pending) = (Vec::new(), vec![(Bytes::new(), 0, false)]);
        while let Some((mut start, index, is_below)) = pending.pop() {
            sizes::check_words(paths.len().saturating_mul(start.len() + ITEM_BYTES))?;
            let (name, pattern, rest) = (names[index], &patterns[index], &names[index + 1..]);
            if pattern.is_literal() {
                start.extend(unescaped(name));
                if !rest.is_empty() {
                    start.push(b'/');
                    pending.push((start, index + 1, false));
                } else if self.directory.lstat(&start).is_ok() {
                    paths.push(start);
                }
                continue;
            }
            if runtime::is_out_of_time() {
                break;
            }
            let listed = self.directory.list(if start.is_empty() { b"." } else { &start });
            let (Ok(entries), is_deep) = (listed, is_deep(name)) else { continue };
            if is_deep && !rest.is_empty() {
                pending.push((start.clone(), index + 1, false));
            } else if is_deep && !is_below && !start.is_empty() {
                // Bash keeps the slash only after a directory that was written out.
                let is_written = patterns[..index].iter().all(Pattern::is_literal)
                    && !source.ends_with(b"**/**");
                paths.push(start[..start.len() - usize::from(!is_written)].into());
            }
            let shows_hidden =
                self.options.dotglob || name.starts_with(b".") || name.starts_with(b"\\.");
            // `**` never goes through a link. It can end on one, unless it starts the pattern.
            let follows_links = !is_deep || index > 0 || rest == [b""];
            for (entry, kind) in entries {
                if (entry.starts_with(b".") && !shows_hidden) || !pattern.matches(&entry) {
                    continue;
                }
                let inside = || [&start[..], &entry, b"/"].concat();
                if is_deep && kind.is_dir() {
                    pending.push((inside(), index, true));
                } else if !kind.is_file() && !rest.is_empty() && follows_links {
                    pending.push((inside(), index + 1, false));
                }
                if rest.is_empty() {
                    paths.push([&start[..], &entry].concat());
                }
            }
        }
        paths.sort();
        Ok(Some(paths))
    }
}
