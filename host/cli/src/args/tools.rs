//! The flags that choose tools and say what they may do.

use std::ffi::OsStr;
use std::path::PathBuf;

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use clap::{ArgMatches, Args, Command, FromArgMatches};
use mortise::{Options, UserRule};

/// Accepted before and after each subcommand. Clap's own global flags keep only the last level's
/// values, which would drop a `--deny` that an alias put first.
pub struct ToolArgs(Vec<Flags>);

impl Args for ToolArgs {
    fn augment_args(command: Command) -> Command {
        // Deferred until the subcommands are there, and then until one is used: giving the flags to
        // all of them would take a tenth of a start.
        Flags::augment_args(command).defer(spread)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

fn spread(command: Command) -> Command {
    command.mut_subcommands(|inner| inner.defer(|inner| spread(Flags::augment_args(inner))))
}

impl FromArgMatches for ToolArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let levels = std::iter::successors(Some(matches), |level| Some(level.subcommand()?.1));
        levels.map(Flags::from_arg_matches).collect::<Result<_, _>>().map(Self)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Tools")]
struct Flags {
    /// Load a .wasm plugin, or all those in a directory
    #[arg(long, value_name = "DIR|FILE")]
    plugins: Vec<PathBuf>,

    /// Use the MCP servers in this file, which has the `mcpServers` JSON that other agents share
    #[arg(long, value_name = "FILE")]
    mcp_config: Vec<PathBuf>,

    /// Bind a database, read-only: SQLite, PostgreSQL, CSV, TSV, XLSX, JSON Lines or a directory
    #[arg(long, value_name = "NAME=FILE|postgres://…", value_parser = Binding)]
    db: Vec<(String, String)>,

    /// Grant a capability to the bundled plugins, or to the one named
    #[arg(long, value_name = "[PLUGIN=]CAP")]
    allow: Vec<UserRule>,

    /// Refuse a capability to every plugin, or to the one named
    #[arg(long, value_name = "[PLUGIN=]CAP")]
    deny: Vec<UserRule>,

    /// Offer only these tools
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tools: Option<Vec<String>>,

    /// Let a plugin's tool displace the bundled one of this name
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    replace: Vec<String>,

    /// Make a port of the jail, such as a dev server's, reachable on this machine's loopback
    #[arg(long, value_name = "PORT")]
    publish: Vec<u16>,

    /// Run native programs outside the jail, with all of your own rights
    #[arg(long)]
    no_jail: bool,

    /// Keep no copies of what tools change, so that none of it can be undone
    #[arg(long)]
    no_undo: bool,
}

impl From<ToolArgs> for Options {
    fn from(ToolArgs(levels): ToolArgs) -> Self {
        let tidy = |names: Vec<String>| {
            names.into_iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty())
        };
        let mut options = Self::default();
        for Flags {
            plugins,
            mcp_config,
            db,
            allow,
            deny,
            tools,
            replace,
            publish,
            no_jail,
            no_undo,
        } in levels
        {
            options.plugins.extend(plugins);
            options.mcp_configs.extend(mcp_config);
            options.databases.extend(db);
            options.allow.extend(allow);
            options.deny.extend(deny);
            options.replace.extend(tidy(replace));
            options.publish.extend(publish);
            options.no_jail |= no_jail;
            options.no_undo |= no_undo;
            if let Some(tools) = tools {
                options.tools.get_or_insert_default().extend(tidy(tools));
            }
        }
        options
    }
}

/// Parses `NAME=ADDRESS`. Clap's usual error would repeat the value, password and all.
#[derive(Clone)]
struct Binding;

impl TypedValueParser for Binding {
    type Value = (String, String);

    fn parse_ref(
        &self,
        command: &Command,
        _: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<Self::Value, clap::Error> {
        match value.to_str().and_then(|text| text.split_once('=')) {
            Some((name, address)) if mortise_policy::is_name(name) => {
                Ok((name.into(), address.into()))
            }
            _ => {
                let message =
                    "--db takes NAME=FILE or NAME=postgres://…, such as sales=shop.sqlite";
                Err(command.clone().error(ErrorKind::ValueValidation, message))
            }
        }
    }
}
