//! Which of the host's variables a program gets. Those that are not listed stay outside.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::sync::LazyLock;

use crate::Settings;

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Variables that name a toolchain's own directory or file, which the jail then shows.
pub(crate) const INSTALLATIONS: &str = "\
    ANDROID_HOME ANDROID_NDK_HOME ASDF_DATA_DIR ASDF_DIR CONDA_PREFIX CUDA_HOME CURL_CA_BUNDLE \
    DOTNET_ROOT FNM_DIR GEM_HOME GIT_SSL_CAINFO GOROOT GRADLE_HOME JAVA_HOME M2_HOME MAVEN_HOME \
    MISE_DATA_DIR NIX_SSL_CERT_FILE NODE_EXTRA_CA_CERTS NVM_DIR PIP_CERT PLAYWRIGHT_BROWSERS_PATH \
    PNPM_HOME PYENV_ROOT RBENV_ROOT REQUESTS_CA_BUNDLE RUSTUP_HOME SDKMAN_DIR SSL_CERT_DIR \
    SSL_CERT_FILE VIRTUAL_ENV VOLTA_HOME WASI_SDK_PATH";

const SETTINGS: &str = "\
    AR CARGO_HOME CARGO_INCREMENTAL CARGO_NET_OFFLINE CC CFLAGS CGO_ENABLED CI CLASSPATH \
    CMAKE_PREFIX_PATH CONDA_DEFAULT_ENV CPATH CPPFLAGS CXX CXXFLAGS GEM_PATH GOARCH GOFLAGS \
    GOMODCACHE GOOS GOPATH GOPROXY GOTOOLCHAIN LANG LANGUAGE LDFLAGS LD_LIBRARY_PATH LIBRARY_PATH \
    LOCALE_ARCHIVE LOGNAME MAKEFLAGS NODE_ENV NODE_OPTIONS NODE_PATH NO_COLOR PATH PERL5LIB \
    PIP_INDEX_URL PKG_CONFIG_PATH PYENV_VERSION PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONPATH \
    PYTHONUNBUFFERED PYTHONUTF8 RBENV_VERSION RUSTDOCFLAGS RUSTFLAGS RUSTUP_AUTO_INSTALL \
    RUSTUP_TOOLCHAIN RUST_BACKTRACE RUST_LOG SOURCE_DATE_EPOCH TZ USER";

const FAMILIES: &[&str] =
    &["CARGO_BUILD_", "CARGO_PROFILE_", "CARGO_TARGET_", "GIT_AUTHOR_", "GIT_COMMITTER_", "LC_"];

/// There is no terminal to edit or ask at, and a check for updates would show as a denial.
pub const NO_TERMINAL: [(&str, &str); 5] = [
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("NPM_CONFIG_UPDATE_NOTIFIER", "false"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("TERM", "dumb"),
];

pub(crate) fn inherited(settings: &Settings) -> Vec<(OsString, OsString)> {
    let passed = (settings.variables.iter())
        .filter(|(name, value)| is_passed(name) && !has_login(value))
        .map(|(name, value)| (name.as_str(), value.as_str()));
    let path = (!settings.variables.contains_key("PATH")).then_some(("PATH", DEFAULT_PATH));
    let texts =
        passed.chain(path).chain(NO_TERMINAL).map(|(name, value)| (name.into(), value.into()));
    texts.chain([("HOME".into(), settings.home.clone().into())]).collect()
}

/// Whether programs get the variable of this name.
pub(crate) fn is_passed(name: &str) -> bool {
    static NAMED: LazyLock<BTreeSet<&str>> =
        LazyLock::new(|| INSTALLATIONS.split(' ').chain(SETTINGS.split(' ')).collect());
    NAMED.contains(name) || FAMILIES.iter().any(|family| name.starts_with(family))
}

/// Whether `text` holds a URL such as `https://user:token@host`.
pub(crate) fn has_login(text: &str) -> bool {
    let mut authorities = text.split("://").skip(1).filter_map(|rest| rest.split('/').next());
    authorities.any(|authority| authority.contains('@'))
}
