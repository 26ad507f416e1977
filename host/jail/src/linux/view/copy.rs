//! Copies of toolchains' settings files, with only the keys that are known to hold no secret.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use yaml_rust2::{Yaml, YamlLoader};

use crate::harmless::{is_same_key, keeps, without_logins};

const HEADING: &str =
    "# Mortise's jail keeps only the settings that are known to hold no secret.\n";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Toml,
    Yaml,
    /// `key=value`, as in `.npmrc` and Go's `env`.
    Assignments,
    /// `key "value"`, for Yarn 1.
    Yarnrc,
    /// Python's `configparser`, for pip.
    Sections,
}

/// What is kept of a file.
pub(super) struct HarmlessCopy {
    format: Format,
    /// What stands above the entries.
    heading: String,
    entries: Vec<Entry>,
    /// Whether a harmless key had a value that could not be kept as it was.
    pub(super) had_login: bool,
}

/// A key, with those above it, and its value.
type Entry = (Vec<String>, Value);

impl HarmlessCopy {
    /// `kept` has patterns for [`keeps`]. A TOML file that cannot be parsed gives one that cannot
    /// either, so that its tool complains, and so does a YAML file.
    pub(super) fn of(
        text: &str,
        format: Format,
        kept: &str,
        variables: &BTreeMap<String, String>,
    ) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        let entries = match format {
            Format::Toml => {
                text.parse().ok().map(|table| flatten(from_toml(toml::Value::Table(table))))
            }
            Format::Yaml => YamlLoader::load_from_str(text).ok().map(|documents| {
                documents.into_iter().take(1).map(from_yaml).flat_map(flatten).collect()
            }),
            Format::Assignments => Some(assignments(text)),
            Format::Yarnrc => Some(lines(text).filter_map(yarn_entry).collect()),
            Format::Sections => Some(sections(text)),
        };
        let Some(entries) = entries else {
            let name = if format == Format::Toml { "TOML" } else { "YAML" };
            let heading = format!("] Outside Mortise's jail, this file is not valid {name}.\n");
            return Self { format, heading, entries: Vec::new(), had_login: false };
        };
        let sieve = Sieve { format, kept, variables };
        let mut copy =
            Self { format, heading: HEADING.into(), entries: Vec::new(), had_login: false };
        // A name can be a URL too.
        let is_clean = |name: &String| without_logins(name).as_ref() == Some(name);
        for (key, value) in entries.into_iter().filter(|(key, _)| key.iter().all(is_clean)) {
            let passed = sieve.pass(&key, value.clone());
            copy.had_login |=
                keeps(kept, &key) && passed.as_ref() != Some(&value) && !is_path(passed.as_ref());
            match passed {
                Some(value) => copy.entries.push((key, value)),
                // In the looser formats, a secret can pass for a key.
                None if format == Format::Toml => {
                    copy.heading += &format!("# Mortise's jail leaves out {}\n", toml_key(&key));
                }
                None => {}
            }
        }
        copy
    }

    pub(super) fn text(&self) -> Vec<u8> {
        format!("{}{}", self.heading, render(&self.entries, self.format)).into()
    }

    pub(super) fn set_unless_given(&mut self, key: &str, value: &str) {
        if self.values(key).next().is_none() {
            self.entries.push((vec![key.into()], value.into()));
        }
    }

    /// The texts that are kept under a key that ends in this name.
    pub(super) fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let is_named = move |key: &[String]| key.last().is_some_and(|it| is_same_key(it, name));
        self.entries.iter().filter(move |(key, _)| is_named(key)).filter_map(|(_, it)| it.as_str())
    }
}

struct Sieve<'a> {
    format: Format,
    kept: &'a str,
    variables: &'a BTreeMap<String, String>,
}

impl Sieve<'_> {
    fn pass(&self, key: &[String], value: Value) -> Option<Value> {
        // Any of pip's sections takes any key.
        let own_key = if self.format == Format::Sections { &key[1..] } else { key };
        match value {
            Value::Array(items) if !items.is_empty() => {
                items.into_iter().map(|item| self.pass(key, item)).collect()
            }
            Value::Object(members) => {
                let pass = |(name, value): (String, _)| {
                    let value = self.pass(&[key, std::slice::from_ref(&name)].concat(), value)?;
                    Some((name, value))
                };
                let members: Map<_, _> = members.into_iter().filter_map(pass).collect();
                (!members.is_empty()).then_some(members.into())
            }
            _ if value.is_null() || !keeps(self.kept, own_key) => None,
            Value::String(text) if matches!(self.format, Format::Toml | Format::Sections) => {
                without_logins(&text).map(Value::from)
            }
            Value::String(text) => {
                without_logins(&self.fill_in(&without_logins(&text)?)?).map(Value::from)
            }
            plain => Some(plain),
        }
    }

    /// Puts values for `${NAME}` and `${NAME:-default}`, since the variables stay outside. Any but
    /// `HOME` and the start of a URL may be a token.
    fn fill_in(&self, text: &str) -> Option<String> {
        let mut parts = text.split("${");
        let mut filled = parts.next()?.to_owned();
        for part in parts {
            let (inner, after) =
                part.split_once('}').filter(|_| filled.matches('/').count() <= 2)?;
            let (name, default) = inner.split_once('-').map_or((inner, None), |(name, default)| {
                (name.trim_end_matches(':'), Some(default))
            });
            let name = name.trim_end_matches('?');
            filled.extend([self.variables.get(name).map(String::as_str).or(default)?, after]);
            if name != "HOME" && !filled.contains("://") {
                return None;
            }
        }
        Some(filled)
    }
}

/// A path changes too, where it has `${HOME}` in it.
fn is_path(value: Option<&Value>) -> bool {
    value.and_then(Value::as_str).is_some_and(|text| text.starts_with('/'))
}

fn flatten(tree: Value) -> Vec<Entry> {
    let Value::Object(members) = tree else { return Vec::new() };
    let entries = members.into_iter().flat_map(|(name, value)| {
        let beneath = if value.is_object() { flatten(value) } else { vec![(Vec::new(), value)] };
        beneath.into_iter().map(move |(key, value)| ([vec![name.clone()], key].concat(), value))
    });
    entries.collect()
}

fn from_toml(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Boolean(truth) => truth.into(),
        toml::Value::Array(items) => items.into_iter().map(from_toml).collect(),
        toml::Value::Table(table) => {
            table.into_iter().map(|(key, it)| (key, from_toml(it))).collect()
        }
        toml::Value::Float(_) | toml::Value::Datetime(_) => Value::Null,
    }
}

fn from_yaml(value: Yaml) -> Value {
    let member = |(key, value): (Yaml, _)| Some((key.into_string()?, from_yaml(value)));
    match value {
        Yaml::String(text) => text.into(),
        Yaml::Integer(number) => number.into(),
        Yaml::Boolean(truth) => truth.into(),
        Yaml::Array(items) => items.into_iter().map(from_yaml).collect(),
        Yaml::Hash(members) => members.into_iter().filter_map(member).collect(),
        _ => Value::Null,
    }
}

/// Those that are neither blank nor comments.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let has_content = |line: &&str| line.trim_start().starts_with(|it| it != '#' && it != ';');
    text.split(['\r', '\n']).filter(has_content)
}

/// What follows a section's heading is not among npm's settings.
fn assignments(text: &str) -> Vec<Entry> {
    let lines = lines(text).take_while(|line| !line.starts_with('['));
    let pairs = lines.filter_map(|line| line.split_once('='));
    pairs.map(|(key, value)| (vec![unquote(key)], unquote(value).into())).collect()
}

fn yarn_entry(line: &str) -> Option<Entry> {
    let (key, value) = line.split_once(char::is_whitespace)?;
    let value = value.trim().parse::<bool>().map_or_else(|_| unquote(value).into(), Value::from);
    Some((vec![unquote(key.trim_end_matches(':'))], value))
}

/// A line that is indented further than a key goes on with that key's value.
fn sections(text: &str) -> Vec<Entry> {
    let mut entries: Vec<(Vec<String>, String)> = Vec::new();
    let mut section = None;
    let mut key_indent = None;
    for line in lines(text) {
        let indent = line.len() - line.trim_start().len();
        let line = uncomment(line);
        if let Some((_, value)) = entries.last_mut()
            && key_indent.is_some_and(|key_indent| indent > key_indent)
        {
            value.extend([" ", line]);
        } else if let Some(name) = line.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            section = Some(name);
            key_indent = None;
        } else if let Some((section, (key, value))) = section.zip(line.split_once(['=', ':'])) {
            entries.push((vec![section.into(), key.trim().into()], value.into()));
            key_indent = Some(indent);
        }
    }
    entries.into_iter().map(|(key, value)| (key, value.trim().into())).collect()
}

fn unquote(text: &str) -> String {
    let text = text.trim();
    let double = serde_json::Deserializer::from_str(text).into_iter::<String>().next();
    let single = || Some(text.strip_prefix('\'')?.split_once('\'')?.0);
    double.and_then(Result::ok).unwrap_or_else(|| single().unwrap_or(uncomment(text)).into())
}

fn uncomment(line: &str) -> &str {
    let starts = [" #", " ;", "\t#", "\t;"].into_iter().filter_map(|mark| line.find(mark));
    line[..starts.min().unwrap_or(line.len())].trim()
}

fn render(entries: &[Entry], format: Format) -> String {
    if format == Format::Yaml {
        let mut tree = Value::from(Map::new());
        for (key, value) in entries {
            *key.iter().fold(&mut tree, |tree, name| &mut tree[name]) = value.clone();
        }
        // JSON is YAML.
        return format!("{tree:#}\n");
    }
    let mut section = None;
    let lines = entries.iter().map(|(key, value)| match (format, value.as_str()) {
        (Format::Toml, _) => format!("{} = {}\n", toml_key(key), toml_value(value)),
        (Format::Yarnrc, _) => format!("{} {value}\n", Value::from(&*key[0])),
        (Format::Sections, Some(text)) if section.replace(&key[0]) != Some(&key[0]) => {
            format!("[{}]\n{} = {text}\n", key[0], key[1])
        }
        (Format::Sections, Some(text)) => format!("{} = {text}\n", key[1]),
        (_, Some(text)) if !text.contains(['\r', '\n']) => format!("{}={text}\n", key[0]),
        _ => format!("{}={value}\n", key[0]),
    });
    lines.collect()
}

fn toml_key(key: &[String]) -> String {
    let spell = |name: &String| {
        let is_bare =
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if is_bare && !name.is_empty() { name.clone() } else { Value::from(&**name).to_string() }
    };
    key.iter().map(spell).collect::<Vec<_>>().join(".")
}

/// TOML spells all but a table as JSON does.
fn toml_value(value: &Value) -> String {
    let member =
        |(name, value)| format!("{} = {}", Value::from(String::as_str(name)), toml_value(value));
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(toml_value).collect::<Vec<_>>().join(", "))
        }
        Value::Object(members) => {
            format!("{{ {} }}", members.iter().map(member).collect::<Vec<_>>().join(", "))
        }
        plain => plain.to_string(),
    }
}
