//! The arguments that `sql` and `chart` share: what to query, and where to save.

mod destination;

use std::path::{Path, PathBuf, absolute};

use mortise_sdk::sql::{self, Dialect, Query, Source, Value, Warning};
use mortise_sdk::{Result, bail, ensure};

pub use self::destination::Destination;

pub fn query(
    database: &str,
    statement: String,
    params: Option<Vec<serde_json::Value>>,
    attach: Option<Vec<String>>,
) -> Result<Query> {
    Ok(Query {
        source: source(database)?,
        attach: attach.iter().flatten().map(|text| attachment(text)).collect::<Result<_>>()?,
        params: params.into_iter().flatten().map(param).collect(),
        statement,
    })
}

pub fn dialect(source: &Source) -> Dialect {
    let Source::Bound(name) = source else { return Dialect::Sqlite };
    let bound = sql::databases().into_iter().find(|bound| bound.name == *name);
    bound.map_or(Dialect::Other, |bound| bound.dialect)
}

/// The warnings of an answer to `query`, and those about its parameters.
pub fn texts(query: &Query, warnings: Vec<Warning>) -> Vec<String> {
    let params = (1..).zip(&query.params).filter_map(|(number, value)| match value {
        Value::Text(text) if is_number(text) && is_measured(query, number) => Some(format!(
            "${number} is the text \"{text}\", and SQLite ranks text above any sum or other computed number. If it is a number, pass {text} without quotes."
        )),
        _ => None,
    });
    params.chain(warnings.into_iter().map(|warning| warning.text)).collect()
}

fn is_number(text: &str) -> bool {
    text.parse::<serde_json::Number>().is_ok()
}

/// Whether SQLite compares the parameter by size, or with an aggregate. It cannot just be made a
/// number, since `strftime('%Y', date) >= $1` needs text.
fn is_measured(query: &Query, number: usize) -> bool {
    let statement = query.statement.to_lowercase();
    let name = format!("${number}");
    let mut uses = statement.match_indices(&name).map(|(at, _)| {
        (statement[..at].trim_end().trim_end_matches('='), &statement[at + name.len()..])
    });
    uses.any(|(before, after)| {
        let is_ranked = (before.ends_with(['<', '>']) && !before.ends_with("<>"))
            || after.trim_start().starts_with(['<', '>'])
            || before.split_whitespace().rev().take(3).any(|word| word == "between");
        (is_ranked || before.contains("having")) && !after.starts_with(|c: char| c.is_ascii_digit())
    }) && dialect(&query.source) == Dialect::Sqlite
}

/// A bound database comes before a file of the same name.
fn source(name: &str) -> Result<Source> {
    ensure!(!name.is_empty(), "the database is empty; give a bound one's name, or a path");
    ensure!(!name.contains("://"), "only the user can bind an address, with --db NAME=URL");
    let databases = sql::databases();
    if databases.iter().any(|bound| bound.name == name) {
        return Ok(Source::Bound(name.to_owned()));
    }
    let path = expand(name);
    if is_word(name) && !path.exists() {
        // It may be bound, and denied.
        mortise_sdk::request(&format!("sql:{name}"))?;
    } else {
        request("read", &path)?;
    }
    if !path.exists() {
        let names: Vec<_> = databases.iter().map(|bound| bound.name.as_str()).collect();
        match names[..] {
            [] => bail!("there is no file `{name}`, and no database is bound. Use find or ls."),
            _ => bail!(
                "there is no database or file `{name}`. The databases are: {}.",
                names.join(", ")
            ),
        }
    }
    Ok(Source::File(path))
}

/// `NAME=SOURCE`, or a source, which then goes by its name or its file's stem.
fn attachment(text: &str) -> Result<(String, Source)> {
    if let Some((name, rest)) = text.split_once('=')
        && is_word(name)
        && !Path::new(text).exists()
    {
        return Ok((name.to_owned(), source(rest)?));
    }
    let source = source(text)?;
    let name = match &source {
        Source::Bound(name) => name.clone(),
        Source::File(path) => {
            let stem = path.file_stem().unwrap_or("here".as_ref()).to_string_lossy();
            let words = stem.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
            words.collect::<Vec<_>>().join("_")
        }
    };
    Ok((name, source))
}

fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn expand(path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), std::env::var_os("HOME")) {
        (Ok(rest), Some(home)) => Path::new(&home).join(rest),
        _ => path.into(),
    }
}

fn request(access: &str, path: &Path) -> Result<()> {
    mortise_sdk::request(&format!("{access}:{}", absolute(path)?.display()))
}

fn param(json: serde_json::Value) -> Value {
    match json {
        serde_json::Value::Bool(value) => value.into(),
        serde_json::Value::String(text) => text.into(),
        serde_json::Value::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().into(), Value::from)
        }
        _ => Value::Null,
    }
}
