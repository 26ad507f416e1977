//! File names that differ only as people cannot see or type.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

/// A name or path as it would be typed: composed, with plain spaces, quotes and dashes, and without
/// what has no width or pads a name.
pub fn as_typed(path: &str) -> Cow<'_, str> {
    if path.is_ascii() && !path.contains(' ') {
        return path.into();
    }
    let plain = path.chars().filter_map(|c| match c {
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' => None,
        '\u{2060}'..='\u{2069}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' => None,
        '‘' | '’' | 'ʼ' => Some('\''),
        '“' | '”' => Some('"'),
        '\u{2010}'..='\u{2015}' | '−' => Some('-'),
        _ if c.is_whitespace() => Some(' '),
        _ => Some(c),
    });
    let plain: String = plain.nfkc().collect();
    plain.split('/').map(str::trim).collect::<Vec<_>>().join("/").into()
}

/// For a `path` that is not there, those that are and would be typed alike. `list` gives the names
/// in a directory.
pub fn look_alikes(
    path: &Path,
    exists: &impl Fn(&Path) -> bool,
    list: &impl Fn(&Path) -> Vec<String>,
) -> Vec<PathBuf> {
    let missing = path.ancestors().take_while(|it| *it != Path::new("") && !exists(it));
    let Some(base) = missing.last().and_then(Path::parent) else { return Vec::new() };
    let mut found = vec![base.to_owned()];
    for name in path.strip_prefix(base).unwrap_or(path) {
        let name = name.to_string_lossy();
        let wanted = as_typed(&name);
        let within = |directory: &PathBuf| {
            let mut names =
                list(if directory == Path::new("") { Path::new(".") } else { directory });
            names.retain(|other| as_typed(other) == wanted);
            names.sort();
            names.iter().map(|name| directory.join(name)).collect::<Vec<_>>()
        };
        found = found.iter().flat_map(within).collect();
    }
    found
}
