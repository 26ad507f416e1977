//! Copies of toolchains' settings files, with only the keys that are known to hold no secret.

use toml::{Table, Value};

use crate::environment::{has_login, is_passed};

// Each of these keeps a key and all that is beneath it. `*` is any name, `$` is the name of a
// variable that programs get anyway, and a final `!` keeps nothing beneath the key.

pub(super) const CARGO: &str = "\
    alias build cache cargo-new doc env.$ future-incompat-report http.cainfo http.check-revoke \
    http.low-speed-limit http.multiplexing http.ssl-version http.timeout include install \
    net.git-fetch-with-cli net.offline net.retry patch paths profile registries.*.index \
    registries.*.protocol registry.default resolver source target term unstable";

pub(super) const MISE: &str = "\
    alias env.$ plugins settings.disable_tools settings.enable_tools settings.experimental \
    settings.idiomatic_version_file_enable_tools settings.legacy_version_file \
    settings.trusted_config_paths tool_alias tools.*.! tools.*.version";

/// A file that cannot be parsed gives one that cannot either, so that its tool complains.
pub(super) fn copy(text: &str, kept: &str) -> String {
    let Ok(table) = text.parse::<Table>() else {
        return "Outside Mortise's jail, this file is not valid TOML.\n".into();
    };
    let mut copy = String::new();
    add_table(&table, &[], kept, &mut copy);
    copy
}

fn add_table(table: &Table, above: &[&str], kept: &str, copy: &mut String) {
    for (name, value) in table {
        let key = [above, &[name]].concat();
        if let Value::Table(inner) = value {
            add_table(inner, &key, kept, copy);
            continue;
        }
        let is_kept = kept.split(' ').any(|pattern| matches(pattern, &key));
        let key = key.iter().map(|name| spell(name)).collect::<Vec<_>>().join(".");
        // A name can be a URL too.
        if !has_login(&key) {
            copy.push_str(&match literal(value).filter(|_| is_kept) {
                Some(value) => format!("{key} = {value}\n"),
                None => format!("# Mortise's jail leaves out {key}\n"),
            });
        }
    }
}

fn matches(pattern: &str, key: &[&str]) -> bool {
    let mut names = key.iter();
    pattern.split('.').all(|part| match (part, names.next()) {
        ("!", name) => name.is_none(),
        ("$", Some(name)) => is_passed(name),
        (part, name) => name.is_some_and(|&name| part == "*" || part == name),
    })
}

fn spell(name: &str) -> String {
    let is_bare = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if is_bare && !name.is_empty() { name.into() } else { serde_json::json!(name).to_string() }
}

/// TOML spells these as JSON does.
fn literal(value: &Value) -> Option<serde_json::Value> {
    match value {
        Value::String(text) if !has_login(text) => Some(text.as_str().into()),
        Value::Integer(number) => Some((*number).into()),
        Value::Boolean(truth) => Some((*truth).into()),
        Value::Array(items) => items.iter().map(literal).collect(),
        _ => None,
    }
}
