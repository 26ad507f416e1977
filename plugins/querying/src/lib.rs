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

pub fn texts(warnings: Vec<Warning>) -> Vec<String> {
    warnings.into_iter().map(|warning| warning.text).collect()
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
