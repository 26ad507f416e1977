//! What a resident has without a grant: its own files, its variables and its home.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use mortise_jail::{Jail, Settings};
use mortise_log::OrLog;
use mortise_permissions::Places;
use mortise_policy::{Capability, Effect, HostPattern, Policy, Rule};
use rustix::fs::{AtFlags, Mode, OFlags};
use url::Url;

use super::{Resident, Startup};
use crate::env;
use crate::gate::Gate;
use crate::process::native;

/// What toolchains look for in the home directory. A resident has another home, so it is told.
const USERS_PLACES: [(&str, &str); 11] = [
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_CONFIG_DIR", ".config/mise"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("NPM_CONFIG_USERCONFIG", ".npmrc"),
    ("PIP_CONFIG_FILE", ".config/pip/pip.conf"),
    ("PYENV_ROOT", ".pyenv"),
    ("PYTHONUSERBASE", ".local"),
    ("RUSTUP_HOME", ".rustup"),
    ("UV_CONFIG_FILE", ".config/uv/uv.toml"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    ("VOLTA_HOME", ".volta"),
];

const GIT_CONFIG: &str = ".gitconfig";

/// The hosts that the user's own settings name for `tool`, which is `npm` or `uv`.
pub fn mirrors(
    tool: &str,
    places: &Places,
    variables: &BTreeMap<String, String>,
) -> Vec<HostPattern> {
    let jail = Jail::new(Settings {
        workspace: places.workspace.clone(),
        home: places.home.clone(),
        variables: variables.clone(),
        scratch: None,
        cache: PathBuf::new(),
        trust_records: PathBuf::new(),
        shows_caches: false,
        publish: Default::default(),
    });
    let is_tools =
        |name: &OsString| name.to_string_lossy().to_lowercase().split('_').next() == Some(tool);
    let variables = jail.environment().into_iter().filter(|(name, _)| is_tools(name));
    let texts =
        variables.filter_map(|(_, value)| value.into_string().ok()).chain(jail.settings_of(tool));
    let mut hosts = Vec::new();
    for text in texts {
        let words = text.split(|c: char| c.is_whitespace() || "\"'=,".contains(c));
        let urls =
            words.filter(|word| word.starts_with("http")).filter_map(|it| Url::parse(it).ok());
        for host in urls.filter_map(|url| HostPattern::of(&url)) {
            if !hosts.contains(&host) {
                hosts.push(host);
            }
        }
    }
    hosts
}

impl Gate {
    /// Git libraries look for the user's name only in the home, so one that may write gets a link
    /// there to the settings that the jail shows every program.
    pub(super) fn make_resident_home(&self) -> io::Result<()> {
        let scratch = self.plugin.scratch.path();
        self.plugin.scratch.create()?;
        // The program can have put anything in its place, which is then its own affair.
        match std::fs::create_dir(scratch.join(Resident::HOME)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => made?,
        }
        let writes = |rule: &Rule| {
            rule.effect != Effect::Deny && matches!(rule.capability, Capability::Write(_))
        };
        if self.policy().rules.iter().any(writes) {
            let users = self.run.jail.home.join(GIT_CONFIG);
            let linked =
                open_home(scratch).and_then(|it| rustix::fs::symlinkat(users, it, GIT_CONFIG));
            linked.or_debug("link a server's git settings");
        }
        Ok(())
    }

    /// The call's policy, with the program's own files and its home.
    pub(super) fn resident_policy(&self, startup: &Startup, program: &Path) -> Policy {
        let mut policy = self.policy().clone();
        if let Some(reach) = &startup.download {
            policy.rules.retain(|it| {
                it.effect == Effect::Deny || matches!(it.capability, Capability::Net(_))
            });
            // The jail forwards a mirror's port on loopback from the start.
            let mirrors = reach.iter().filter(|host| host.is_loopback());
            policy
                .rules
                .extend(mirrors.map(|host| Rule::by_default(Capability::Net(host.clone()))));
        }
        policy.rules.push(Rule::allow(Capability::write(self.plugin.scratch.path())));
        let places = &self.run.permissions.rules().places;
        for file in [program].into_iter().chain(startup.script.as_deref()) {
            let (real, links) = places.trace(file);
            let packages: Vec<_> = packages_for(&real).collect();
            for own in links.iter().chain([&real]).chain(&packages).map(|it| installation(it)) {
                if native::jail(self).locate(own, &policy).is_none() {
                    policy.rules.push(Rule::by_default(Capability::read(own)));
                }
            }
        }
        policy
    }

    /// `scratch` is scratch space as the program sees it.
    pub(super) fn resident_variables(
        &self,
        startup: &Startup,
        scratch: &Path,
        policy: &Policy,
    ) -> Vec<(OsString, OsString)> {
        let jail = native::jail(self);
        let places = USERS_PLACES.map(|(name, place)| (name, self.run.jail.home.join(place)));
        let places = places.into_iter().filter(|(name, place)| match *name {
            // uv would have to write there, to install a Python that the user lacks.
            "UV_PYTHON_INSTALL_DIR" => jail.locate(place, policy).is_some(),
            _ => place.exists(),
        });
        let mut variables: BTreeMap<OsString, OsString> =
            places.map(|(name, place)| (name.into(), place.into())).collect();
        variables.extend(jail.environment());
        variables.retain(|name, _| {
            !name.to_string_lossy().starts_with("XDG_") && name != "UV_CACHE_DIR"
        });
        variables.insert("HOME".into(), scratch.join(Resident::HOME).into());
        let granted = if startup.download.is_some() { Vec::new() } else { env::granted(self) };
        let own = startup.variables.iter().map(|(name, value)| (&**name, &**value));
        variables.extend(
            granted.into_iter().chain(own).map(|(name, value)| (name.into(), value.into())),
        );
        variables.into_iter().collect()
    }
}

impl Resident {
    /// Removes what Mortise put in the home in `scratch`.
    pub fn tidy_home(scratch: &Path) -> io::Result<()> {
        let home = open_home(scratch)?;
        rustix::fs::readlinkat(&home, GIT_CONFIG, [])?;
        Ok(rustix::fs::unlinkat(&home, GIT_CONFIG, AtFlags::empty())?)
    }
}

/// Follows no link that the program has put in its place.
fn open_home(scratch: &Path) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::open(scratch.join(Resident::HOME), flags, Mode::empty())
}

/// The installed packages that `file` is a part of, or else the file alone.
fn installation(file: &Path) -> &Path {
    let packages = file.ancestors().filter(|above| above.ends_with("node_modules")).last();
    let environment = file.ancestors().nth(2).filter(|prefix| prefix.join("pyvenv.cfg").is_file());
    packages.or(environment).unwrap_or(file)
}

/// The directories that Node looks in for what `script` imports.
fn packages_for(script: &Path) -> impl Iterator<Item = PathBuf> {
    let is_nodes = script
        .extension()
        .is_some_and(|it| ["js", "mjs", "cjs", "ts", "mts"].iter().any(|known| it == *known));
    let places =
        script.ancestors().filter(move |_| is_nodes).map(|above| above.join("node_modules"));
    places.filter(|place| place.symlink_metadata().is_ok_and(|found| found.is_dir()))
}
