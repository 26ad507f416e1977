//! Takes secrets out of a line: those that Mortise holds, and what stands where secrets do.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use parking_lot::RwLock;

use crate::is_on;

const MARK: &str = "[hidden]";

/// Anything shorter may well be a word of a message, and the gap would give it away.
const MIN_SECRET_BYTES: usize = 6;
/// A message can be cut off in the middle of a secret, so this much of its start is enough.
const TELLING_BYTES: usize = 16;

/// A variable with one of these in its name is taken for a secret.
const SECRET_NAMES: [&str; 6] = ["AUTH", "CREDENTIAL", "KEY", "PASS", "SECRET", "TOKEN"];

static KNOWN: RwLock<BTreeSet<String>> = RwLock::new(BTreeSet::new());

/// Keeps `secret` out of the log from now on. The path of a file that exists is no secret.
pub fn conceal(secret: &str) {
    let secret = secret.trim();
    let is_file = || Path::new(secret).is_absolute() && Path::new(secret).exists();
    if is_on() && secret.len() >= MIN_SECRET_BYTES && !is_file() {
        let quoted = format!("{secret:?}");
        let spellings = [secret, &quoted[1..quoted.len() - 1]].map(String::from);
        KNOWN.write().extend(spellings);
    }
}

/// Conceals a URL's password and the values in its query, which a server may repeat on their own.
pub fn conceal_url(url: &str) {
    if !is_on() {
        return;
    }
    for part in private_parts_of_urls(url).map(|part| &url[part]) {
        let password = part.split_once(':').map(|(_, password)| password);
        let values = part.split('&').filter_map(|pair| Some(pair.split_once('=')?.1));
        for secret in values.chain(password) {
            conceal(secret);
            conceal(&percent_encoding::percent_decode_str(secret).decode_utf8_lossy());
        }
    }
}

pub(crate) fn conceal_variables() {
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy().to_ascii_uppercase();
        let value = value.to_string_lossy();
        if SECRET_NAMES.iter().any(|word| name.contains(word)) {
            conceal(&value);
        }
        conceal_url(&value);
    }
}

pub(crate) fn without_secrets(line: &str) -> String {
    hide(line, &KNOWN.read())
}

fn hide(line: &str, known: &BTreeSet<String>) -> String {
    let echoes = known.iter().flat_map(|secret| echoes(line, secret));
    let mut parts: Vec<_> =
        echoes.chain(private_parts_of_urls(line)).chain(authorizations(line)).collect();
    parts.sort_by_key(|part| part.start);
    let mut clean = String::new();
    let mut done = 0;
    for part in parts {
        if part.start >= done {
            clean.extend([&line[done..part.start], MARK]);
        }
        done = done.max(part.end);
    }
    clean + &line[done..]
}

fn echoes(line: &str, secret: &str) -> impl Iterator<Item = Range<usize>> {
    let start = &secret[..secret.floor_char_boundary(TELLING_BYTES)];
    line.match_indices(start).map(move |(at, _)| {
        let same = line[at..].chars().zip(secret.chars()).take_while(|(a, b)| a == b);
        let end = at + same.map(|(c, _)| c.len_utf8()).sum::<usize>();
        // Showing where a near miss goes wrong would let a reader guess the rest byte by byte.
        at..if end - at < secret.len() { end + word_at(line, end).len() } else { end }
    })
}

/// Each URL's login, and all from its query or fragment on.
fn private_parts_of_urls(line: &str) -> impl Iterator<Item = Range<usize>> {
    line.match_indices("://").flat_map(|(at, separator)| {
        let start = at + separator.len();
        let url = word_at(line, start);
        let authority = url.split(['/', '?', '#']).next().unwrap_or_default();
        let login = authority.rfind('@').map(|end| start..start + end);
        let query = url.find(['?', '#']).map(|mark| start + mark + 1..start + url.len());
        login.into_iter().chain(query)
    })
}

/// What follows `Bearer` or `Basic`, unless it is a plain word.
fn authorizations(line: &str) -> impl Iterator<Item = Range<usize>> {
    let schemes = ["Basic ", "Bearer "].into_iter().flat_map(|scheme| line.match_indices(scheme));
    schemes.filter_map(|(at, scheme)| {
        let start = at + scheme.len();
        let token = word_at(line, start).trim_end_matches(['.', ',']);
        let is_word = token.bytes().all(|byte| byte.is_ascii_lowercase());
        (!is_word).then_some(start..start + token.len())
    })
}

fn word_at(line: &str, start: usize) -> &str {
    line[start..].split(|c: char| c.is_whitespace() || c == '"').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::hide;

    #[test]
    fn secrets_go_and_the_rest_stays() {
        let known = ["sk-0123456789abcdefghij", "abcdef", "defghi", "pässwörtchen-länger"];
        let known = known.map(String::from).into();
        for (line, expected) in [
            ("HTTP 401: bad key sk-0123456789abcdefghij.", "HTTP 401: bad key [hidden]."),
            ("cut at sk-0123456789abcde (check it)", "cut at [hidden] (check it)"),
            ("right sk-0123456789abcd wrong sk-0123456789abcX", "right [hidden] wrong [hidden]"),
            ("keys start with sk-", "keys start with sk-"),
            ("x abcdefghi y abcdef", "x [hidden] y [hidden]"),
            ("pässwörtchen-länger!", "[hidden]!"),
            ("at http://me:p@ss@host/a@b now", "at http://[hidden]@host/a@b now"),
            ("url=\"https://host/v1?key=1&b=2\" n=1", "url=\"https://host/v1?[hidden]\" n=1"),
            (
                "https://host?to=a@b https://host/#t=1",
                "https://host?[hidden] https://host/#[hidden]",
            ),
            ("got Basic bWU6cHc=, Bearer a.B-1", "got Basic [hidden], Bearer [hidden]"),
            ("Basic authentication failed; why?", "Basic authentication failed; why?"),
        ] {
            assert_eq!(hide(line, &known), expected);
        }
    }
}
