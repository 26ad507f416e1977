//! Where a program finds the harmless copy of the user's git settings.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use mortise_git::{ConfigPlaces, UserConfig, ignore_line};
use mortise_policy::TMP;

use crate::platform::view::{Access, Plan, View};
use crate::platform::wire::{Mount, Step};

const CONFIG: &str = "/.mortise/gitconfig";
const IGNORE: &str = "/.mortise/gitignore";
const ATTRIBUTES: &str = "/.mortise/gitattributes";

pub(super) struct Config {
    copy: UserConfig,
    /// The directory of the user's global hooks, if programs are shown it.
    pub(super) hooks: Option<PathBuf>,
}

impl Config {
    pub(super) fn read(view: &View<'_>, git_directory: Option<&Path>) -> Self {
        let settings = view.settings;
        let may_read = |file: &Path| !view.is_barred(file);
        let mut copy =
            UserConfig::read(&settings.home, &settings.variables, git_directory, may_read);
        let hooks = copy.hooks.as_deref().and_then(|named| shared_hooks(named, view));
        copy.hooks = hooks.clone().or(copy.hooks);
        Self { copy, hooks }
    }

    pub(super) fn install(&self, view: &View<'_>, plan: &mut Plan) {
        let mut ignored = self.copy.ignored.clone();
        ignored.extend(plan.stand_ins.iter().filter_map(|file| ignore_line(file)).flatten());
        let usual = view.settings.home.join(".gitconfig");
        let places = ConfigPlaces {
            own: variable(view).map(|_| usual.as_path()),
            ignored: IGNORE.as_ref(),
            attributes: (!self.copy.attributes.is_empty()).then_some(ATTRIBUTES.as_ref()),
        };
        let mut add = |at: &Path, contents| {
            plan.layout.steps.push(Step {
                at: at.into(),
                mount: Mount::File(contents),
                create: true,
            });
        };
        add(
            if places.own.is_some() { Path::new(CONFIG) } else { &usual },
            self.copy.render(&places),
        );
        add(places.ignored, ignored);
        if let Some(at) = places.attributes {
            add(at, self.copy.attributes.clone());
        }
    }
}

/// The real directory to show, unless the workspace has a say in which it is, or it holds too much.
fn shared_hooks(named: &Path, view: &View<'_>) -> Option<PathBuf> {
    let home = &view.settings.home;
    let workspace = &view.settings.workspace;
    let is_workspaces = |step: &Path| step.canonicalize().is_ok_and(|it| it.starts_with(workspace));
    let is_users = named.is_absolute() && !named.ancestors().any(is_workspaces);
    let real = named.canonicalize().ok().filter(|real| is_users && real.is_dir())?;
    (!home.starts_with(&real) && !workspace.starts_with(&real)).then_some(real)
}

/// Where the user's own file or home is visible, the generated one lies elsewhere and includes it.
pub(super) fn variable(view: &View<'_>) -> Option<(OsString, OsString)> {
    let home = &view.settings.home;
    let is_visible = |path: &Path| view.access(path) != Access::None;
    let is_shared = home.starts_with("/dev") || home == Path::new(TMP);
    let has_room =
        home.is_dir() && !is_shared && !is_visible(home) && !is_visible(&home.join(".gitconfig"));
    (!has_room).then(|| ("GIT_CONFIG_GLOBAL".into(), CONFIG.into()))
}
