//! Which of a package manager's settings hold no secret. They come in files and in variables alike.

// Each pattern keeps a key and all that is beneath it. `*` is any name, `@` is npm's
// `@scope:registry`, `$` is the name of a variable that programs get anyway, and a final `!` keeps
// nothing beneath the key.

/// For npm, pnpm and both Yarns.
pub(crate) const NPM: &str = "\
    @ audit auto-install-peers before ca ca-file-path cafile disturl enable-global-cache \
    enable-scripts enable-strict-ssl enable-telemetry engine-strict fetch-retries fetch-timeout fund \
    http-timeout https-ca-file-path ignore-engines ignore-scripts legacy-peer-deps min-release-age \
    minimum-release-age minimum-release-age-exclude network-timeout node-linker npm-audit-registry \
    npm-minimal-age-gate npm-registry-server npm-scopes.*.npm-registry-server offline \
    omit-lockfile-registry-resolved package-lock prefer-offline registries.*.! registry \
    replace-registry-host save-exact save-prefix shamefully-hoist store-dir strict-peer-dependencies \
    strict-peer-deps strict-ssl unsafe-http-whitelist";

/// For pip, and for uv.
pub(crate) const PYTHON: &str = "\
    allow-insecure-host break-system-packages cert default-index default-timeout exclude-newer \
    extra-index-url find-links http-timeout index.! index.default index.explicit index.format \
    index.name index.url index-strategy index-url insecure-host native-tls no-binary no-build \
    no-index offline only-binary pip.extra-index-url pip.find-links pip.index-url pip.no-index \
    prefer-binary python python-downloads python-install-mirror python-preference require-hashes \
    require-virtualenv retries system-certs timeout trusted-host";

/// Variables stand for keys after these, in any letter case.
const PREFIXES: [(&str, &str); 5] = [
    ("npm_config_", NPM),
    ("pip_", PYTHON),
    ("pnpm_config_", NPM),
    ("uv_", PYTHON),
    ("yarn_", NPM),
];

/// The harmless key that a variable stands for, if it does.
pub(crate) fn key_of(variable: &str) -> Option<&str> {
    PREFIXES.iter().find_map(|(prefix, kept)| {
        let (start, key) = variable.split_at_checked(prefix.len())?;
        (start.eq_ignore_ascii_case(prefix) && keeps(kept, &[key])).then_some(key)
    })
}

pub(crate) fn keeps(patterns: &str, key: &[impl AsRef<str>]) -> bool {
    patterns.split(' ').any(|pattern| {
        let mut names = key.iter().map(AsRef::as_ref);
        pattern.split('.').all(|part| match (part, names.next()) {
            ("!", name) => name.is_none(),
            (_, None) => false,
            ("*", Some(_)) => true,
            ("$", Some(name)) => crate::environment::is_passed(name),
            ("@", Some(name)) => name.starts_with('@') && name.ends_with(":registry"),
            (part, Some(name)) => is_same_key(part, name),
        })
    })
}

/// One key is spelt `index-url`, `INDEX_URL` and `indexUrl`.
pub(crate) fn is_same_key(one: &str, other: &str) -> bool {
    fn letters(key: &str) -> impl Iterator<Item = u8> {
        key.bytes().filter(|byte| !b"-_".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    letters(one).eq(letters(other))
}

/// `text`, with no user, password or query in any of its URLs. `None` where a password cannot be
/// told from the rest.
pub(crate) fn without_logins(text: &str) -> Option<String> {
    let mut cleaned = String::new();
    let mut rest = text;
    while let Some((before, url)) = rest.split_once("://") {
        let authority = url.split('/').next()?;
        let url = &url[authority.rfind('@').map_or(0, |at| at + 1)..];
        let word = url.split(char::is_whitespace).next()?;
        let own = word.split("://").next()?;
        // A path may hold `@scope` or `feed@view`, but a password may also hold a bare slash.
        if let Some((host, _)) = own.split_once('/').filter(|(_, path)| path.contains('@')) {
            let (name, port) = host.rsplit_once(':').unwrap_or((host, "0"));
            if port.parse::<u16>().is_err() || !(name.contains('.') || name == "localhost") {
                return None;
            }
        }
        cleaned.extend([before, "://"]);
        rest = url;
        if let Some(query) = own.find(['?', '#']) {
            cleaned.push_str(&url[..query]);
            rest = &url[word.len()..];
        }
    }
    Some(cleaned + rest)
}

#[cfg(test)]
mod tests {
    use super::without_logins;

    #[test]
    fn a_url_loses_its_login_however_that_is_written() {
        for (text, expected) in [
            ("https://me:decoy@a.test/simple", Some("https://a.test/simple")),
            ("https://decoy@a.test", Some("https://a.test")),
            ("https://me@corp.test:de,co y?#@a.test:8/x", Some("https://a.test:8/x")),
            ("https://a.test https://me:decoy@b.test/", Some("https://a.test https://b.test/")),
            ("https://me:decoy@a.test,direct", Some("https://a.test,direct")),
            ("https://a.test/?token=decoy http://b.test/", Some("https://a.test/ http://b.test/")),
            ("https://a.test/?next=https://decoy/x", Some("https://a.test/")),
            ("https://me:decoy@a.test/feed@Local/", Some("https://a.test/feed@Local/")),
            ("http://localhost:4873/@scope/", Some("http://localhost:4873/@scope/")),
            ("https://me:de/coy@a.test/", None),
            ("https://me:decoy/@a.test/", None),
            ("https://me:d@e/coy@a.test/", None),
            ("https://de/coy@a.test/", None),
            ("me@a.test ?", Some("me@a.test ?")),
        ] {
            assert_eq!(without_logins(text).as_deref(), expected, "{text}");
        }
    }
}
