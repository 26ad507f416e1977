//! Finds the session that the user means.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mortise_session::{Header, Listing, Session, Shelf, Stray};

use crate::{Home, UsageError, sweep};

/// A path may also be the id of one of the workspace's sessions.
#[derive(Clone, Debug, Default)]
pub enum SessionChoice {
    #[default]
    New,
    /// Nothing is written, for this session or any that the conversation starts later.
    Unsaved,
    /// The workspace's latest, or a new one if it has none.
    Latest,
    /// Made if it is missing.
    File(PathBuf),
    Fork(PathBuf),
}

/// The sessions of one workspace.
///
/// ```no_run
/// let sessions = mortise::Sessions::of(&mortise::Home::locate()?, None)?;
/// let latest = sessions.peek(None)?;
/// println!("{:?} is the latest of {}", latest.path(), sessions.list().len());
/// # anyhow::Ok(())
/// ```
pub struct Sessions {
    shelf: Shelf,
    scratch: PathBuf,
    workspace: PathBuf,
}

/// Holds a directory for each session's scratch space.
pub(crate) fn scratch_root(home: &Home) -> PathBuf {
    home.sessions().join("scratch")
}

impl Sessions {
    /// The current directory's by default.
    pub fn of(home: &Home, workspace: Option<&Path>) -> Result<Self> {
        let workspace = workspace.map_or_else(std::env::current_dir, Path::canonicalize);
        let workspace = workspace.context("cannot find the working directory")?;
        Ok(Self {
            shelf: Shelf::new(&home.sessions(), &workspace),
            scratch: scratch_root(home),
            workspace,
        })
    }

    /// Where the scratch space of this name is kept.
    pub(crate) fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.join(name)
    }

    /// Ties the session's file to its workspace, which may be renamed, and to its scratch space,
    /// which can go when the file has.
    pub(crate) fn record(&self, session: &Session) {
        if let Some(path) = session.path() {
            self.shelf.keep(path, session.header());
            sweep::record_session(&self.scratch(&session.header().scratch), path);
        }
    }

    /// The latest first.
    pub fn list(&self) -> Vec<Listing> {
        self.shelf.list()
    }

    /// Reads a session, the latest by default, without taking it over.
    pub fn peek(&self, name: Option<&Path>) -> Result<Session> {
        let path = name.map_or_else(
            || self.shelf.latest().context("this directory has no session"),
            |name| self.locate(name),
        );
        Session::peek(&path?)
    }

    /// `entry` is where to go on from, if not the end.
    pub(crate) fn open(&self, choice: &SessionChoice, entry: Option<&str>) -> Result<Session> {
        let header = self.header();
        let mut session = match choice {
            SessionChoice::New => self.create(header, true),
            SessionChoice::Unsaved => self.create(header, false),
            SessionChoice::Latest => match self.shelf.latest() {
                Some(path) => Session::open(&path, header)?,
                None => {
                    let mut session = self.create(header, true);
                    session.warnings.push(
                        "this directory has no session to continue, so this is a new one".into(),
                    );
                    session
                }
            },
            SessionChoice::File(name) => Session::open(&self.locate(name)?, header)?,
            SessionChoice::Fork(name) => self.peek(Some(name))?,
        };
        if entry.is_some() {
            session.branch(entry).map_err(|error| UsageError(error.to_string()))?;
        }
        if matches!(choice, SessionChoice::Fork(_)) {
            self.fork(&session, true)
        } else {
            Ok(session)
        }
    }

    pub(crate) fn header(&self) -> Header {
        Header::new(&self.workspace)
    }

    pub(crate) fn create(&self, header: Header, is_saved: bool) -> Session {
        let path = is_saved.then(|| self.shelf.path_for(&header));
        Session::new(header, path)
    }

    pub(crate) fn fork(&self, session: &Session, is_saved: bool) -> Result<Session> {
        let header = self.header();
        let path = is_saved.then(|| self.shelf.path_for(&header));
        session.fork(header, path)
    }

    /// A mistyped id must not quietly start an empty session in a file of that name.
    pub(crate) fn locate(&self, name: &Path) -> Result<PathBuf> {
        let is_id =
            |name: &&str| name.len() >= 8 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let Some(id) = name.to_str().filter(is_id) else { return Ok(name.to_owned()) };
        let lower = id.to_lowercase();
        if let Some(path) = self.shelf.find(&lower) {
            return Ok(path);
        }
        let remedy = match self.shelf.find_stray(&lower) {
            Some(Stray { path, workspace: None }) => return Ok(path),
            Some(Stray { path, workspace: Some(other) }) => format!(
                "it was started in {}. Go there, or to use it here name its file, {}",
                other.display(),
                path.display()
            ),
            None => "`mortise session list` shows them".into(),
        };
        Err(UsageError(format!("this directory has no session `{id}`; {remedy}")).into())
    }
}
