//! What each plugin keeps between calls: its scratch space, state and jail.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mortise_sandbox::{PluginResources, Scratch};

use crate::Source;
use crate::cache::sha256;

#[derive(Clone, Debug)]
pub enum ScratchPlace {
    /// The workspace is `/tmp` itself.
    Nowhere,
    /// For this run, in the system's temporary directory.
    Temporary(PathBuf),
    /// In a private directory that outlives the run.
    Kept(PathBuf),
}

pub struct Tenants {
    state_directory: PathBuf,
    place: ScratchPlace,
    /// The bundled plugins share theirs.
    bundled_scratch: Option<Arc<Scratch>>,
    by_plugin: HashMap<String, Arc<PluginResources>>,
}

impl Tenants {
    /// The name of the bundled plugins' scratch space, in a directory where it is kept.
    pub const BUNDLED_SCRATCH: &str = "bundled";

    pub fn new(state_directory: PathBuf, place: ScratchPlace) -> Self {
        Self { state_directory, place, bundled_scratch: None, by_plugin: HashMap::new() }
    }

    /// State and scratch space follow a plugin's path, so they outlive a rebuild but are closed to
    /// a namesake elsewhere.
    pub fn state_file(state_directory: &Path, plugin: &Source) -> PathBuf {
        state_directory.join(identity(plugin) + ".sqlite")
    }

    pub(crate) fn get(&mut self, plugin: &Source) -> Arc<PluginResources> {
        let tenant = self.by_plugin.entry(identity(plugin)).or_insert_with_key(|identity| {
            let scratch = match plugin.is_bundled() {
                true => Arc::clone(
                    self.bundled_scratch
                        .get_or_insert_with(|| self.place.scratch(Self::BUNDLED_SCRATCH)),
                ),
                false => self.place.scratch(identity),
            };
            Arc::new(PluginResources::new(scratch, Self::state_file(&self.state_directory, plugin)))
        });
        Arc::clone(tenant)
    }

    pub(crate) fn move_scratch(&mut self, directory: PathBuf) {
        if !matches!(self.place, ScratchPlace::Nowhere) {
            *self = Self::new(self.state_directory.clone(), ScratchPlace::Kept(directory));
        }
    }
}

impl ScratchPlace {
    fn scratch(&self, owner: &str) -> Arc<Scratch> {
        Arc::new(match self {
            Self::Nowhere => Scratch::none(),
            Self::Temporary(directory) => Scratch::inside(directory),
            Self::Kept(directory) => Scratch::at(directory.join(owner)),
        })
    }
}

fn identity(plugin: &Source) -> String {
    match plugin.file() {
        None => plugin.name.clone(),
        Some(path) => {
            format!("{}@{:.16}", plugin.name, sha256(path.as_os_str().as_encoded_bytes()))
        }
    }
}
