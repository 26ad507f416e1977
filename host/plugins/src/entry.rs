//! One component that loaded, or one MCP server.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use mortise_permissions::PluginId;
use mortise_policy::Capability;
use mortise_sandbox::{CommandComponent, Linked, Plugin};
use tokio::sync::OnceCell;

use crate::cache::read_unchanged;
use crate::definition::MAX_NAME_LENGTH;
use crate::dispatch::Backend;
use crate::servers::Listed;
use crate::{Cache, Offer, Source, ToolDefinition};

pub struct Entry {
    pub source: Source,
    pub sha256: String,
    pub offer: Offer,
    pub(crate) server: Option<Listed>,
    cache: Arc<Cache>,
    /// Filled by the first call, so that start-up pays nothing for tools that go unused.
    linked: OnceCell<Linked>,
}

impl Entry {
    /// `on_compile` is told first if the component is new to the cache, and will take a while.
    pub async fn load(
        cache: &Arc<Cache>,
        source: Source,
        on_compile: &(dyn Fn(&Source) + Sync),
    ) -> Result<Self> {
        let mut entry = Self::new(cache, source)?;
        if entry.source.is_bundled_command() {
            entry.offer.is_command = true;
            return Ok(entry);
        }
        entry.offer = match entry.cache.offer(&entry.sha256) {
            Some(cached) => cached,
            None => {
                on_compile(&entry.source);
                entry.register().await?
            }
        };
        Ok(entry)
    }

    /// A bundled plugin whose tool will not be offered, and which therefore is not compiled.
    pub(crate) fn unbound(cache: &Arc<Cache>, source: Source) -> Result<Self> {
        let mut entry = Self::new(cache, source)?;
        entry.offer.tools.push(ToolDefinition::unbound(&entry.source.name));
        Ok(entry)
    }

    fn new(cache: &Arc<Cache>, source: Source) -> Result<Self> {
        let sha256 = cache.digest(&source)?;
        let cache = Arc::clone(cache);
        Ok(Self {
            source,
            sha256,
            offer: Offer::default(),
            server: None,
            cache,
            linked: OnceCell::new(),
        })
    }

    /// Unless it `is_direct`, its offer is empty, and the catalog reads its tools when they are wanted.
    pub(crate) fn of_server(cache: &Arc<Cache>, listed: Listed, is_direct: bool) -> Self {
        let tools = if is_direct { listed.definitions() } else { Vec::new() };
        Self {
            source: listed.source().clone(),
            sha256: listed.id().sha256.unwrap_or_default(),
            offer: Offer { tools, ..Offer::default() },
            server: Some(listed),
            cache: Arc::clone(cache),
            linked: OnceCell::new(),
        }
    }

    /// Whether it is a server whose tools stay out of the request, for the shell's `tool` to reach.
    pub fn is_in_shell(&self) -> bool {
        self.offer.tools.is_empty()
            && self.server.as_ref().is_some_and(|it| it.known.head.count > 0)
    }

    /// All that it can be granted.
    pub fn needs(&self) -> Vec<Capability> {
        self.server.as_ref().map_or_else(|| self.offer.needs(), |listed| listed.server.needs())
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        self.server.as_ref().map_or(self, |listed| listed)
    }

    pub fn id(&self) -> PluginId {
        let sha256 = (!self.source.is_bundled()).then(|| self.sha256.clone());
        PluginId { name: self.source.name.clone(), sha256 }
    }

    /// A legal name for its tool that starts with its own.
    pub(crate) fn qualified(&self, tool: &str) -> String {
        let plugin = self.source.name.replace(['.', '-'], "_");
        let lead = if plugin.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
        let room = MAX_NAME_LENGTH.saturating_sub(lead.len() + 1 + tool.len());
        format!("{lead}{plugin:.room$}_{tool}").chars().take(MAX_NAME_LENGTH).collect()
    }

    /// The name in its offer of the tool that the catalog has as `offered`.
    pub(crate) fn own_name<'a>(&'a self, offered: &'a str) -> &'a str {
        let mut names = self.offer.tools.iter().map(|tool| tool.spec.name.as_str());
        let exact = names.clone().find(|name| *name == offered);
        exact.or_else(|| names.find(|name| self.qualified(name) == offered)).unwrap_or(offered)
    }

    async fn register(&self) -> Result<Offer> {
        let mut offer = Offer::default();
        let registrations = match self.linked().await? {
            Linked::Plugin(plugin) => plugin.init(|one| Offer::default().add(one)).await?,
            Linked::Command(_) => {
                offer.is_command = true;
                Vec::new()
            }
            Linked::Plain(component) => {
                let described = component.describe(&read_unchanged(&self.source, &self.sha256)?)?;
                offer.is_plain = true;
                offer.left_out = described.left_out;
                described.tools
            }
        };
        registrations.iter().try_for_each(|one| offer.add(one)).map_err(|cause| anyhow!(cause))?;
        self.cache.keep_offer(&self.sha256, &offer)?;
        Ok(offer)
    }

    pub(crate) async fn plugin(&self) -> Result<&Plugin> {
        let Linked::Plugin(plugin) = self.linked().await? else {
            bail!("it was not made with the SDK")
        };
        Ok(plugin)
    }

    pub(crate) async fn command(&self) -> Result<&CommandComponent> {
        let Linked::Command(command) = self.linked().await? else { bail!("it is not a command") };
        Ok(command)
    }

    pub(crate) async fn linked(&self) -> Result<&Linked> {
        let link = || async {
            let (cache, source, sha256) =
                (Arc::clone(&self.cache), self.source.clone(), self.sha256.clone());
            tokio::task::spawn_blocking(move || cache.link(&source, &sha256)).await?
        };
        self.linked.get_or_try_init(link).await
    }
}
