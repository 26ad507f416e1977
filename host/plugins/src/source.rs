//! Where plugins come from.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use mortise_servers::McpServer;

use crate::discovery::Stamp;
use crate::sha256;

/// Over ten times the size of a plugin that carries a Python runtime.
pub const MAX_PLUGIN_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// The file's stem, or a server's name in rules.
    pub name: String,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Bundled {
        packed: &'static [u8],
        packed_code: &'static [u8],
        sha256: &'static str,
        is_command: bool,
        gives_way: bool,
    },
    File(PathBuf),
    Server(Arc<McpServer>),
}

impl Source {
    /// The plugin at `path`, or the `.wasm` files directly in it, by name.
    pub fn discover(path: &Path) -> Result<Vec<Self>> {
        let context = || format!("cannot read plugins from {}", path.display());
        let mut files = vec![path.to_owned()];
        if fs::metadata(path).with_context(context)?.is_dir() {
            let entries = fs::read_dir(path).with_context(context)?.map(|entry| Ok(entry?.path()));
            files = entries.collect::<Result<_>>().with_context(context)?;
            files.retain(|file| {
                let is_plugin = file.extension().is_some_and(|it| it.eq_ignore_ascii_case("wasm"))
                    && !file.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".");
                if !is_plugin {
                    tracing::debug!(?file, "skipped: a plugin is NAME.wasm, with no dot in front");
                }
                is_plugin
            });
            files.sort();
        }
        let source = |file: PathBuf| Self {
            name: file.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            origin: Origin::File(file),
        };
        Ok(files.into_iter().map(source).collect())
    }

    pub fn file(&self) -> Option<&Path> {
        match &self.origin {
            Origin::Bundled { .. } | Origin::Server(_) => None,
            Origin::File(path) => Some(path),
        }
    }

    pub fn is_bundled(&self) -> bool {
        matches!(self.origin, Origin::Bundled { .. })
    }

    pub fn is_server(&self) -> bool {
        matches!(self.origin, Origin::Server(_))
    }

    /// Such a one has nothing to register, and is unpacked when it first runs.
    pub(crate) fn is_bundled_command(&self) -> bool {
        matches!(self.origin, Origin::Bundled { is_command: true, .. })
    }

    /// Whether a file can take its name, or that of one of its tools, unasked.
    pub(crate) fn gives_way(&self) -> bool {
        matches!(self.origin, Origin::Bundled { gives_way: true, .. })
    }

    /// The file's path, or which bundled plugin or server this is.
    pub fn label(&self) -> String {
        match &self.origin {
            Origin::Bundled { .. } => format!("the bundled plugin `{}`", self.name),
            Origin::File(path) => path.display().to_string(),
            Origin::Server(server) => format!("the MCP server `{}`", server.name()),
        }
    }

    /// Names its state and scratch space. Those follow a plugin's path, so they outlive a rebuild
    /// but are closed to a namesake elsewhere.
    pub(crate) fn storage_name(&self) -> String {
        match &self.origin {
            Origin::Bundled { .. } => self.name.clone(),
            Origin::Server(server) => server.storage_name(),
            Origin::File(path) => {
                format!("{}@{:.16}", self.name, sha256(path.as_os_str().as_encoded_bytes()))
            }
        }
    }

    pub fn state_file(&self, state_directory: &Path) -> PathBuf {
        state_directory.join(self.storage_name() + ".sqlite")
    }

    /// `None` for a bundled plugin, or a file that cannot be reached.
    pub(crate) fn stamp(&self) -> Option<Stamp> {
        fs::metadata(self.file()?).ok().as_ref().map(Stamp::of)
    }

    /// What a bundled plugin was compiled to when Mortise was built.
    pub(crate) fn machine_code(&self) -> Result<Vec<u8>> {
        let Origin::Bundled { packed_code, .. } = &self.origin else { bail!("it is not bundled") };
        Ok(zstd::bulk::decompress(packed_code, MAX_PLUGIN_BYTES as usize)?)
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        let path = match &self.origin {
            Origin::Bundled { packed, .. } => return unpack(packed, &self.machine_code()?),
            Origin::Server(_) => bail!("it is an MCP server"),
            Origin::File(path) => path,
        };
        let found = fs::metadata(path)?;
        ensure!(found.is_file(), "it is not a regular file");
        ensure!(
            found.len() <= MAX_PLUGIN_BYTES,
            "it is over the limit of {} MiB; build it without debug information",
            MAX_PLUGIN_BYTES >> 20
        );
        let mut wasm = Vec::new();
        File::open(path)?.take(MAX_PLUGIN_BYTES).read_to_end(&mut wasm)?;
        Ok(wasm)
    }
}

fn unpack(packed: &[u8], prefix: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    zstd::Decoder::with_ref_prefix(packed, prefix)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}
