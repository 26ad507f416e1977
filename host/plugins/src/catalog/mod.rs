//! Which plugins loaded, and which of their tools are on offer.

mod commands;
mod foreign;
mod servers;

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures_util::{StreamExt, stream};
use mortise_core::{ToolCall, ToolSpec};
use mortise_policy::{Capability, Name, is_name};
use mortise_servers::PREFIX;

pub use self::commands::PluginCommand;
use crate::discovery::Stamp;
use crate::dispatch::{Backend, Schema};
use crate::servers::Listed;
use crate::{Cache, Entry, Server, Source, ToolDefinition};

/// Compiling one plugin has stretches that use a single core, and a second plugin fills them.
const COMPILED_AT_ONCE: usize = 2;

/// The user's say in which tools are offered.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Offer these and no others.
    pub only: Option<Vec<String>>,
    /// Bundled tools that a plugin's tool of the same name may displace.
    pub replace: Vec<String>,
    /// The names of the bound databases.
    pub databases: Vec<String>,
    /// No tool may call another, so the shell reaches no server's.
    pub denies_nested_calls: bool,
}

pub struct Catalog {
    pub plugins: Vec<Arc<Entry>>,
    /// Every tool of those plugins, offered or not, but for those that only the shell reaches.
    pub tools: Vec<Tool>,
    pub problems: Vec<Problem>,
    cache: Arc<Cache>,
    selection: Selection,
    servers: Vec<Arc<Server>>,
    in_shell: OnceLock<Vec<Tool>>,
    /// Each file that was looked at, as it was just before it was read.
    stamps: Vec<(PathBuf, Option<Stamp>)>,
}

pub struct Tool {
    pub plugin: Arc<Entry>,
    pub spec: ToolSpec,
    pub needs: Vec<Capability>,
    pub withheld: Option<Withheld>,
    pub(crate) time_limit: Duration,
    writes_with: Option<String>,
    pub(crate) schema: OnceLock<Result<Schema, String>>,
}

impl Tool {
    pub(crate) fn backend(&self) -> &dyn Backend {
        self.plugin.backend()
    }

    pub(crate) fn is_sequential_in(&self, call: &ToolCall) -> bool {
        self.spec.sequential && !self.only_reads_in(call)
    }

    /// Whether it is of any use to a caller that may change nothing. The sandbox holds the shell, and
    /// a tool that writes only on request, to that. Nothing could hold a server's tool.
    pub(crate) fn can_only_read(&self) -> bool {
        !self.spec.sequential
            || self.writes_with.is_some()
            || (self.runs_programs() && !self.plugin.source.is_server())
    }

    pub(crate) fn runs_programs(&self) -> bool {
        self.needs.iter().any(|need| matches!(need, Capability::Exec(_)))
    }

    pub(crate) fn needs_in(&self, call: &ToolCall) -> Cow<'_, [Capability]> {
        if !self.only_reads_in(call) {
            return Cow::Borrowed(&self.needs);
        }
        let reading = |need: &Capability| match need {
            Capability::Write(tree) => Capability::Read(tree.clone()),
            other => other.clone(),
        };
        self.needs.iter().map(reading).collect()
    }

    fn only_reads_in(&self, call: &ToolCall) -> bool {
        let is_absent = |name| call.arguments.get(name).is_none_or(serde_json::Value::is_null);
        self.writes_with.as_ref().is_some_and(is_absent)
    }
}

/// Why a tool is not offered. Such a tool holds no name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Withheld {
    Unbound(Name),
    NotSelected,
    Replaced,
}

/// A plugin that did not load.
#[derive(Debug)]
pub struct Problem {
    pub source: Source,
    pub cause: anyhow::Error,
}

impl Catalog {
    /// Loads `sources` in order; a name goes to the first that claims it. `on_compile` is told
    /// before each plugin that will take a while.
    pub async fn load(
        cache: Cache,
        sources: Vec<Source>,
        selection: Selection,
        on_compile: &(dyn Fn(&Source) + Sync),
    ) -> Result<Self> {
        let cache = Arc::new(cache);
        let mut catalog = Self::empty(Arc::clone(&cache), selection, &sources);
        let load = |source: Source| Entry::load(&cache, source, on_compile);
        let loads: Vec<_> = sources.iter().cloned().map(load).collect();
        let loaded: Vec<_> = stream::iter(loads).buffered(COMPILED_AT_ONCE).collect().await;
        for (source, plugin) in sources.into_iter().zip(loaded) {
            match plugin.and_then(|plugin| catalog.add(Arc::new(plugin))) {
                Ok(()) => {}
                Err(cause) if source.is_bundled() => {
                    return Err(cause.context(format!("cannot load {}", source.label())));
                }
                Err(cause) => catalog.problems.push(Problem { source, cause }),
            }
        }
        catalog.problems.iter().for_each(|problem| tracing::warn!("{problem}"));
        for Tool { spec, withheld, .. } in &catalog.tools {
            withheld
                .iter()
                .for_each(|why| tracing::debug!("`{}` is not offered: {why}", spec.name));
        }
        Ok(catalog)
    }

    /// `None` if no file or server has changed. Otherwise the new catalog, in which a plugin whose
    /// new file is broken stays as it was, and a message for each change.
    pub(crate) async fn reload(&self, sources: Vec<Source>) -> Option<(Self, Vec<String>)> {
        let mut updates = Vec::new();
        for server in &self.servers {
            updates.extend(server.update().await);
        }
        let is_current = self.plugins.iter().flat_map(|it| &it.server).all(Listed::is_current);
        if is_current && stamps(&sources) == self.stamps {
            return None;
        }
        let (mut next, mut news) =
            (Self::empty(Arc::clone(&self.cache), self.selection.clone(), &sources), updates);
        for gone in self
            .plugins
            .iter()
            .filter(|old| !old.source.is_server())
            .filter(|old| sources.iter().all(|source| source.file() != old.source.file()))
        {
            news.push(format!("{} is gone, and its tools with it", gone.source.label()));
        }
        for source in sources {
            let old = self
                .plugins
                .iter()
                .find(|old| old.source.name == source.name && old.source.file() == source.file());
            let is_same = source.file().is_none_or(|file| {
                next.stamps.iter().any(|stamp| stamp.0 == file && self.stamps.contains(stamp))
            });
            let added = match old {
                Some(old) if is_same => next.add(Arc::clone(old)),
                _ => (Entry::load(&self.cache, source.clone(), &|_| {}).await)
                    .and_then(|plugin| next.add(Arc::new(plugin))),
            };
            match added {
                Ok(()) if is_same && old.is_some() => {}
                Ok(()) => news.push(format!("loaded {}", source.label())),
                Err(cause)
                    if !is_same && old.is_some_and(|old| next.add(Arc::clone(old)).is_ok()) =>
                {
                    news.push(format!(
                        "{}. Its last version stays in use",
                        Problem { source, cause }
                    ));
                }
                Err(cause) => {
                    let problem = next.problems.push_mut(Problem { source, cause });
                    news.extend((!is_same || old.is_some()).then(|| problem.to_string()));
                }
            }
        }
        Some((next.with_servers(self.servers.clone()), news))
    }

    /// Whether `plugins` could join this catalog, each in place of any of its name that is a file.
    pub fn check_fit(&self, plugins: &[Arc<Entry>]) -> Result<()> {
        let mut trial = Self::empty(Arc::clone(&self.cache), self.selection.clone(), &[]);
        let others = self.plugins.iter().filter(|other| {
            let is_fixed = other.source.file().is_none() && !other.source.gives_way();
            is_fixed || plugins.iter().all(|plugin| plugin.source.name != other.source.name)
        });
        others.chain(plugins).try_for_each(|one| trial.add(Arc::clone(one)))
    }

    /// Of the plugins that loaded, and those that did not.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let loaded = self.plugins.iter().map(|plugin| &plugin.source);
        loaded
            .chain(self.problems.iter().map(|problem| &problem.source))
            .map(|source| &*source.name)
    }

    pub fn cache(&self) -> &Arc<Cache> {
        &self.cache
    }

    pub(crate) fn commands(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.plugins.iter().filter(|plugin| plugin.offer.is_command)
    }

    pub fn offered(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().filter(|tool| tool.withheld.is_none())
    }

    /// The offered tool of this name, or what to do instead.
    pub fn find(&self, name: &str) -> Result<&Tool, String> {
        if let Some(tool) = self.offered().find(|tool| tool.spec.name == name) {
            return Ok(tool);
        }
        let in_shell = if name.starts_with(PREFIX) { self.in_shell() } else { &[] };
        if let Some(tool) = in_shell.iter().find(|tool| tool.spec.name == name) {
            return Ok(tool);
        }
        let offered: Vec<_> = self.offered().map(|tool| tool.spec.name.as_str()).collect();
        let instead = match offered[..] {
            [] => "No tools are available.".to_owned(),
            _ if !in_shell.is_empty() => "In bash, `tool --search WORDS` finds one.".to_owned(),
            _ => format!("The tools are: {}.", offered.join(", ")),
        };
        Err(
            match self
                .tools
                .iter()
                .find(|tool| tool.spec.name == name)
                .and_then(|tool| tool.withheld.as_ref())
            {
                Some(reason) => format!("The tool `{name}` is not offered: {reason}. {instead}"),
                None => format!("There is no tool named `{name:.100}`. {instead}"),
            },
        )
    }

    fn empty(cache: Arc<Cache>, selection: Selection, sources: &[Source]) -> Self {
        Self {
            plugins: Vec::new(),
            tools: Vec::new(),
            problems: Vec::new(),
            cache,
            selection,
            servers: Vec::new(),
            in_shell: OnceLock::new(),
            stamps: stamps(sources),
        }
    }

    /// Changes nothing if it fails.
    fn add(&mut self, plugin: Arc<Entry>) -> Result<()> {
        let name = &plugin.source.name;
        ensure!(
            is_name(name),
            "the plugin name `{name}` is illegal; rename the file with letters, digits, _, - and . only"
        );
        if let Some(other) = self.plugins.iter().find(|other| other.source.name == *name) {
            let what = if plugin.source.is_server() { "server" } else { "file" };
            bail!(
                "the plugin name `{name}` is taken by {}; rename the {what}",
                other.source.label()
            );
        }
        let tools: Vec<_> = plugin
            .offer
            .tools
            .iter()
            .map(|tool| self.tool(&plugin, self.under_free_name(&plugin, tool)))
            .collect();

        let offered = tools.iter().filter(|tool| tool.withheld.is_none());
        let displaced =
            offered.map(|tool| self.claim(&tool.spec.name)).collect::<Result<Vec<_>>>()?;
        for index in displaced.into_iter().flatten() {
            self.tools[index].withheld = Some(Withheld::Replaced);
        }
        self.tools.extend(tools);
        self.plugins.push(plugin);
        Ok(())
    }

    fn tool(
        &self,
        plugin: &Arc<Entry>,
        ToolDefinition { spec, needs, seconds, works_unbound, writes_with }: ToolDefinition,
    ) -> Tool {
        Tool {
            plugin: Arc::clone(plugin),
            withheld: self
                .selection
                .withholds(&spec.name, if works_unbound { &[] } else { &needs }),
            writes_with,
            schema: OnceLock::new(),
            time_limit: Duration::from_secs(seconds.into()),
            spec,
            needs,
        }
    }

    /// Checks that a tool name can be had, and gives the place of the tool that must yield it.
    fn claim(&self, name: &str) -> Result<Option<usize>> {
        let Some(index) =
            self.tools.iter().position(|tool| tool.spec.name == name && tool.withheld.is_none())
        else {
            return Ok(None);
        };
        let holder = &self.tools[index].plugin.source;
        let taken = format!("the tool name `{name}` is taken by {}", holder.label());
        ensure!(holder.is_bundled(), "{taken}; rename one of the tools");
        ensure!(
            holder.gives_way() || self.selection.replace.iter().any(|tool| tool == name),
            "{taken}; rename the tool, or pass --replace {name}"
        );
        Ok(Some(index))
    }
}

fn stamps(sources: &[Source]) -> Vec<(PathBuf, Option<Stamp>)> {
    sources.iter().filter_map(|source| Some((source.file()?.to_owned(), source.stamp()))).collect()
}

impl Selection {
    fn withholds(&self, tool: &str, needs: &[Capability]) -> Option<Withheld> {
        if self.only.as_ref().is_some_and(|only| !only.iter().any(|name| name == tool)) {
            return Some(Withheld::NotSelected);
        }
        needs.iter().find_map(|need| match need {
            Capability::Sql(Name::Any) if self.databases.is_empty() => {
                Some(Withheld::Unbound(Name::Any))
            }
            Capability::Sql(wanted @ Name::Exact(name)) if !self.databases.contains(name) => {
                Some(Withheld::Unbound(wanted.clone()))
            }
            _ => None,
        })
    }
}

impl fmt::Display for Withheld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unbound(Name::Any) => {
                f.write_str("it needs a database; bind one with --db NAME=FILE")
            }
            Self::Unbound(name) => {
                write!(f, "its database is not bound; bind it with --db {name}=FILE")
            }
            Self::NotSelected => f.write_str("--tools leaves it out"),
            Self::Replaced => f.write_str("a plugin replaces it"),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} did not load: {:#}", self.source.label(), self.cause)
    }
}
