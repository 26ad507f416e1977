//! Puts what a call did to files on its result.

use std::sync::Arc;

use mortise_core::{Content, FileChanges, ToolResult};
use mortise_undo::Recording;

/// The receipt has the rest.
const MAX_NAMED: usize = 8;

pub(super) async fn add_to(result: &mut ToolResult, recording: &Arc<Recording>) {
    let changes = finish(recording).await;
    result.content.extend(remark(&changes).map(Content::text));
    *result.receipt.changes = changes;
}

pub(super) async fn finish(recording: &Arc<Recording>) -> FileChanges {
    if !recording.is_open() {
        return recording.finish();
    }
    let recording = Arc::clone(recording);
    tokio::task::spawn_blocking(move || recording.finish()).await.unwrap_or_default()
}

/// A model may not know what its command deleted. It need not know of git's bookkeeping.
fn remark(FileChanges { deleted, not_kept, .. }: &FileChanges) -> Option<String> {
    let deleted = sentence(
        "Deleted",
        deleted.iter().filter(|it| FileChanges::git_directory_of(it).is_none()),
    );
    let lost = sentence("The user cannot undo this for", not_kept.keys());
    let sentences: Vec<_> = deleted.into_iter().chain(lost).collect();
    (!sentences.is_empty()).then(|| format!("[{}]", sentences.join(". ")))
}

fn sentence<'a>(start: &str, mut paths: impl Iterator<Item = &'a String>) -> Option<String> {
    let named: Vec<_> = paths.by_ref().take(MAX_NAMED).map(|path| format!("{path:.200}")).collect();
    let more = if paths.next().is_some() { ", and more" } else { "" };
    (!named.is_empty()).then(|| format!("{start}: {}{more}", named.join(", ")))
}
