//! `config.toml`, which lives in Mortise's home and never in a workspace.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use mortise_agent::Retries;
use mortise_core::ThinkingLevel;
use mortise_policy::{UserRule, is_name};
use mortise_providers::{Api, Deadlines, Provider};
use mortise_sandbox::Limits;
use mortise_servers::Written;
use mortise_session::CompactionSettings;
use mortise_session::prompt::{Accept, read_text};
use mortise_store::create_private_directory;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::Home;

const FORMAT: u32 = 1;
/// Room to describe thousands of models.
const MAX_BYTES: usize = 1 << 20;

/// The user's `config.toml`. The default is that of a user who has none.
///
/// ```no_run
/// let config = mortise::Config::load(&mortise::Home::locate()?)?;
/// # anyhow::Ok(())
/// ```
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    version: Option<u32>,
    pub(crate) model: Option<String>,
    pub(crate) base_url: Option<String>,
    pub(crate) api: Option<Api>,
    pub(crate) context_window: Option<NonZero<u64>>,
    pub(crate) thinking: Option<ThinkingLevel>,
    pub(crate) providers: BTreeMap<String, Provider>,
    pub(crate) requests: RequestSettings,
    pub(crate) compaction: CompactionSettings,
    pub(crate) plugins: Vec<PathBuf>,
    pub(crate) allow: Vec<UserRule>,
    pub(crate) deny: Vec<UserRule>,
    pub(crate) databases: BTreeMap<String, String>,
    pub(crate) mcp_servers: BTreeMap<String, Written>,
    pub(crate) limits: LimitSettings,
    pub(crate) undo: UndoSettings,
    pub terminal: TerminalSettings,
    /// Where the file is. Its relative plugin and database paths start here, so that changing
    /// directory cannot load a workspace's plugins.
    #[serde(skip)]
    pub(crate) directory: PathBuf,
    /// Where the stored keys are.
    #[serde(skip)]
    pub(crate) home: Option<Home>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LimitSettings {
    call_seconds: Option<Seconds>,
    memory_mib: Option<NonZero<u16>>,
    query_seconds: Option<Seconds>,
    query_rows: Option<NonZero<u32>>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct UndoSettings {
    pub(crate) enabled: bool,
    pub(crate) quota_mib: NonZero<u32>,
}

impl Default for UndoSettings {
    fn default() -> Self {
        Self { enabled: true, quota_mib: const { NonZero::new(10 << 10).unwrap() } }
    }
}

/// The config's `[terminal]`.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TerminalSettings {
    /// Whether prompts are stored for later sessions to recall. By default they are.
    pub history: bool,
    bell: bool,
    bell_seconds: Seconds,
}

impl Default for TerminalSettings {
    fn default() -> Self {
        Self { history: true, bell: true, bell_seconds: Seconds(Duration::from_secs(15)) }
    }
}

impl TerminalSettings {
    /// How long the user must have been away for the bell to ring, unless it is off.
    pub fn bell_after(&self) -> Option<Duration> {
        self.bell.then_some(self.bell_seconds.0)
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RequestSettings {
    retries: Option<u32>,
    backoff_seconds: Option<Seconds>,
    max_wait_seconds: Option<Seconds>,
    first_token_seconds: Option<Seconds>,
    idle_seconds: Option<Seconds>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Seconds(Duration);

impl Config {
    /// A missing file gives the defaults.
    pub fn load(home: &Home) -> Result<Self> {
        let path = home.config();
        let config = read(&path).and_then(|text| match text.as_str() {
            "" => Ok(Self::default()),
            text => Self::parse(text),
        });
        let mut config = config.with_context(|| format!("cannot use {}", path.display()))?;
        config.directory = path.with_file_name("");
        config.home = Some(home.clone());
        config.plugins =
            config.plugins.iter().map(|path| from_base(&config.directory, path)).collect();
        Ok(config)
    }

    /// Adds `model` to the file, and any `tables`. The user's own text stays as it is, and so
    /// nothing is written if it already has one of these keys.
    pub fn remember(home: &Home, model: &str, tables: &str) -> Result<()> {
        let path = fs::canonicalize(home.config()).unwrap_or_else(|_| home.config());
        let write = || -> Result<()> {
            let text = format!("model = {}\n{}\n{tables}", quoted(model), read(&path)?);
            Self::parse(&text)?;
            ensure!(!path.exists() || path.is_file(), "it is not a regular file");
            let directory = path.with_file_name("");
            create_private_directory(&directory)?;
            let mut draft = tempfile::NamedTempFile::new_in(directory)?;
            writeln!(draft, "{}", text.trim_end())?;
            draft.as_file().sync_data()?;
            draft.persist(&path)?;
            Ok(())
        };
        write().with_context(|| format!("cannot add to {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let config: Self = parse_versioned(text, FORMAT)?;
        ensure!(config.version != Some(0), "the first format is version = 1");
        if let Some(name) = config.databases.keys().find(|name| !is_name(name)) {
            anyhow::bail!("the database name `{name}` is illegal; use letters, digits, _, - and .");
        }
        crate::servers::check_config(&config.mcp_servers)?;
        let is_reserved =
            |name: &&String| !is_name(name) || ["custom", "script"].contains(&name.as_str());
        if let Some(name) = config.providers.keys().find(is_reserved) {
            anyhow::bail!(
                "a provider cannot be named `{name}`; choose another name of letters, digits, _, - and ."
            );
        }
        Ok(config)
    }
}

/// A missing file is an empty one.
fn read(path: &Path) -> Result<String> {
    let is_missing = |error: &io::Error| error.kind() == io::ErrorKind::NotFound;
    match read_text(path, MAX_BYTES, Accept::Regular) {
        Err(error) if error.downcast_ref().is_some_and(is_missing) => Ok(String::new()),
        text => text,
    }
}

/// As a TOML string, whose escapes include JSON's.
pub(crate) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Reads TOML whose `version`, if it has one, must not be above `format`.
pub(crate) fn parse_versioned<T: DeserializeOwned>(text: &str, format: u32) -> Result<T> {
    // The parser's own display quotes the line, which can hold a database's password.
    let explain = |error: toml::de::Error| {
        let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
        anyhow::anyhow!("line {line}: {}", error.message().trim())
    };
    // A newer format's keys would look like misspellings, so its version is read first.
    let table: toml::Table = toml::from_str(text).map_err(explain)?;
    let version = table.get("version").and_then(toml::Value::as_integer).unwrap_or(format.into());
    ensure!(
        version <= format.into(),
        "it has format {version}, from a newer Mortise; upgrade to use it"
    );
    toml::from_str(text).map_err(explain)
}

pub(crate) fn from_base(base: &Path, path: &Path) -> PathBuf {
    if path.starts_with("~") { path.to_owned() } else { base.join(path) }
}

impl LimitSettings {
    pub(crate) fn resolve(&self) -> Limits {
        let default = Limits::default();
        Limits {
            time: self.call_seconds.map(|seconds| seconds.0),
            memory_bytes: self
                .memory_mib
                .map_or(default.memory_bytes, |mib| usize::from(mib.get()) << 20),
            query_time: self.query_seconds.map_or(default.query_time, |seconds| seconds.0),
            query_rows: self.query_rows.map_or(default.query_rows, |rows| rows.get() as usize),
        }
    }
}

impl RequestSettings {
    pub(crate) fn retries(&self) -> Retries {
        let default = Retries::default();
        Retries {
            attempts: self.retries.unwrap_or(default.attempts),
            backoff: self.backoff_seconds.map_or(default.backoff, |seconds| seconds.0),
            max_wait: self.max_wait_seconds.map_or(default.max_wait, |seconds| seconds.0),
        }
    }

    pub(crate) fn deadlines(&self) -> Deadlines {
        let default = Deadlines::default();
        Deadlines {
            first_token: self.first_token_seconds.map_or(default.first_token, |seconds| seconds.0),
            idle: self.idle_seconds.map_or(default.idle, |seconds| seconds.0),
        }
    }
}

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        let in_range = (0.001..=86_400.0).contains(&seconds);
        in_range
            .then(|| Self(Duration::from_secs_f64(seconds)))
            .ok_or("give a number of seconds from 0.001 to 86400")
    }
}
