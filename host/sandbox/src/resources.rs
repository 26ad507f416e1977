//! What lies outside the sandbox, for capabilities to open onto.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, OnceLock, Weak};

use mortise_core::Observer;
use mortise_jail::Published;
use mortise_permissions::Permissions;
use parking_lot::Mutex;

use crate::files::{HardLinks, Seen};
use crate::net::Network;
use crate::process::{Job, Programs};
use crate::{Conversation, Database, ImportCache, Limits, Scratch, SecretSource};

/// What all the calls of a run share.
pub struct RunResources {
    /// Absolute and free of links.
    pub workspace: PathBuf,
    pub permissions: Permissions,
    pub databases: BTreeMap<String, Database>,
    /// Where exports are kept as SQLite files.
    pub imports: ImportCache,
    /// The variables that `env:` can give.
    pub variables: BTreeMap<String, String>,
    pub limits: Limits,
    pub jail: JailOptions,
    pub undo_store: PathBuf,
    pub seen: Seen,
    /// Hears what plugins tell the user, and of hooks that fail.
    pub observer: Observer,
    /// It holds these resources. Empty where tools are called with no model.
    pub conversation: OnceLock<Weak<dyn Conversation>>,
    pub(crate) network: Network,
    pub(crate) job_count: AtomicU32,
    /// What the user has agreed could not be undone, and is not asked about again.
    pub(crate) accepted_risks: Mutex<HashSet<String>>,
}

impl RunResources {
    /// With no databases and no variables, under the default limits.
    pub fn new(workspace: PathBuf, permissions: Permissions, secrets: SecretSource) -> Self {
        Self {
            workspace,
            permissions,
            databases: BTreeMap::new(),
            imports: ImportCache::default(),
            variables: BTreeMap::new(),
            limits: Limits::default(),
            jail: JailOptions::default(),
            undo_store: PathBuf::new(),
            seen: Seen::default(),
            observer: Arc::new(|_| {}),
            conversation: OnceLock::new(),
            network: Network::new(secrets),
            job_count: AtomicU32::new(0),
            accepted_risks: Mutex::default(),
        }
    }
}

#[derive(Clone, Default)]
pub struct JailOptions {
    /// Run native programs with the user's own rights.
    pub disabled: bool,
    /// Ports in the jail to forward to this machine's loopback.
    pub published: Arc<Published>,
    /// The user's home directory.
    pub home: PathBuf,
    /// A private directory for what toolchains write to their caches.
    pub cache: PathBuf,
    /// Where `mortise trust` keeps its records.
    pub trust_records: PathBuf,
}

/// What the calls of one plugin share.
pub struct PluginResources {
    pub scratch: Arc<Scratch>,
    pub state_file: PathBuf,
    /// Its programs keep what they download there, and have no use for the user's caches.
    pub has_own_home: bool,
    pub(crate) hard_links: HardLinks,
    pub(crate) programs: Programs,
}

impl PluginResources {
    pub fn new(scratch: Arc<Scratch>, state_file: PathBuf) -> Self {
        Self {
            scratch,
            state_file,
            has_own_home: false,
            hard_links: HardLinks::default(),
            programs: Programs::default(),
        }
    }

    pub fn jobs(&self) -> Vec<Arc<Job>> {
        self.programs.jobs.all()
    }
}
