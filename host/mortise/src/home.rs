//! Where Mortise keeps the user's things.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;

/// The directories of Mortise's config, plugins, sessions and caches. Each is made on first use.
///
/// ```
/// let home = mortise::Home::at("/srv/agent".as_ref())?;
/// assert!(home.config().ends_with("agent/config.toml"));
/// # anyhow::Ok(())
/// ```
#[derive(Clone, Debug)]
pub struct Home {
    /// The user's own home directory.
    pub(crate) user: PathBuf,
    config: PathBuf,
    data: PathBuf,
    cache: PathBuf,
    /// The usual directories, which hold secrets even while `MORTISE_HOME` points elsewhere.
    usual: [PathBuf; 3],
}

impl Home {
    /// The platform's usual directories, or all under `MORTISE_HOME`.
    pub fn locate() -> Result<Self> {
        Self::new(
            std::env::var_os("MORTISE_HOME")
                .filter(|root| !root.is_empty())
                .as_deref()
                .map(Path::new),
        )
    }

    /// All under `root`.
    pub fn at(root: &Path) -> Result<Self> {
        Self::new(Some(root))
    }

    fn new(root: Option<&Path>) -> Result<Self> {
        let base =
            etcetera::choose_base_strategy().context("cannot find the home directory; set HOME")?;
        let usual = [base.config_dir(), base.data_dir(), base.cache_dir()]
            .map(|directory| directory.join("mortise"));
        let [config, data, cache] = match root {
            Some(root) => {
                let root = std::path::absolute(root)?;
                [root.clone(), root.clone(), root.join("cache")]
            }
            None => usual.clone(),
        };
        Ok(Self { user: base.home_dir().to_owned(), config, data, cache, usual })
    }

    pub fn config(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn plugins(&self) -> PathBuf {
        self.config.join("plugins")
    }

    /// The one part that tools may read.
    pub fn skills(&self) -> PathBuf {
        self.config.join("skills")
    }

    pub fn sessions(&self) -> PathBuf {
        self.data.join("sessions")
    }

    pub(crate) fn grants(&self) -> PathBuf {
        self.data.join("grants.json")
    }

    pub(crate) fn installed(&self) -> PathBuf {
        self.data.join("installed.json")
    }

    pub(crate) fn mcp_servers(&self) -> PathBuf {
        self.config.join("mcp.json")
    }

    /// Holds a directory for each MCP server.
    pub(crate) fn servers(&self) -> PathBuf {
        self.data.join("servers")
    }

    pub(crate) fn secrets(&self) -> PathBuf {
        self.data.join("secrets.json")
    }

    pub(crate) fn keys(&self) -> PathBuf {
        self.data.join("keys.json")
    }

    pub(crate) fn prompt_history(&self) -> PathBuf {
        self.data.join("history.json")
    }

    pub(crate) fn state(&self) -> PathBuf {
        self.data.join("state")
    }

    pub fn compiled(&self) -> PathBuf {
        self.cache.join("compiled")
    }

    /// Agent files that a sub-agent can take as its role.
    pub(crate) fn roles(&self) -> PathBuf {
        self.config.join("agents")
    }

    /// The skills and templates that plugins bring, as files.
    pub(crate) fn plugin_texts(&self) -> PathBuf {
        self.cache.join("texts")
    }

    pub(crate) fn imports(&self) -> PathBuf {
        self.cache.join("imports")
    }

    pub(crate) fn toolchain_caches(&self) -> PathBuf {
        self.cache.join("toolchains")
    }

    /// What `mortise trust` tells the jails that are running.
    pub fn trust_records(&self) -> PathBuf {
        self.data.join("trusted")
    }

    pub(crate) fn undo_store(&self) -> PathBuf {
        self.data.join("undo")
    }

    /// Where `MORTISE_LOG` writes while the terminal interface is up.
    pub fn logs(&self) -> PathBuf {
        self.data.join("logs")
    }

    /// Every part by name, since any of them may be a link to somewhere else.
    pub(crate) fn parts(&self) -> impl Iterator<Item = PathBuf> {
        let directories = [&self.config, &self.data, &self.cache].into_iter().chain(&self.usual);
        let files = [
            self.config(),
            self.plugins(),
            self.grants(),
            self.installed(),
            self.mcp_servers(),
            self.servers(),
            self.secrets(),
            self.keys(),
            self.prompt_history(),
            self.state(),
            self.sessions(),
            self.compiled(),
            self.roles(),
            self.plugin_texts(),
            self.imports(),
            self.trust_records(),
            self.logs(),
            self.undo_store(),
        ];
        directories.map(|directory| Path::to_owned(directory)).chain(files)
    }
}
