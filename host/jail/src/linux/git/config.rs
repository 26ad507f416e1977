//! Where a program finds the harmless copy of the user's git settings.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use mortise_git::{ConfigSources, UserConfig, ignore_line};
use mortise_policy::TMP;

use crate::platform::view::{Access, Plan, Point, Points, View};
use crate::platform::wire::{Mount, Step};

const CONFIG: &str = "/.mortise/gitconfig";
/// Holds the files that the config names.
const DIRECTORY: &str = "/.mortise/git";

pub(super) struct Config(UserConfig);

impl Config {
    /// `repository` is where the workspace's own keeps its history.
    pub(super) fn read(view: &View<'_>, repository: Option<&Path>) -> Self {
        let sources = ConfigSources {
            home: &view.settings.home,
            variables: &view.settings.variables,
            directory: DIRECTORY.as_ref(),
            may_read: &|file| !view.is_barred(file),
            find_hooks: &|named| shared_hooks(named, view),
        };
        Self(UserConfig::read(&sources, repository))
    }

    /// Shows the user's hooks, and copies of what the repository's config includes.
    pub(super) fn show(&self, view: &mut View<'_>, points: &mut Points) {
        for hooks in &self.0.hooks {
            points.entry(hooks.clone()).or_insert(Point::NAMED);
            view.also_shown.push(hooks.clone());
        }
        for (file, copy) in &self.0.included {
            let is_direct = !file.components().any(|step| step == Component::ParentDir);
            let names = file.canonicalize().into_iter().chain(is_direct.then(|| file.clone()));
            for name in names.filter(|name| view.access(name) == Access::None) {
                points.entry(name).or_insert(Point::Generated(copy.clone()));
            }
        }
    }

    pub(super) fn install(&self, view: &View<'_>, plan: &mut Plan) {
        let ignored: Vec<_> = plan.stand_ins.iter().filter_map(|file| ignore_line(file)).collect();
        let usual = view.settings.home.join(".gitconfig");
        let config = match variable(view) {
            Some(_) => (CONFIG.into(), self.0.render(Some(&usual))),
            None => (usual, self.0.render(None)),
        };
        let files = self.0.files(&ignored.concat()).into_iter().chain([config]);
        let steps = files.map(|(at, text)| Step { at, mount: Mount::File(text), create: true });
        plan.layout.steps.extend(steps);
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
