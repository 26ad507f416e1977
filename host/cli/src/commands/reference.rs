//! `mortise completions` and `mortise man`, both made from the definition that `--help` shows.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use crate::args::Args;
use crate::terminal::print;

pub fn completions(shell: Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "mortise", &mut script);
    print(&String::from_utf8(script)?)?;
    Ok(ExitCode::SUCCESS)
}

pub fn man(directory: Option<PathBuf>) -> Result<ExitCode> {
    let mut root = Args::command().disable_help_subcommand(true);
    root.build();
    match directory {
        None => print(&page(&root)?)?,
        Some(directory) => {
            let failed = || format!("cannot write to {}", directory.display());
            std::fs::create_dir_all(&directory).with_context(failed)?;
            let mut commands = vec![&root];
            while let Some(command) = commands.pop() {
                let file = directory.join(Man::new(command.clone()).get_filename());
                std::fs::write(file, page(command)?).with_context(failed)?;
                commands.extend(command.get_subcommands().filter(|it| !it.is_hide_set()));
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Left to itself, clap_mangen would run the examples together as one paragraph.
fn page(command: &clap::Command) -> Result<String> {
    let mut page = Vec::new();
    Man::new(command.clone().after_help(None::<&str>)).render(&mut page)?;
    let mut roff = clap_mangen::roff::Roff::new();
    let after_help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    for (heading, lines) in after_help.split("\n\n").filter_map(|part| part.split_once(":\n")) {
        roff.control("SH", [heading.to_uppercase().as_str()]).control("nf", []);
        for line in lines.lines() {
            roff.text([clap_mangen::roff::roman(line.trim())]);
        }
        roff.control("fi", []);
    }
    Ok(String::from_utf8(page)? + &roff.render())
}
