//! Builds the toolbox from the user's configuration and a front end's options.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mortise_plugins::{
    Cache, Catalog, Consent, Origin, Places, PluginToolbox, Rules, Selection, Source,
};
use mortise_sandbox::{Database, JailOptions, Scratch, World};

use crate::{Config, Home, Options, Secrets, UsageError, config, defaults};

pub(crate) async fn open(
    home: &Home,
    config: &Config,
    options: Options,
    on_compile: &(dyn Fn(&Source) + Sync),
) -> Result<PluginToolbox> {
    let workspace =
        options.workspace.clone().map_or_else(std::env::current_dir, |path| path.canonicalize());
    let mut places = Places {
        workspace: workspace.context("cannot find the working directory")?,
        home: home.user.clone(),
    };
    places.home = places.real(&home.user);

    let databases = bind_databases(config, &options, &places)?;
    let plugin_paths: Vec<_> =
        config.plugins.iter().chain(&options.plugins).map(|path| places.absolute(path)).collect();
    let selection = Selection {
        only: options.tools.clone(),
        replace: options.replace.clone(),
        databases: databases.keys().cloned().collect(),
    };
    let sources = find_plugins(home, &plugin_paths, &places)?;
    let plugin_files = sources.iter().filter_map(Source::file).map(Path::to_owned);
    let in_use: Vec<_> = plugin_paths
        .into_iter()
        .chain(plugin_files)
        .chain(defaults::database_files(&databases, &places))
        .collect();

    let catalog =
        Catalog::load(Cache::open(home.compiled())?, sources, &selection, on_compile).await?;
    options.check_names(&catalog)?;
    let rules = rules(home, config, &options, &places, &in_use);
    let consent = Consent::load(home.grants(), options.approver)?;

    let secrets = Secrets::of(home);
    let mut world = World::new(places.workspace.clone(), Box::new(move |name| secrets.get(name)));
    (world.databases, world.variables, world.limits) =
        (databases, defaults::variables(), config.limits.resolve());

    world.jail = JailOptions {
        disabled: options.no_jail,
        publish: options.publish,
        home: places.home.clone(),
        cache: home.toolchain_caches(),
    };

    let (kept, temporary) =
        (options.scratch.map(|path| places.real(&path)), places.real(&std::env::temp_dir()));
    let new_scratch = |owner: &str| match &kept {
        _ if places.workspace == Path::new(Scratch::GUEST_PATH) => Scratch::none(),
        Some(directory) => Scratch::at(directory.join(owner)),
        None => Scratch::inside(&temporary),
    };
    let toolbox = PluginToolbox::new(catalog, world, rules, consent, &home.state(), new_scratch);
    if !options.inspect_only {
        toolbox.check_hooks().await?;
    }
    Ok(toolbox)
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
        let database = database
            .map_err(|error| UsageError(format!("cannot bind the database `{name}`: {error:#}")))?;
        Ok((name.clone(), database))
    };
    configured.chain(flags).collect::<BTreeMap<_, _>>().into_iter().map(bind).collect()
}

/// The bundled plugins, then the default directory's, then those that the user named.
fn find_plugins(home: &Home, named: &[PathBuf], places: &Places) -> Result<Vec<Source>> {
    let bundled = mortise_bundled::PLUGINS.iter().map(|plugin| Source {
        name: plugin.name.to_owned(),
        origin: Origin::Bundled { wasm: plugin.wasm, sha256: plugin.sha256 },
    });
    let mut sources: Vec<_> = bundled.collect();
    for path in Some(home.plugins()).filter(|path| path.exists()).iter().chain(named) {
        // One spelling for each file, so that naming a directory twice is no clash.
        let real = match (path.parent(), path.file_name()) {
            (Some(directory), Some(file)) if !path.is_dir() => places.real(directory).join(file),
            _ => places.real(path),
        };
        for found in Source::discover(&real).map_err(|error| UsageError(format!("{error:#}")))? {
            if sources.iter().all(|known| known.file() != found.file()) {
                sources.push(found);
            }
        }
    }
    Ok(sources)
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
