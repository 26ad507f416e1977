//! What lasts between calls: the run's resources, and each plugin's scratch space, state and jail.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mortise_sandbox::{Job, PluginResources, RunResources, Scratch};
use mortise_servers::Client;
use parking_lot::{Mutex, MutexGuard};

use crate::{Source, ToolChoices};

/// The name of the bundled plugins' scratch space, in a directory where it is kept.
pub const BUNDLED_SCRATCH: &str = "bundled";

#[derive(Clone, Debug)]
pub enum ScratchPlace {
    /// The workspace is `/tmp` itself.
    Nowhere,
    /// For this run, in the system's temporary directory.
    Temporary(PathBuf),
    /// In a private directory that outlives the run.
    Kept(PathBuf),
}

pub struct Resources {
    pub(crate) run: Arc<RunResources>,
    pub(crate) state_directory: PathBuf,
    /// Holds a directory for each MCP server.
    pub server_directory: PathBuf,
    pub(crate) tool_choices: ToolChoices,
    plugins: Mutex<Plugins>,
}

struct Plugins {
    place: ScratchPlace,
    /// The bundled plugins share theirs.
    bundled_scratch: Option<Arc<Scratch>>,
    by_storage_name: HashMap<String, Arc<PluginResources>>,
}

impl Resources {
    pub fn new(run: RunResources, state_directory: PathBuf, place: ScratchPlace) -> Self {
        let server_directory = state_directory.with_file_name("servers");
        Self {
            run: Arc::new(run),
            state_directory,
            server_directory,
            tool_choices: ToolChoices::default(),
            plugins: Plugins::new(place).into(),
        }
    }

    pub(crate) fn of(&self, plugin: &Source) -> Arc<PluginResources> {
        let Plugins { place, bundled_scratch, by_storage_name } = &mut *self.plugins();
        let resources = by_storage_name.entry(plugin.storage_name()).or_insert_with_key(|name| {
            let scratch = match plugin.is_bundled() {
                true => {
                    bundled_scratch.get_or_insert_with(|| place.scratch(BUNDLED_SCRATCH)).clone()
                }
                false if plugin.is_server() => {
                    Scratch::at(Client::scratch(&self.server_directory.join(name))).into()
                }
                false => place.scratch(name),
            };
            let mut resources =
                PluginResources::new(scratch, plugin.state_file(&self.state_directory));
            resources.has_own_home = plugin.is_server();
            Arc::new(resources)
        });
        Arc::clone(resources)
    }

    pub(crate) fn move_scratch(&self, directory: &Path) {
        let mut plugins = self.plugins();
        if !matches!(plugins.place, ScratchPlace::Nowhere) {
            let directory = self.run.permissions.rules().places.real(directory);
            *plugins = Plugins::new(ScratchPlace::Kept(directory));
        }
    }

    pub(crate) fn jobs(&self) -> Vec<Arc<Job>> {
        let mut jobs: Vec<_> =
            self.plugins().by_storage_name.values().flat_map(|it| it.jobs()).collect();
        jobs.sort_by_key(|job| job.number);
        jobs
    }

    /// Ends each jail that no call is using.
    pub(crate) fn end_programs(&self) {
        self.plugins().by_storage_name.clear();
    }

    fn plugins(&self) -> MutexGuard<'_, Plugins> {
        self.plugins.lock()
    }
}

impl Plugins {
    fn new(place: ScratchPlace) -> Self {
        Self { place, bundled_scratch: None, by_storage_name: HashMap::new() }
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
