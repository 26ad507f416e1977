//! `mortise trust`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use mortise::Home;
use mortise_git::Trusted;

use crate::terminal::{one_line, print};

pub fn run(home: &Home, directory: &Path) -> Result<ExitCode> {
    let Trusted { work_tree, was_set_aside, hazards } =
        mortise_git::trust(directory, &home.trust_records())
            .with_context(|| format!("cannot trust {}", directory.display()))?;
    let work_tree = work_tree.display();
    print(&one_line(&match was_set_aside {
        true => format!("git can use {work_tree} again, as it was."),
        false => format!("{work_tree} is not set aside, and will not be for what it holds now."),
    }))?;
    for hazard in hazards {
        print(&format!("git obeys {hazard}"))?;
    }
    Ok(ExitCode::SUCCESS)
}
