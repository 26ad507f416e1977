//! `mortise.lock`, which lists a team's plugins. Whoever wrote the workspace wrote it, so all of it
//! is checked before any is used.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use mortise_policy::{Capability, is_name};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::UsageError;

pub(super) const NAME: &str = "mortise.lock";
const FORMAT: u32 = 1;

const MAX_BYTES: u64 = 1 << 20;
const MAX_PLUGINS: usize = 100;
const MAX_GRANTS: usize = 1000;
const MAX_NAME_BYTES: usize = 200;
const MAX_SOURCE_BYTES: usize = 4096;

const HEADING: &str = "# Written by `mortise plugin lock`. `mortise plugin sync` installs it.";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Locked {
    /// A URL, an `oci://` reference, or a path that starts with `./`.
    pub(super) source: String,
    pub(super) sha256: String,
    #[serde(default)]
    pub(super) grants: Vec<Capability>,
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    #[serde(rename = "version")]
    _version: u32,
    #[serde(default)]
    plugins: BTreeMap<String, Locked>,
}

pub(super) fn read(directory: &Path) -> Result<BTreeMap<String, Locked>> {
    let file = directory.join(NAME);
    let found = match file.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!(UsageError(format!(
            "there is no {NAME} in this directory; `mortise plugin lock` writes one"
        ))),
        found => found.with_context(|| format!("cannot read {NAME}"))?,
    };
    ensure!(found.is_file(), "{NAME} is not a regular file; replace it with one");
    ensure!(found.len() <= MAX_BYTES, "{NAME} is over the limit of {} MiB", MAX_BYTES >> 20);
    let text = fs::read_to_string(&file).with_context(|| format!("cannot read {NAME}"))?;
    let Versioned { version } = parse(&text)?;
    ensure!(
        version <= FORMAT,
        "{NAME} has format {version}, from a newer Mortise; upgrade to use it"
    );
    let Contents { plugins, .. } = parse(&text)?;
    check(&plugins).with_context(|| format!("{NAME} cannot be used"))?;
    Ok(plugins)
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().map_or(0, |span| span.start);
        let line = 1 + text.bytes().take(before).filter(|&byte| byte == b'\n').count();
        anyhow!("{NAME} is damaged at line {line}: {:.500}", error.message())
    })
}

fn check(plugins: &BTreeMap<String, Locked>) -> Result<()> {
    ensure!(plugins.len() <= MAX_PLUGINS, "it lists more than {MAX_PLUGINS} plugins");
    for (name, Locked { source, sha256, grants }) in plugins {
        ensure!(
            is_name(name) && name.len() <= MAX_NAME_BYTES,
            "`{name:.100}` cannot name a plugin; use up to {MAX_NAME_BYTES} letters, digits, _, - and ."
        );
        ensure!(
            source.len() <= MAX_SOURCE_BYTES,
            "the source of `{name}` is over {MAX_SOURCE_BYTES} bytes"
        );
        ensure!(
            sha256.len() == 64 && sha256.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f')),
            "the sha256 of `{name}` is not 64 hexadecimal digits in lower case"
        );
        ensure!(grants.len() <= MAX_GRANTS, "`{name}` has more than {MAX_GRANTS} grants");
        if let Some(grant) = grants.iter().find(|grant| grant.comes_with_exec()) {
            bail!("`{name}` is given {grant}, which is each user's own choice; take it out");
        }
    }
    Ok(())
}

/// By a rename, so that a link of this name is replaced and not followed.
pub(super) fn write(directory: &Path, plugins: &BTreeMap<String, Locked>) -> Result<()> {
    let replace = || -> Result<()> {
        check(plugins)?;
        let text = render(plugins);
        ensure!(text.len() as u64 <= MAX_BYTES, "it would be over {} MiB", MAX_BYTES >> 20);
        let ordinary = Permissions::from_mode(0o666);
        let mut draft = tempfile::Builder::new().permissions(ordinary).tempfile_in(directory)?;
        draft.write_all(text.as_bytes())?;
        draft.persist(directory.join(NAME))?;
        Ok(())
    };
    replace().with_context(|| format!("cannot write {NAME}"))
}

/// Sorted, and with a line for each grant, so that a change is easy to review.
fn render(plugins: &BTreeMap<String, Locked>) -> String {
    let mut text = format!("{HEADING}\nversion = {FORMAT}\n");
    for (name, Locked { source, sha256, grants }) in plugins {
        let is_bare = name.is_ascii() && !name.contains('.');
        let key = if is_bare { name.clone() } else { quoted(name) };
        let mut lines: Vec<_> =
            grants.iter().map(|grant| format!("\n    {},", quoted(&grant.to_string()))).collect();
        lines.sort();
        lines.dedup();
        let grants = if lines.is_empty() { String::new() } else { lines.concat() + "\n" };
        text += &format!(
            "\n[plugins.{key}]\nsource = {}\nsha256 = \"{sha256}\"\ngrants = [{grants}]\n",
            quoted(source)
        );
    }
    text
}

/// TOML's escapes include JSON's, and it wants one more character escaped.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007f")
}
