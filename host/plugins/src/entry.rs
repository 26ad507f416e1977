//! One component that loaded, or one MCP server.

use std::fs;
use std::sync::Arc;

use anyhow::{Result, bail};
use mortise_log::OrLog;
use mortise_permissions::PluginId;
use mortise_policy::Capability;
use mortise_sandbox::{CommandComponent, Declaration, Described, Linked, Plugin};
use mortise_store::write_whole;
use tokio::sync::OnceCell;

use crate::cache::read_unchanged;
use crate::definition::MAX_NAME_LENGTH;
use crate::dispatch::Backend;
use crate::servers::Listed;
use crate::{Cache, Offer, Source, sha256};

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
    /// Compiles the component only if nothing else will say what it offers. `on_compile` is then told
    /// first, since that takes a while.
    pub async fn load(
        cache: &Arc<Cache>,
        source: Source,
        on_compile: &(dyn Fn(&Source) + Sync),
    ) -> Result<Self> {
        let mut entry = Self::new(cache, source)?;
        if entry.source.is_bundled_command() {
            entry.offer.is_command = true;
        } else if let Some(cached) = cache.offer(&entry.sha256) {
            entry.offer = cached;
        } else {
            entry.offer = entry.learn_offer(on_compile).await?;
            cache.keep_offer(&entry.sha256, &entry.offer).or_warn("keep what a plugin offers");
        }
        Ok(entry)
    }

    /// Like [`Self::load`], but fails now if the component could not be run later.
    pub async fn load_compiled(
        cache: &Arc<Cache>,
        source: Source,
        on_compile: &(dyn Fn(&Source) + Sync),
    ) -> Result<Self> {
        let entry = Self::load(cache, source, on_compile).await?;
        if entry.is_uncompiled() {
            on_compile(&entry.source);
        }
        entry.linked().await?;
        Ok(entry)
    }

    /// Writes what it registers into its file, so that a machine need not compile it to know that.
    pub async fn declare(&self) -> Result<()> {
        let (Linked::Plugin(plugin), Some(file)) = (self.linked().await?, self.source.file())
        else {
            return Ok(());
        };
        let mut wasm = read_unchanged(&self.source, &self.sha256)?;
        Declaration::append(&mut wasm, plugin.init(Offer::check).await?)?;
        self.cache.share_code(&self.sha256, &sha256(&wasm));
        let permissions = fs::metadata(file)?.permissions();
        write_whole(file, &wasm)?;
        Ok(fs::set_permissions(file, permissions)?)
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

    /// Whether its first use will wait for the compiler.
    pub(crate) fn is_uncompiled(&self) -> bool {
        !self.linked.initialized()
            && self.source.file().is_some()
            && !self.cache.has_code(&self.sha256)
    }

    async fn learn_offer(&self, on_compile: &(dyn Fn(&Source) + Sync)) -> Result<Offer> {
        if self.source.is_bundled() {
            if let Some(linked) = self.blocking(|cache, it, _| cache.link_shipped(it)).await? {
                return self.register(&linked).await;
            }
        } else {
            let read = |_: &Cache, source: &Source, digest: &str| {
                Declaration::read(&read_unchanged(source, digest)?, Offer::check)
            };
            match self.blocking(read).await? {
                Some(Declaration::Command) => return Ok(Offer::of_command()),
                Some(Declaration::Plugin(registrations)) => return Offer::of(&registrations),
                None => {}
            }
        }
        on_compile(&self.source);
        self.register(self.linked().await?).await
    }

    async fn register(&self, linked: &Linked) -> Result<Offer> {
        match linked {
            Linked::Plugin(plugin) => Offer::of(&plugin.init(Offer::check).await?),
            Linked::Command(_) => Ok(Offer::of_command()),
            Linked::Plain(component) => {
                let Described { tools, left_out } =
                    component.describe(&read_unchanged(&self.source, &self.sha256)?)?;
                Ok(Offer { is_plain: true, left_out, ..Offer::of(&tools)? })
            }
        }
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
        self.linked.get_or_try_init(|| self.blocking(Cache::link)).await
    }

    /// Runs `work` off the main thread, with the source and its digest.
    async fn blocking<T: Send + 'static>(
        &self,
        work: fn(&Cache, &Source, &str) -> Result<T>,
    ) -> Result<T> {
        let cache = Arc::clone(&self.cache);
        let source = self.source.clone();
        let sha256 = self.sha256.clone();
        tokio::task::spawn_blocking(move || work(&cache, &source, &sha256)).await?
    }
}
