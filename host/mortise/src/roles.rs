//! The agent files that a sub-agent can take as its role.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use mortise_plugins::Dispatcher;
use mortise_policy::is_name;

use crate::Home;
use crate::prompt::AgentFile;
use crate::wording::first_words;

/// They are all named in each request.
const MAX_ROLES: usize = 64;
const DESCRIPTION_CHARACTERS: usize = 200;

#[derive(Clone)]
pub(crate) struct Role {
    pub(crate) path: PathBuf,
    /// Otherwise it is the workspace's.
    pub(crate) is_users: bool,
}

/// By name.
#[derive(Default)]
pub(crate) struct Roles(BTreeMap<String, Role>);

impl Roles {
    /// The user's, and those of the workspace that have other names and that tools may read.
    pub(crate) fn gather(home: &Home, tools: &Dispatcher) -> Self {
        let mut roles = BTreeMap::new();
        for (name, path) in files(&tools.resources().workspace.join(".mortise/agents")) {
            match tools.readable(&path) {
                Ok(path) => _ = roles.insert(name, Role { path, is_users: false }),
                Err(refusal) => tracing::debug!(?path, "skipped as a role: {refusal}"),
            }
        }
        roles
            .extend(files(&home.roles()).map(|(name, path)| (name, Role { path, is_users: true })));
        Self(roles)
    }

    pub(crate) fn find(&self, name: &str) -> Result<Role> {
        let names: Vec<_> = self.0.keys().map(String::as_str).collect();
        match self.0.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            Some((_, role)) => Ok(role.clone()),
            None if names.is_empty() => {
                bail!("there is no role `{name:.100}`, nor any other; leave it out")
            }
            None => bail!("there is no role `{name:.100}`; the roles are: {}", names.join(", ")),
        }
    }

    /// What the model is told of them, if there are any. `warn` hears of each that cannot be used.
    pub(crate) fn offer(&self, warn: impl Fn(&str)) -> Option<String> {
        let line = |(name, role): (&String, &Role)| {
            let file = AgentFile::read(&role.path).inspect_err(|error| warn(&format!("{error:#}")));
            Some(format!(
                "\n- {name}: {}",
                first_words(&file.ok()?.description, DESCRIPTION_CHARACTERS)
            ))
        };
        let lines: String = self.0.iter().filter_map(line).collect();
        (!lines.is_empty()).then(|| format!("Roles that a sub-agent can take:{lines}"))
    }
}

fn files(directory: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let paths = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let named = paths.filter(|path| path.is_file()).filter_map(|path| {
        let name = path.file_name()?.to_str()?.strip_suffix(".toml").filter(|it| is_name(it))?;
        Some((name.to_owned(), path.clone()))
    });
    named.take(MAX_ROLES)
}
