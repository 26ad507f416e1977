//! The login that `docker login` stored, in Docker's config or with a credential helper.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use serde::Deserialize;

/// Docker keeps the Hub's login under this, and not under a host's name.
const HUB_KEY: &str = "https://index.docker.io/v1/";
const HUB_HOSTS: [&str; 3] = ["docker.io", "index.docker.io", "registry-1.docker.io"];

/// The user name that marks a password as an identity token.
pub(super) const TOKEN_USER: &str = "<token>";
/// What a helper says, as it fails, when it works and has no login.
const NO_LOGIN: &str = "credentials not found in native keychain";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Login {
    Anonymous,
    Password {
        user: String,
        password: String,
    },
    /// An OAuth refresh token, which buys access tokens.
    IdentityToken(String),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    auths: Option<BTreeMap<String, Stored>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    /// `user:password`, in base64.
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Answer {
    username: String,
    secret: String,
}

pub(super) fn find(registry: &str) -> Result<Login> {
    read_config()?.login(registry, ask)
}

fn read_config() -> Result<Config> {
    let named = env::var_os("DOCKER_CONFIG").filter(|name| !name.is_empty()).map(PathBuf::from);
    let Some(directory) = named.or_else(|| Some(env::home_dir()?.join(".docker"))) else {
        return Ok(Config::default());
    };
    let file = directory.join("config.json");
    let bytes = match fs::read(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Config::default()),
        read => read.with_context(|| format!("cannot read {}", file.display()))?,
    };
    // The parser's own message could quote a password.
    serde_json::from_slice(&bytes)
        .map_err(|error| anyhow!("{} is damaged at line {}", file.display(), error.line()))
}

impl Config {
    /// `ask` is given a helper's name and the key to ask it for.
    fn login(self, registry: &str, ask: impl Fn(&str, &str) -> Result<Login>) -> Result<Login> {
        let key = key_of(registry);
        let helper = entry(&self.cred_helpers, key).or(self.creds_store.as_ref());
        let helper = helper.filter(|name| !name.is_empty());
        let answer = helper.map_or(Ok(Login::Anonymous), |name| ask(name, key));
        if answer.as_ref().is_ok_and(|login| *login != Login::Anonymous) {
            return answer;
        }
        match entry(&self.auths, key).map(Stored::login).transpose()? {
            None | Some(Login::Anonymous) => answer,
            Some(stored) => Ok(stored),
        }
    }
}

impl Stored {
    fn login(&self) -> Result<Login> {
        if !self.identitytoken.is_empty() {
            return Ok(Login::IdentityToken(self.identitytoken.clone()));
        }
        if self.auth.is_empty() {
            return Ok(Login::of(&self.username, &self.password));
        }
        let bytes = STANDARD_PAD_INDIFFERENT.decode(&self.auth).unwrap_or_default();
        let pair = str::from_utf8(&bytes).ok().and_then(|text| text.split_once(':'));
        let (user, password) = pair.context("Docker's stored login is damaged")?;
        Ok(Login::of(user, password))
    }
}

impl Login {
    fn of(user: &str, password: &str) -> Self {
        match (user, password) {
            ("", "") => Self::Anonymous,
            (TOKEN_USER, token) => Self::IdentityToken(token.into()),
            _ => Self::Password { user: user.into(), password: password.into() },
        }
    }
}

/// Older tools wrote a URL where Docker now writes the host.
fn key_of(address: &str) -> &str {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    let host = rest.split_once('/').map_or(rest, |(host, _)| host);
    if HUB_HOSTS.contains(&host) { HUB_KEY } else { host }
}

fn entry<'a, T>(entries: &'a Option<BTreeMap<String, T>>, key: &str) -> Option<&'a T> {
    let entries = entries.as_ref()?;
    let alike = || entries.iter().find(|(address, _)| key_of(address) == key);
    entries.get(key).or_else(|| Some(alike()?.1))
}

fn ask(helper: &str, key: &str) -> Result<Login> {
    let program = format!("docker-credential-{helper}");
    let mut command = Command::new(&program);
    command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command
        .spawn()
        .with_context(|| format!("Docker's config names {program}, which does not start"))?;
    if let Some(mut input) = child.stdin.take() {
        // A helper that fails at once does not read, and its own words say more.
        _ = input.write_all(key.as_bytes());
    }
    let output = child.wait_with_output()?;
    if let Ok(Answer { username, secret }) = serde_json::from_slice(&output.stdout) {
        return Ok(Login::of(&username, &secret));
    }
    let said = [output.stdout, output.stderr].join(&b' ');
    let said = String::from_utf8_lossy(&said).split_whitespace().collect::<Vec<_>>().join(" ");
    if said.contains(NO_LOGIN) {
        Ok(Login::Anonymous)
    } else if output.status.success() {
        // What it printed may be the password.
        bail!("{program} did not answer with a login")
    } else {
        bail!("{program} failed ({}): {said:.500}", output.status)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The helper answers with its own name and the key that it was asked for.
    fn login(config: Value, registry: &str) -> Login {
        let config: Config = serde_json::from_value(config).unwrap();
        config.login(registry, |helper, key| Ok(Login::of(helper, key))).unwrap()
    }

    #[test]
    fn the_hubs_login_is_found_under_dockers_key_and_every_other_spelling() {
        for registry in HUB_HOSTS {
            let store = json!({ "credsStore": "desktop", "auths": { HUB_KEY: {} } });
            assert_eq!(login(store, registry), Login::of("desktop", HUB_KEY));
            for key in [HUB_KEY, "docker.io", "index.docker.io"] {
                let helpers = json!({ "credsStore": "desktop", "credHelpers": { key: "pass" } });
                assert_eq!(login(helpers, registry), Login::of("pass", HUB_KEY));
                let stored = json!({ "auths": { key: { "auth": "YWRhOmE6Yg" } } });
                assert_eq!(login(stored, registry), Login::of("ada", "a:b"));
            }
        }
    }

    #[test]
    fn a_login_serves_its_own_host_and_port_alone() {
        let stored = json!({ "username": "ada", "password": "x" });
        let config = json!({ "auths": { "https://a.example/v2/": stored, HUB_KEY: stored } });
        assert_eq!(login(config.clone(), "a.example"), Login::of("ada", "x"));
        for other in ["a.example:5000", "b.a.example", "docker.io.example"] {
            assert_eq!(login(config.clone(), other), Login::Anonymous);
        }
    }
}
