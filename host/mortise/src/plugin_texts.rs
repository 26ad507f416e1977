//! The skills and templates that plugins bring. They are unpacked as files, to be used like the user's.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use mortise_log::OrLog;
use mortise_plugins::{Catalog, Entry};
use mortise_store::create_private_directory;

use crate::Home;

/// Another Mortise may be running with an earlier build.
const KEPT_TIME: Duration = Duration::from_hours(30 * 24);

/// Each holds one plugin's `skills` and `prompts`.
pub(crate) fn directories(home: &Home, catalog: &Catalog) -> Vec<PathBuf> {
    with_texts(catalog).map(|plugin| directory(home, plugin)).collect()
}

/// Makes those that are missing, and gives what the user should be told of any that could not be.
pub(crate) fn unpack(home: &Home, catalog: &Catalog) -> Vec<String> {
    let failure = |plugin: &Entry| {
        let error = write(&directory(home, plugin), plugin).err()?;
        Some(format!(
            "the skills and templates of {} are missing: {error:#}",
            plugin.source.label()
        ))
    };
    with_texts(catalog).filter_map(failure).collect()
}

fn with_texts(catalog: &Catalog) -> impl Iterator<Item = &Entry> {
    catalog.plugins.iter().map(|plugin| &**plugin).filter(|plugin| !plugin.offer.texts.is_empty())
}

fn directory(home: &Home, plugin: &Entry) -> PathBuf {
    // No tool may follow a link that is in Mortise's home.
    let texts = home.plugin_texts();
    texts
        .canonicalize()
        .unwrap_or(texts)
        .join(&plugin.source.name)
        .join(format!("{:.12}", plugin.sha256))
}

/// All or nothing. It also sweeps up after the plugin's earlier builds.
fn write(directory: &Path, plugin: &Entry) -> Result<()> {
    if directory.exists() {
        return Ok(());
    }
    let builds = directory.parent().context("it has no place")?;
    create_private_directory(builds)?;
    let draft = tempfile::tempdir_in(builds)?;
    for (path, text) in &plugin.offer.texts {
        let file = draft.path().join(path);
        file.parent().into_iter().try_for_each(fs::create_dir_all)?;
        fs::write(file, text)?;
    }
    // Another Mortise may have just done the same.
    fs::rename(draft.path(), directory)
        .or_else(|error| if directory.exists() { Ok(()) } else { Err(error) })?;
    for other in fs::read_dir(builds)?.flatten() {
        let written = other.metadata().and_then(|found| found.modified());
        if written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_TIME)) {
            fs::remove_dir_all(other.path()).or_debug("remove a plugin's old texts");
        }
    }
    Ok(())
}
