//! What lies outside the sandbox, for capabilities to open onto.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::files::HardLinks;
use crate::net::Network;
use crate::{Database, Limits, Scratch, SecretSource};

/// What all the calls of a run share.
pub struct World {
    /// Absolute and free of links.
    pub workspace: PathBuf,
    pub databases: BTreeMap<String, Database>,
    /// The variables that `env:` can give.
    pub variables: BTreeMap<String, String>,
    pub limits: Limits,
    pub(crate) network: Network,
}

impl World {
    /// A world with no databases and no variables, under the default limits.
    pub fn new(workspace: PathBuf, secrets: SecretSource) -> Self {
        Self {
            workspace,
            databases: BTreeMap::new(),
            variables: BTreeMap::new(),
            limits: Limits::default(),
            network: Network::new(secrets),
        }
    }
}

/// What the calls of one plugin share.
pub struct Tenant {
    pub scratch: Arc<Scratch>,
    pub(crate) state_file: PathBuf,
    pub(crate) hard_links: HardLinks,
}

impl Tenant {
    pub fn new(scratch: Arc<Scratch>, state_file: PathBuf) -> Self {
        Self { scratch, state_file, hard_links: HardLinks::default() }
    }
}
