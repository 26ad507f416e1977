//! Builds the dispatcher from the user's configuration and a front end's options.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use mortise_permissions::{Permissions, Places, Rules, StoredGrants};
use mortise_plugins::{
    Cache, Catalog, Discovery, Dispatcher, Installed, Origin, Resources, ScratchPlace, Selection,
    Source,
};
use mortise_policy::{Capability, Name};
use mortise_sandbox::{Database, ImportCache, JailOptions, Published, RunResources, Scratch};
use mortise_undo::Undo;

use crate::{
    Config, Home, Options, Secrets, UsageError, config, defaults, plugin_texts, servers, skills,
    sweep,
};

/// The bundled plugin whose tools need a user and a model.
const FOR_CONVERSATIONS: &str = "agent";

/// Also gives what the user should be told of the MCP servers and the plugins' texts.
pub(crate) async fn open(
    home: &Home,
    config: &Config,
    options: Options,
    on_compile: &(dyn Fn(&Source) + Sync),
) -> Result<(Dispatcher, Vec<String>)> {
    let places = places(home, &options)?;
    let databases = bind_databases(config, &options, &places)?;
    let selection = Selection {
        only: options.tools.clone(),
        replace: options.replace.clone(),
        databases: databases.keys().cloned().collect(),
        denies_nested_calls: (config.deny.iter().chain(&options.deny))
            .any(|rule| rule.capability == Capability::Tool(Name::Any)),
    };
    let named: Vec<_> =
        config.plugins.iter().chain(&options.plugins).map(|path| places.absolute(path)).collect();
    let mut discovery = discovery(home, &named, &places);
    discovery.bundled.retain(|it| !(options.is_for_clients && it.name == FOR_CONVERSATIONS));
    let sources = discovery.sources().map_err(|error| UsageError(format!("{error:#}")))?;

    // Any other plugin file is covered by its directory.
    let links = sources
        .iter()
        .filter_map(Source::file)
        .filter(|file| file.is_symlink())
        .map(Path::to_owned);
    let in_use: Vec<_> = named
        .into_iter()
        .chain(links)
        .chain(options.read_only.clone())
        .chain(options.mcp_configs.iter().map(|file| places.absolute(file)))
        .chain(defaults::database_files(&databases, &places))
        .collect();
    let mut rules = rules(home, config, &options, &places, &in_use);
    let catalog =
        Catalog::load(Cache::open(home.compiled())?, sources, selection, on_compile).await?;
    let mut warnings = plugin_texts::unpack(home, &catalog);
    for directory in plugin_texts::directories(home, &catalog) {
        rules.give_own_place(&Capability::read(directory));
    }
    let catalog =
        catalog.with_servers(servers::gather(home, config, &options, &places, &mut warnings)?);
    options.check_names(&catalog, true)?;
    let has_undo = config.undo.enabled && !options.no_undo;
    let undo = has_undo.then(|| undo(home, config, &rules));
    let mut permissions =
        Permissions::load(rules, StoredGrants::at(home.grants()), options.approver.clone())?;
    for guard in permissions.granted_guards() {
        if installed(home, &places).pins()?.contains_key(&guard) {
            permissions.require_guard(guard);
        }
    }

    let secrets = Secrets::of(home);
    let secrets = Box::new(move |name: &str| secrets.get(name));
    let mut run = RunResources::new(places.workspace.clone(), permissions, secrets);
    run.databases = databases;
    run.observer = options.observer.clone().unwrap_or(run.observer);
    run.imports = ImportCache::at(home.imports());
    run.undo_store = places.real(&home.undo_store());
    run.variables = defaults::variables();
    run.limits = config.limits.resolve();
    run.jail = JailOptions {
        disabled: options.no_jail,
        published: Arc::new(Published::new(options.publish.clone())),
        home: places.home.clone(),
        cache: home.toolchain_caches(),
        trust_records: home.trust_records(),
    };

    let scratch = match &options.scratch {
        _ if places.workspace == Path::new(Scratch::GUEST_PATH) => ScratchPlace::Nowhere,
        Some(directory) => ScratchPlace::Kept(places.real(directory)),
        None => ScratchPlace::Temporary(places.real(&std::env::temp_dir())),
    };
    let mut resources = Resources::new(run, home.state(), scratch);
    resources.server_directory = places.real(&home.servers());
    let dispatcher =
        Dispatcher::new(catalog, discovery, resources, undo, sweep::trim_after_call(home));
    if !options.inspect_only {
        dispatcher.check_hooks().await?;
    }
    if !options.inspect_only && !options.starts_no_servers {
        warnings.extend(servers::list_new(&dispatcher, &options).await);
        let named = options.check_names(&dispatcher.catalog(), false);
        named.map_err(|UsageError(cause)| {
            UsageError([&[cause], &warnings[..]].concat().join("\n"))
        })?;
    }
    Ok((dispatcher, warnings))
}

pub(crate) fn places(home: &Home, options: &Options) -> Result<Places> {
    let workspace =
        options.workspace.clone().map_or_else(std::env::current_dir, |path| path.canonicalize());
    let places = Places {
        workspace: workspace.context("cannot find the working directory")?,
        home: home.user.clone(),
    };
    Ok(Places { home: places.real(&home.user), ..places })
}

/// The workspace's undo history, with no plugins loaded.
pub(crate) fn undo_alone(home: &Home, config: &Config, options: &Options) -> Result<Arc<Undo>> {
    let places = places(home, options)?;
    Ok(undo(home, config, &rules(home, config, options, &places, &[])))
}

fn undo(home: &Home, config: &Config, rules: &Rules) -> Arc<Undo> {
    Undo::new(mortise_undo::Settings {
        directory: home.undo_store(),
        quota_bytes: u64::from(config.undo.quota_mib.get()) << 20,
        workspace: rules.places.workspace.clone(),
        is_hidden: Box::new(rules.private_paths()),
    })
}

pub(crate) fn installed(home: &Home, places: &Places) -> Installed {
    Installed::new(places.real(&home.plugins()), home.installed(), StoredGrants::at(home.grants()))
}

pub(crate) fn discovery(home: &Home, named: &[PathBuf], places: &Places) -> Discovery {
    let bundled = mortise_bundled::PLUGINS.iter().map(|plugin| Source {
        name: plugin.name.to_owned(),
        origin: Origin::Bundled {
            packed: plugin.packed,
            packed_code: plugin.packed_code,
            sha256: plugin.sha256,
            is_command: plugin.is_command,
            gives_way: plugin.gives_way,
        },
    });
    // A file keeps its own name even if it is a link, since that is the plugin's name.
    let real = |path: &PathBuf| match (path.parent(), path.file_name()) {
        (Some(directory), Some(file)) if !path.is_dir() => places.real(directory).join(file),
        _ => places.real(path),
    };
    Discovery {
        bundled: bundled.collect(),
        default_directory: places.real(&home.plugins()),
        named: named.iter().map(real).collect(),
    }
}

/// A flag's binding replaces the config's of the same name.
fn bind_databases(
    config: &Config,
    options: &Options,
    places: &Places,
) -> Result<BTreeMap<String, Database>> {
    let flags = options.databases.iter().map(|(name, address)| (name, (address, Path::new(""))));
    let configured = config
        .databases
        .iter()
        .map(|(name, address)| (name, (address, config.directory.as_path())));
    let bind = |(name, (address, base)): (&String, (&String, &Path))| {
        let database =
            Database::parse(address, |path| places.absolute(&config::from_base(base, path)));
        let origin = if base.as_os_str().is_empty() { "" } else { " of config.toml" };
        let database = database.map_err(|error| {
            UsageError(format!("cannot bind the database `{name}`{origin}: {error:#}"))
        })?;
        Ok((name.clone(), database))
    };
    let bound = configured.chain(flags).collect::<BTreeMap<_, _>>().into_iter().map(bind);
    bound.filter(|bound| bound.is_ok() || !options.inspect_only).collect()
}

fn rules(
    home: &Home,
    config: &Config,
    options: &Options,
    places: &Places,
    in_use: &[PathBuf],
) -> Rules {
    let denied: Vec<_> = config.deny.iter().chain(&options.deny).collect();
    let denied_paths = denied.iter().filter_map(|rule| rule.capability.path());
    let mut rules =
        Rules::new(places.clone(), defaults::protections(home, places, in_use, denied_paths));
    defaults::grants(places).iter().for_each(|capability| rules.give_by_default(capability));
    skills::grants(home, places).iter().for_each(|capability| rules.give_by_default(capability));
    defaults::own_places(home, places)
        .iter()
        .for_each(|capability| rules.give_own_place(capability));
    config.allow.iter().chain(&options.allow).for_each(|rule| rules.allow(rule));
    denied.iter().for_each(|rule| rules.deny(rule));
    if let Some(tool) = &options.called_tool {
        let bare = options.allow.iter().filter(|rule| rule.plugin.is_none());
        bare.for_each(|rule| rules.allow_tool(tool, &rule.capability));
    }
    rules
}
