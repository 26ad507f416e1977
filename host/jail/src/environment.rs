//! Which of the host's variables a program gets. Those that are not listed stay outside.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::sync::LazyLock;

use crate::Settings;
use crate::harmless::{key_of, without_logins};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Variables that name a toolchain's own directory or file, which the jail then shows.
pub(crate) const INSTALLATIONS: &str = "\
    ANDROID_HOME ANDROID_NDK_HOME ASDF_DATA_DIR ASDF_DIR CONDA_PREFIX COREPACK_HOME CUDA_HOME \
    CURL_CA_BUNDLE DOTNET_ROOT FNM_DIR GEM_HOME GIT_SSL_CAINFO GOROOT GRADLE_HOME JAVA_HOME \
    LOCALE_ARCHIVE M2_HOME MAVEN_HOME MISE_DATA_DIR NIX_LD NIX_LD_LIBRARY_PATH NIX_SSL_CERT_FILE \
    NODE_EXTRA_CA_CERTS NVM_DIR PIP_CERT PLAYWRIGHT_BROWSERS_PATH PNPM_HOME PYENV_ROOT RBENV_ROOT \
    REQUESTS_CA_BUNDLE RUSTUP_HOME SDKMAN_DIR SSL_CERT_DIR SSL_CERT_FILE UV_PYTHON_INSTALL_DIR \
    UV_TOOL_DIR VIRTUAL_ENV VOLTA_HOME WASI_SDK_PATH";

/// Variables that move a cache or a settings file. The jail has its own in the same place.
const PLACES: &str = "\
    CARGO_HOME GOENV GOMODCACHE GOPATH NPM_CONFIG_GLOBALCONFIG NPM_CONFIG_USERCONFIG PIP_CONFIG_FILE \
    POETRY_CACHE_DIR POETRY_CONFIG_DIR POETRY_VIRTUALENVS_PATH PRE_COMMIT_HOME UV_CACHE_DIR \
    UV_CONFIG_FILE XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME npm_config_globalconfig \
    npm_config_userconfig";

const SETTINGS: &str = "\
    AR AS CARGO_INCREMENTAL CARGO_NET_OFFLINE CC CFLAGS CGO_ENABLED CI CLASSPATH CMAKE_PREFIX_PATH \
    CONDA_DEFAULT_ENV COREPACK_NPM_REGISTRY CPATH CPPFLAGS CXX CXXFLAGS GEM_PATH GOARCH GOFLAGS \
    GOINSECURE GONOPROXY GONOSUMDB GOOS GOPRIVATE GOPROXY GOSUMDB GOTOOLCHAIN IN_NIX_SHELL LANG \
    LANGUAGE LD LDFLAGS LD_LIBRARY_PATH LIBRARY_PATH LOGNAME MAKEFLAGS NIX_ENFORCE_NO_NATIVE \
    NIX_HARDENING_ENABLE NIX_STORE NM NODE_ENV NODE_OPTIONS NODE_PATH NO_COLOR OBJCOPY OBJDUMP PATH \
    PERL5LIB PKG_CONFIG PKG_CONFIG_PATH POETRY_VIRTUALENVS_CREATE POETRY_VIRTUALENVS_IN_PROJECT \
    PYENV_VERSION PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONNOUSERSITE PYTHONPATH \
    PYTHONUNBUFFERED PYTHONUTF8 RANLIB RBENV_VERSION RUSTDOCFLAGS RUSTFLAGS RUSTUP_AUTO_INSTALL \
    RUSTUP_TOOLCHAIN RUST_BACKTRACE RUST_LOG SOURCE_DATE_EPOCH STRIP TZ USER UV_PROJECT_ENVIRONMENT";

/// Nix's are those of its compiler wrappers. `NIX_CONFIG` can hold tokens.
const FAMILIES: &str = "\
    CARGO_BUILD_ CARGO_PROFILE_ CARGO_TARGET_ GIT_AUTHOR_ GIT_COMMITTER_ LC_ NIX_BINTOOLS NIX_CC \
    NIX_CFLAGS_ NIX_CXXSTDLIB_ NIX_LDFLAGS NIX_PKG_CONFIG_WRAPPER_";

/// There is no terminal to edit or ask at, and a check for updates would show as a denial.
pub const NO_TERMINAL: [(&str, &str); 5] = [
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("NPM_CONFIG_UPDATE_NOTIFIER", "false"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("TERM", "dumb"),
];

const INSIDE: [(&str, &str); 3] = [
    // Maven 3.9 and Node pass over a proxy unless they are told.
    ("MAVEN_OPTS", "-Daether.connector.http.useSystemProperties=true"),
    ("NODE_USE_ENV_PROXY", "1"),
    // No hard link leads from a cache to the workspace, and uv would warn of that each time.
    ("UV_LINK_MODE", "copy"),
];

pub(crate) fn inherited(settings: &Settings) -> Vec<(OsString, OsString)> {
    let passed = (settings.variables.iter())
        .filter(|(name, value)| is_passed(name) || names_packages(name, value))
        .filter_map(|(name, value)| Some((name.into(), without_logins(value)?.into())));
    let path = (!settings.variables.contains_key("PATH")).then_some(("PATH", DEFAULT_PATH));
    let fixed = path
        .into_iter()
        .chain(NO_TERMINAL)
        .chain(INSIDE)
        .map(|(name, value)| (name.into(), value.into()));
    passed.chain(fixed).chain([("HOME".into(), usual_home(settings).into())]).collect()
}

/// Whether programs get the variable of this name.
pub(crate) fn is_passed(name: &str) -> bool {
    static NAMED: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
        [INSTALLATIONS, PLACES, SETTINGS].into_iter().flat_map(|names| names.split(' ')).collect()
    });
    NAMED.contains(name)
        || FAMILIES.split(' ').any(|family| name.starts_with(family))
        || key_of(name).is_some()
}

/// Whether a variable holds only paths in Nix's store, which every user can read. A Nix shell
/// names its libraries so, as in `OPENSSL_DIR`. The jail has its own settings for git.
fn names_packages(name: &str, value: &str) -> bool {
    let is_package = |path: &str| path.starts_with("/nix/store/") && !path.contains([' ', '\n']);
    value.split(':').all(is_package) && !name.starts_with("GIT_")
}

/// The home directory by the path that the user knows, which may lead through links.
pub(crate) fn usual_home(settings: &Settings) -> &Path {
    let named = settings.variables.get("HOME").map(Path::new).filter(|home| home.is_absolute());
    let is_same = |home: &&Path| {
        *home == settings.home || home.canonicalize().is_ok_and(|real| real == settings.home)
    };
    named.filter(is_same).unwrap_or(&settings.home)
}
