//! What holds when the user has said nothing: the bundled plugins' grants, and the protections.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use mortise_git::{Repository, TrackedEnvFiles};
use mortise_permissions::Places;
use mortise_policy::{Capability, Name, Protection, Protections};
use mortise_sandbox::{Database, Scratch};

use crate::Home;

/// Where programs keep credentials. `/proc` shows this process's own keys and memory.
const HIDDEN: &[&str] = &[
    "/proc",
    "~/.aws",
    "~/.azure",
    "~/.bash_history",
    "~/.cargo/credentials",
    "~/.cargo/credentials.toml",
    "~/.config/gcloud",
    "~/.config/gh",
    "~/.config/git/credentials",
    "~/.config/google-chrome",
    "~/.docker",
    "~/.git-credentials",
    "~/.gnupg",
    "~/.kube",
    "~/.local/share/keyrings",
    "~/.mozilla",
    "~/.my.cnf",
    "~/.netrc",
    "~/.npmrc",
    "~/.password-store",
    "~/.pg_service.conf",
    "~/.pgpass",
    "~/.postgresql",
    "~/.pypirc",
    "~/.ssh",
    "~/.terraform.d",
    "~/.vault-token",
    "~/.zsh_history",
    "~/Library/Keychains",
];

pub(crate) fn grants(places: &Places) -> Vec<Capability> {
    let mut grants =
        [Capability::Sql, Capability::Exec, Capability::Tool].map(|kind| kind(Name::Any)).to_vec();
    grants.push(Capability::Model);
    grants.extend(["HOME", "TZ"].map(|name| Capability::Env(Name::Exact(name.into()))));
    let workspace = &places.workspace;
    if !places.home.starts_with(workspace) {
        grants.extend(read_and_write(workspace));
        // Git would show them all of its history anyway.
        let root = Repository::of_workspace(workspace, &places.home).map(|it| it.root);
        grants.extend(root.filter(|root| root != workspace).map(Capability::read));
    }
    grants
}

/// Scratch space and the user's skills, which can lie inside Mortise's hidden home.
pub(crate) fn own_places(home: &Home, places: &Places) -> Vec<Capability> {
    let scratch =
        Some(Path::new(Scratch::GUEST_PATH)).filter(|&scratch| scratch != places.workspace);
    scratch.into_iter().flat_map(read_and_write).chain([Capability::read(home.skills())]).collect()
}

/// Reading is a grant of its own so that it outlasts `--deny 'write:*'`.
fn read_and_write(tree: &Path) -> [Capability; 2] {
    [Capability::read(tree), Capability::write(tree)]
}

/// `in_use` become read-only. So does each link on the way to a protected or denied path, since
/// replacing one would change what the next run protects.
pub(crate) fn protections<'a>(
    home: &Home,
    places: &Places,
    in_use: &[PathBuf],
    denied: impl Iterator<Item = &'a Path>,
) -> Protections {
    let tracked = TrackedEnvFiles::default();
    // `.env` and `.git` are protected by name. Where one at the top of the workspace or of its
    // repository only leads to the real thing, that is protected too.
    let root = Repository::of_workspace(&places.workspace, &places.home).map(|it| it.root);
    let tops = root.into_iter().chain([&*places.workspace]);
    let env: Vec<_> = (tops.map(|top| top.join(".env")))
        .filter(|env| env.is_symlink() && env.is_file() && !tracked.is_harmless(&places.real(env)))
        .collect();
    let repository = Repository::around(&places.workspace).map(Repository::claimed_directory);
    let repository = repository.filter(|data| {
        !places.real(data).iter().any(|name| name == ".git")
            && !places.workspace.starts_with(places.real(data))
    });

    let mut protections = Protections::new(move |path| tracked.is_harmless(path));
    let hidden: BTreeSet<_> =
        HIDDEN.iter().map(PathBuf::from).chain(home.parts()).chain(env).collect();
    let protected = (hidden.iter().map(|path| (path.as_path(), Some(Protection::Hidden)))).chain(
        in_use.iter().chain(&repository).map(|path| (path.as_path(), Some(Protection::ReadOnly))),
    );
    let mut tracer = places.tracer();
    let mut guard = |path: &Path, protection| {
        let (real, links) = tracer.trace(path);
        links.into_iter().for_each(|link| protections.add(link, Protection::ReadOnly));
        if let Some(protection) = protection {
            protections.add(real, protection);
        }
    };
    protected.for_each(|(path, protection)| guard(path, protection));
    denied.for_each(|path| guard(path, None));
    protections
}

/// The bound files, with the journals whose contents SQLite would apply to them.
pub(crate) fn database_files(
    databases: &BTreeMap<String, Database>,
    places: &Places,
) -> Vec<PathBuf> {
    let with_journals = |file: &Path| {
        let journals = ["-journal", "-wal", "-shm"].map(|suffix| {
            let mut name = places.real(file).into_os_string();
            name.push(suffix);
            PathBuf::from(name)
        });
        journals.into_iter().chain([file.to_owned()])
    };
    databases.values().filter_map(Database::file).flat_map(with_journals).collect()
}

/// This process's variables. `TZ` names the system's zone, which a guest has no way to look up.
pub(crate) fn variables() -> BTreeMap<String, String> {
    let texts = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let zone =
        jiff::tz::TimeZone::system().iana_name().map(|name| ("TZ".to_owned(), name.to_owned()));
    texts.chain(zone).collect()
}
