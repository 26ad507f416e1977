//! Finds the keys that a description holds in the open.

use std::collections::BTreeMap;
use std::ops::Range;

use mortise_policy::{Capability, Name};
use serde::de::IgnoredAny;

use crate::fill::masked;
use crate::{McpServer, McpTransport};

/// What stands before a key in an `Authorization` header.
pub(crate) const SCHEMES: [&str; 3] = ["Bearer ", "Basic ", "Token "];

/// A key's name, and its place in a text.
pub(crate) type Found = (String, Range<usize>);

/// Going by its name, and by what a key never is: a path, a switch, or but for a password a number.
pub(crate) fn is_credential(name: &str, value: &str) -> bool {
    let upper = name.to_uppercase();
    let words = || upper.split(['_', '-', '.']);
    let is_password = ["PASSWORD", "PASSWD", "PWD"].iter().any(|it| upper.ends_with(it));
    let is_named = is_password
        || words().any(|word| ["PAT", "COOKIE", "DSN", "PWD"].contains(&word))
        || words().next_back() == Some("AUTH")
        || upper.contains("AUTHORIZATION")
        || Capability::Env(Name::Exact(upper.clone())).may_show_credential();
    let is_setting = value.is_empty()
        || value.starts_with(['/', '~', '-'])
        || value.starts_with("./")
        || (value.parse::<u32>().is_ok() && !is_password)
        || value.parse::<bool>().is_ok();
    is_named && !is_setting
}

/// The keys in the value of the variable, header or flag `name`, in order. A secret is one line, so
/// a key of several is left out, and so is one with a placeholder in it.
pub(crate) fn keys_in(name: &str, text: &str) -> Vec<Found> {
    let text = masked(text);
    let mut found = find(name, &text);
    found.retain(|(_, place)| !place.is_empty() && !text[place.clone()].contains(char::is_control));
    found.sort_by_key(|(_, place)| place.start);
    found.dedup_by(|(_, next), (_, last)| next.start < last.end);
    found
}

/// The same for an argument after `before`, as in `--token KEY`, `--token=KEY` or `TOKEN=KEY`.
pub(crate) fn keys_in_argument(before: &str, argument: &str) -> Vec<Found> {
    let flag = if before.starts_with('-') && !before.contains('=') { before } else { "" };
    let named = argument.split_once('=').filter(|(name, value)| {
        name.chars().all(is_in_name)
            && !is_credential(flag, argument)
            && (name.starts_with('-') || !value.contains('=') || value.starts_with('{'))
    });
    match named {
        Some((name, value)) => shifted(keys_in(name, value), name.len() + 1),
        None => keys_in(flag, argument),
    }
}

fn find(name: &str, text: &str) -> Vec<Found> {
    let whole = |name: &str, value: &str| {
        let key = value.trim_start();
        let key = SCHEMES.iter().find_map(|scheme| key.strip_prefix(scheme)).unwrap_or(key);
        let start = text.len() - key.len();
        is_credential(name, key.trim_end())
            .then(|| vec![(name.to_owned(), start..start + key.trim_end().len())])
    };
    let header = text.split_once(':').filter(|(name, _)| name.chars().all(is_in_name));
    if let Some(found) = whole(name, text).or_else(|| whole(header?.0, header?.1)) {
        found
    } else if text.trim_start().starts_with(['{', '['])
        && serde_json::from_str::<IgnoredAny>(text).is_ok()
    {
        in_json(text)
    } else {
        logins(text).map(|place| ("password".into(), place)).chain(in_pairs(text)).collect()
    }
}

/// Goes by the text as it is spelt, since a secret is filled in with no escaping.
fn in_json(json: &str) -> Vec<Found> {
    let mut is_escaped = false;
    let quotes = json.bytes().enumerate().filter_map(|(at, byte)| {
        let is_quote = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_quote.then_some(at)
    });
    let quotes: Vec<_> = quotes.collect();
    let mut found = Vec::new();
    let mut name = "";
    for [open, close] in quotes.as_chunks::<2>().0 {
        let text = &json[open + 1..*close];
        match json[close + 1..].trim_start().strip_prefix(':') {
            Some(value) if value.trim_start().starts_with('"') => name = text,
            Some(_) => {}
            None => found.extend(shifted(find(std::mem::take(&mut name), text), open + 1)),
        }
    }
    found
}

/// Where the passwords of the URLs in `text` are.
pub(crate) fn logins(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, mark)| {
        let start = at + mark.len();
        let authority = text[start..].split(['/', '?', ' ', '\n']).next()?;
        let (login, _) = authority.rsplit_once('@')?;
        Some(start + login.find(':')? + 1..start + login.len())
    })
}

/// A URL's query, `Server=a;Password=KEY`, or `host=a password=KEY`.
fn in_pairs(text: &str) -> impl Iterator<Item = Found> {
    let has_semicolons = text.contains(';');
    text.match_indices('=').filter_map(move |(at, _)| {
        let label = text[..at].trim_end();
        let before = label.trim_end_matches(is_in_name);
        let name = &label[before.len()..];
        let rest = text[at + 1..].trim_start();
        let (rest, ends): (_, &[char]) = match rest.chars().next()? {
            '=' => return None,
            '"' => (&rest[1..], &['"']),
            '\'' => (&rest[1..], &['\'']),
            _ if before.ends_with(['?', '&']) => (rest, &['&', '#', ' ']),
            _ if has_semicolons => (rest, &[';']),
            _ => (rest, &[' ']),
        };
        let key = rest.split(ends).next()?;
        let start = text.len() - rest.len();
        is_credential(name, key).then(|| (name.to_owned(), start..start + key.len()))
    })
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-.".contains(character)
}

fn shifted(found: Vec<Found>, by: usize) -> Vec<Found> {
    found.into_iter().map(|(name, place)| (name, place.start + by..place.end + by)).collect()
}

/// Puts `{{secret:NAME}}` in place of each key, and gives the keys by those names.
pub fn take_keys(server: &mut McpServer) -> BTreeMap<String, String> {
    let mut taker = Taker { server: server.name().to_owned(), taken: BTreeMap::new() };
    match &mut server.transport {
        McpTransport::Stdio(program) => {
            program.env.iter_mut().for_each(|(name, value)| taker.value(name, value));
            let mut before = String::new();
            for argument in &mut program.args {
                let found = keys_in_argument(&before, argument);
                before.clone_from(argument);
                taker.take(found, argument);
            }
        }
        McpTransport::Http(endpoint) => {
            taker.value("", &mut endpoint.url);
            endpoint.headers.iter_mut().for_each(|(name, value)| taker.value(name, value));
            endpoint.oauth.client_secret.iter_mut().for_each(|it| taker.value("client_secret", it));
        }
    }
    taker.taken
}

struct Taker {
    server: String,
    taken: BTreeMap<String, String>,
}

impl Taker {
    fn value(&mut self, name: &str, value: &mut String) {
        self.take(keys_in(name, value), value);
    }

    fn take(&mut self, found: Vec<Found>, within: &mut String) {
        for (name, place) in found.into_iter().rev() {
            let key = within[place.clone()].to_owned();
            let legal = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
            let name: String = name.trim_start_matches('-').chars().map(legal).collect();
            let mut name = format!("{}.{name}", self.server);
            while self.taken.get(&name).is_some_and(|other| *other != key) {
                name.push('_');
            }
            within.replace_range(place, &format!("{{{{secret:{name}}}}}"));
            self.taken.insert(name, key);
        }
    }
}
