//! The flags that choose tools and say what they may do.

use std::ffi::OsStr;
use std::path::PathBuf;

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use mortise::{Options, UserRule};

#[derive(clap::Args)]
#[command(next_help_heading = "Tools")]
pub struct ToolArgs {
    /// Load a .wasm plugin, or all those in a directory
    #[arg(long, global = true, value_name = "DIR|FILE")]
    plugins: Vec<PathBuf>,

    /// Bind a database, read-only
    #[arg(long, global = true, value_name = "NAME=FILE|postgres://…", value_parser = Binding)]
    db: Vec<(String, String)>,

    /// Grant a capability to the bundled plugins, or to the one named
    #[arg(long, global = true, value_name = "[PLUGIN=]CAP")]
    allow: Vec<UserRule>,

    /// Refuse a capability to every plugin, or to the one named
    #[arg(long, global = true, value_name = "[PLUGIN=]CAP")]
    deny: Vec<UserRule>,

    /// Offer only these tools
    #[arg(long, global = true, value_name = "A,B", value_delimiter = ',')]
    tools: Option<Vec<String>>,

    /// Let a plugin's tool displace the bundled one of this name
    #[arg(long, global = true, value_name = "TOOL", value_delimiter = ',')]
    replace: Vec<String>,

    /// Make a port of the jail, such as a dev server's, reachable on this machine's loopback
    #[arg(long, global = true, value_name = "PORT")]
    publish: Vec<u16>,

    /// Run native programs outside the jail, with all of your own rights
    #[arg(long, global = true)]
    no_jail: bool,
}

impl From<ToolArgs> for Options {
    fn from(
        ToolArgs { plugins, db, allow, deny, tools, replace, publish, no_jail }: ToolArgs,
    ) -> Self {
        let tidy = |names: Vec<String>| {
            names
                .iter()
                .map(|name| name.trim().to_owned())
                .filter(|name| !name.is_empty())
                .collect()
        };
        Self {
            plugins,
            databases: db,
            allow,
            deny,
            tools: tools.map(tidy),
            replace: tidy(replace),
            publish,
            no_jail,
            ..Self::default()
        }
    }
}

/// Parses `NAME=ADDRESS`. Clap's usual error would repeat the value, password and all.
#[derive(Clone)]
struct Binding;

impl TypedValueParser for Binding {
    type Value = (String, String);

    fn parse_ref(
        &self,
        command: &clap::Command,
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
