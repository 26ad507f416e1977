//! Keeps the meaning of a path or URL pattern when its setting is copied into the jail.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::{BString, ByteSlice};

const WILDCARDS: &[u8] = b"*?[\\";

/// The conditions that stand for this one of an `includeIf` in `config`.
pub(super) fn conditions(condition: &BString, config: &Path, home: &Path) -> Vec<BString> {
    let (kind, pattern) = match condition.split_once_str(":") {
        Some((kind @ (b"gitdir" | b"gitdir/i"), pattern)) => (kind, pattern),
        _ => return vec![without_password(condition)],
    };
    let patterns = match pattern.strip_prefix(b"./") {
        Some(rest) => {
            let config = config.canonicalize().unwrap_or_default();
            let directory = config.parent().unwrap_or(&config).as_os_str().as_bytes();
            vec![[&escaped(directory)[..], b"/", rest].concat().into()]
        }
        None => [pattern.into()].into_iter().chain(past_links(pattern, home)).collect::<Vec<_>>(),
    };
    patterns.iter().map(|pattern: &BString| [kind, b":", pattern].concat().into()).collect()
}

/// `pattern` with the real path of its start, if that has a link in it, which the jail may lack.
pub(super) fn past_links(pattern: &[u8], home: &Path) -> Option<BString> {
    let fixed = match pattern.find_byteset(WILDCARDS) {
        Some(wildcard) => pattern[..wildcard].rfind_byte(b'/')?,
        None => pattern.strip_suffix(b"/").unwrap_or(pattern).len(),
    };
    let start = Path::new(OsStr::from_bytes(&pattern[..fixed]));
    let start = start.strip_prefix("~").map_or(start.to_owned(), |rest| home.join(rest));
    let real = start.canonicalize().ok().filter(|real| start.is_absolute() && *real != start)?;
    Some([real.as_os_str().as_bytes(), &pattern[fixed..]].concat().into())
}

fn escaped(text: &[u8]) -> Vec<u8> {
    let mark = |byte: &u8| WILDCARDS.contains(byte).then_some(b'\\');
    text.iter().flat_map(|byte| mark(byte).into_iter().chain([*byte])).collect()
}

/// With a wildcard for the login in an HTTP address, which can be a token.
fn without_password(condition: &BString) -> BString {
    let parts = condition.split_once_str("://").and_then(|(scheme, rest)| {
        let login = rest.split_str("/").next()?.rfind_byte(b'@')?;
        (!scheme.ends_with(b"ssh")).then(|| [scheme, b"://*", &rest[login..]].concat())
    });
    parts.map_or(condition.clone(), Into::into)
}
