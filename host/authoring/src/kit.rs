//! The SDKs, templates and WIT files that the build script embedded.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::Language;

/// Where in a project its SDK goes. Each build renews it, so it always matches this Mortise.
pub(crate) const DIRECTORY: &str = ".mortise";

static FILES: &[(&str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/kit.rs"));

pub(crate) fn write_sdk(project: &Path, language: Language) -> Result<()> {
    let (sdk, template) = (format!("sdk/{language}/"), format!("sdk/{language}/template/"));
    let is_wanted = |name: &str| {
        !name.starts_with("sdk/") || (name.starts_with(&sdk) && !name.starts_with(&template))
    };
    let kit = project.join(DIRECTORY);
    remove_outdated(&kit, &sdk)?;
    FILES
        .iter()
        .filter(|(name, _)| is_wanted(name))
        .try_for_each(|(name, bytes)| write(&kit.join(name), bytes))
}

/// What an older Mortise left at the top of the SDK would be compiled beside what replaced it.
fn remove_outdated(kit: &Path, sdk: &str) -> Result<()> {
    for entry in fs::read_dir(kit.join(sdk)).into_iter().flatten().flatten() {
        let name = format!("{sdk}{}", entry.file_name().display());
        if entry.path().is_file() && FILES.iter().all(|(known, _)| *known != name) {
            fs::remove_file(entry.path()).with_context(|| format!("cannot remove {name}"))?;
        }
    }
    Ok(())
}

/// A template's `.in` files are named so to keep tools from taking them for this repository's own.
pub(crate) fn write_template(project: &Path, language: Language, name: &str) -> Result<()> {
    for (file, bytes) in FILES {
        if let Some(file) = file.strip_prefix(&format!("sdk/{language}/template/")) {
            let text = String::from_utf8_lossy(bytes).replace("{{name}}", name);
            write(&project.join(file.trim_end_matches(".in")), text.as_bytes())?;
        }
    }
    Ok(())
}

/// Leaves a file that is already right alone, or compilers would build it again.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    let written =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, bytes));
    written.with_context(|| format!("cannot write {}", path.display()))
}
