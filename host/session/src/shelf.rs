//! The directory that holds one workspace's sessions.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use crate::Header;
use crate::format::Kind;
use crate::log::Log;
use crate::scan::Scan;

pub struct Shelf(PathBuf);

#[derive(Clone, Debug)]
pub struct Listing {
    pub path: PathBuf,
    pub id: String,
    pub modified: SystemTime,
    /// The start of the first prompt, or why the file cannot be read.
    pub title: String,
}

impl Shelf {
    /// The name says whose it is, and the hash keeps namesakes apart.
    pub fn new(sessions: &Path, workspace: &Path) -> Self {
        let name = workspace.file_name().unwrap_or_default().to_string_lossy();
        let hash = Sha256::digest(workspace.as_os_str().as_encoded_bytes());
        Self(sessions.join(format!("{name:.40}-{}", hex::encode(&hash[..8]))))
    }

    pub fn path_for(&self, header: &Header) -> PathBuf {
        self.0.join(header.file_name())
    }

    pub fn latest(&self) -> Option<PathBuf> {
        self.files().into_iter().next().map(|(_, path)| path)
    }

    pub fn find(&self, id: &str) -> Option<PathBuf> {
        self.files().into_iter().map(|(_, path)| path).find(|path| id_of(path) == id)
    }

    /// The latest first. Only the start of each file is read.
    pub fn list(&self) -> Vec<Listing> {
        let listing = |(modified, path): (SystemTime, PathBuf)| {
            let title = title(&path).unwrap_or_else(|error| format!("({error})"));
            Listing { id: id_of(&path).into(), path, modified, title }
        };
        self.files().into_iter().map(listing).collect()
    }

    fn files(&self) -> Vec<(SystemTime, PathBuf)> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let files = entries.filter_map(|entry| {
            let (path, metadata) = (entry.path(), entry.metadata().ok()?);
            (path.extension()? == "jsonl" && metadata.len() > 0)
                .then_some((metadata.modified().ok()?, path))
        });
        let mut files: Vec<_> = files.collect();
        files.sort_by_cached_key(|file| Reverse(file.clone()));
        files
    }
}

fn id_of(path: &Path) -> &str {
    let stem = path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
    stem.rsplit_once('_').map_or(stem, |(_, id)| id)
}

fn title(path: &Path) -> anyhow::Result<String> {
    let log = Log::peek(path)?;
    let scan = Scan::of(&log, |node| node.kind == Kind::User)?;
    let Some(node) = scan.tree.nodes.last().filter(|node| node.kind == Kind::User) else {
        return Ok(String::new());
    };
    Ok(format!("{:.200}", node.kind.message(log.reader().line(&node.span)?)?.text().trim()))
}
