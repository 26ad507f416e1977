//! `write`.

use std::fs;
use std::path::Path;

use mortise_sdk::files::Draft;
use mortise_sdk::{Context, Output, Result, ensure, seen, tool};
use mortise_text::SpliceError;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::{Document, MAX_BYTES, change};
use crate::line_breaks::{has_bare_crs, keep_line_breaks};
use crate::target::Target;
use crate::unseen;

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Relative or absolute
    path: String,
    /// All of its text
    content: String,
}

/// Creates a file and its directories, or replaces all of one that you have read. To change part of a file use edit. An existing file keeps its mode, encoding and line endings.
#[tool(needs = ["write:*", "env:HOME"])]
fn write(Args { path, content }: Args) -> Result<Output> {
    ensure!(
        content.len() as u64 <= MAX_BYTES,
        "the content is over the limit of {} MiB.",
        MAX_BYTES >> 20
    );
    let is_directory = matches!(path.rsplit_once('/'), Some((_, "" | "." | "..")));
    ensure!(!is_directory, "{path} names a directory. Give a file's name.");
    let target = Target::to_write(&path)?;
    if let Some(directory) = target.path.parent().filter(|_| !target.path.exists()) {
        // A directory that is made for it must not be the twin of one that is there.
        let missing = directory.ancestors().take_while(|it| *it != Path::new("") && !it.exists());
        if let Some(first) = missing.last() {
            Target { path: first.into(), note: None }.check_for_twins()?;
        }
        unseen::check_creation(&target)?;
        fs::create_dir_all(directory)
            .with_context(|| format!("cannot create {}", directory.display()))?;
    }
    let output = change(&target, |draft| {
        let save = if target.path.exists() { replace } else { create };
        save(&target, draft, &content)
    })?;
    seen::mark(&target.path)?;
    Ok(output)
}

fn create(target: &Target, draft: Draft, content: &str) -> Result<Option<Output>> {
    unseen::check_creation(target)?;
    let details =
        Document::default().save(target, draft, content.as_bytes(), content.as_bytes())?;
    let said = format!("Created {target} ({} bytes).", content.len());
    Ok(details.map(|details| Output::text(said).with_details(&details)))
}

fn replace(target: &Target, draft: Draft, content: &str) -> Result<Option<Output>> {
    let old = Document::open(target)?;
    ensure!(
        !old.has_stray_bytes() || !content.contains('\u{fffd}'),
        "{target} has bytes that are not text, and the content has \u{fffd} where they could not be shown. Writing that would lose them. Use edit."
    );
    let content = if old.saved.is_marked() {
        content.strip_prefix('\u{feff}').unwrap_or(content)
    } else {
        content
    };
    // Content that has a CR of its own was written with its line breaks in mind.
    // A file with CRs but none at its end is a progress bar's output, not lines.
    let is_as_meant =
        content.contains('\r') || (has_bare_crs(&old.text) && !old.text.ends_with(b"\r"));
    let text = if is_as_meant {
        content.into()
    } else {
        keep_line_breaks(&old.text, 0..old.text.len(), content)
    };
    if text != old.text {
        unseen::check_replacement(target, &old)?;
    }
    let (bytes, note) =
        match old.saved.encode(&old.text, &[(0..old.text.len(), text.clone())], &text) {
            Ok(bytes) => (bytes, old.saved.note()),
            Err(error) => {
                let cause = match error {
                    SpliceError::Unheld(c) => format!(", which cannot hold {c:?}"),
                    SpliceError::Entangled => String::new(),
                };
                let name = old.saved.encoding().name();
                (text.as_slice().into(), format!(" It was in {name}{cause}, and is now UTF-8."))
            }
        };
    let details = old.save(target, draft, &text, &bytes)?;
    let said = format!("Replaced {target} ({} bytes).{note}", bytes.len());
    Ok(details.map(|details| Output::text(said).with_details(&details)))
}
