//! Finds one workspace's sessions.
//!
//! Their files are in a directory that is named after the workspace's path. A second one, named
//! after its inode, has links to them, so that they are still found once the workspace is renamed.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use mortise_log::OrLog;
use sha2::{Digest, Sha256};

use crate::Header;
use crate::format::Kind;
use crate::log::Log;
use crate::scan::Scan;

pub struct Shelf {
    /// Holds every workspace's.
    sessions: PathBuf,
    own: PathBuf,
    /// `None` on a disk that keeps no times of birth, since inodes are used again.
    links: Option<PathBuf>,
}

/// A session on another workspace's shelf.
pub struct Stray {
    pub path: PathBuf,
    /// Where it was started, unless that directory is gone.
    pub workspace: Option<PathBuf>,
}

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
        Self {
            sessions: sessions.to_owned(),
            own: sessions.join(format!("{name:.40}-{}", hex::encode(&hash[..8]))),
            links: identity(workspace).map(|it| sessions.join("by-inode").join(it)),
        }
    }

    pub fn path_for(&self, header: &Header) -> PathBuf {
        self.own.join(header.file_name())
    }

    pub fn latest(&self) -> Option<PathBuf> {
        self.files().into_iter().next().map(|(_, path)| path)
    }

    pub fn find(&self, id: &str) -> Option<PathBuf> {
        self.files().into_iter().map(|(_, path)| path).find(|path| id_of(path) == id)
    }

    /// Looks through all the shelves.
    pub fn find_stray(&self, id: &str) -> Option<Stray> {
        let shelves = entries(&self.sessions).filter(|shelf| !shelf.ends_with("scratch"));
        let mut files = shelves.flat_map(|shelf| entries(&shelf));
        let path = files.find(|path| is_session(path) && id_of(path) == id)?;
        let workspace = header(&path).map(|it| PathBuf::from(it.cwd)).filter(|it| it.is_dir());
        Some(Stray { path, workspace })
    }

    /// Notes that a session belongs to this workspace, whatever the workspace is called later: one
    /// on its shelf, or one from another shelf whose workspace is gone.
    pub fn keep(&self, path: &Path, header: &Header) {
        let is_orphan = || path.starts_with(&self.sessions) && !Path::new(&header.cwd).exists();
        if (path.starts_with(&self.own) || is_orphan()) && path.exists() {
            self.link(path).or_warn("note whose session this is");
        }
    }

    fn link(&self, path: &Path) -> io::Result<()> {
        let (Some(links), Some(name)) = (&self.links, path.file_name()) else { return Ok(()) };
        DirBuilder::new().recursive(true).mode(0o700).create(links)?;
        // Relative, so that Mortise's home can be moved too.
        let target = Path::new("../..").join(path.strip_prefix(&self.sessions).unwrap_or(path));
        match symlink(target, links.join(name)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            linked => linked,
        }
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
        let linked = self.links.iter().flat_map(|links| entries(links)).filter_map(|link| {
            Some(self.sessions.join(fs::read_link(link).ok()?.strip_prefix("../..").ok()?))
        });
        let paths = entries(&self.own).chain(linked.filter(|path| !path.starts_with(&self.own)));
        let files = paths.filter(|path| is_session(path)).filter_map(|path| {
            let metadata = path.metadata().ok().filter(|it| it.len() > 0)?;
            Some((metadata.modified().ok()?, path))
        });
        let mut files: Vec<_> = files.collect();
        files.sort_by_cached_key(|file| Reverse(file.clone()));
        files
    }
}

/// Stays the same when a directory is renamed, or moved within its disk.
fn identity(directory: &Path) -> Option<String> {
    let metadata = directory.metadata().ok()?;
    let birth = metadata.created().ok()?.duration_since(UNIX_EPOCH).ok()?;
    (!birth.is_zero()).then(|| format!("{}-{}", metadata.ino(), birth.as_nanos()))
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_session(path: &Path) -> bool {
    path.extension().is_some_and(|kind| kind == "jsonl")
}

fn header(path: &Path) -> Option<Header> {
    Scan::of(&Log::peek(path).ok()?, |_| true).ok()?.header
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
