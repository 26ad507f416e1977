//! libpq's connection settings: from the URL, else its service's entry, else `PG*` variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

/// Each setting with its variable.
const SETTINGS: &[(&str, &str)] = &[
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("gssencmode", "PGGSSENCMODE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("service", "PGSERVICE"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("user", "PGUSER"),
];

/// These mean nothing to a short connection to one host, in UTF-8.
const IGNORED: &[&str] = &[
    "client_encoding",
    "fallback_application_name",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
    "load_balance_hosts",
    "target_session_attrs",
    "tcp_user_timeout",
];

/// These ask for checks that are not made, so passing over one would not be safe.
const REFUSED_VARIABLES: &[&str] = &["PGREQUIREAUTH", "PGREQUIREPEER", "PGSSLCRL", "PGSSLCRLDIR"];

#[derive(Default)]
pub(super) struct Settings(BTreeMap<&'static str, Setting>);

struct Setting {
    value: String,
    is_in_url: bool,
}

impl Settings {
    pub(super) fn gather(url: &str) -> Result<Self> {
        let mut settings = Self::default();
        // Of two values in a URL, the later counts.
        for (name, value) in in_url(url)?.into_iter().rev() {
            settings.add(&name, value, true)?;
        }
        let service = settings.get("service").map(String::from).or_else(|| variable("PGSERVICE"));
        if let Some(service) = service {
            for (name, value) in in_service(&service)? {
                settings
                    .add(&name, value, false)
                    .with_context(|| format!("the service `{service}`"))?;
            }
        }
        for (name, value) in SETTINGS.iter().filter_map(|(name, it)| Some((name, variable(it)?))) {
            settings.add(name, value, false)?;
        }
        if let Some(name) = REFUSED_VARIABLES.iter().find(|name| variable(name).is_some()) {
            bail!("{name} is not supported; unset it");
        }
        Ok(settings)
    }

    fn add(&mut self, name: &str, value: String, is_in_url: bool) -> Result<()> {
        match SETTINGS.iter().find(|(known, _)| *known == name) {
            Some(_) if value.is_empty() => {}
            Some((name, _)) => _ = self.0.entry(name).or_insert(Setting { value, is_in_url }),
            None => ensure!(IGNORED.contains(&name), "`{name}` is not supported; leave it out"),
        }
        Ok(())
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        Some(&self.0.get(name)?.value)
    }

    pub(super) fn is_in_url(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|setting| setting.is_in_url)
    }

    /// The file that a setting names, or else `default` in the home directory if that exists.
    /// `locate` is for the URL's paths alone, since the others are not written in a config file.
    pub(super) fn file(
        &self,
        name: &str,
        default: &str,
        locate: impl Fn(&Path) -> PathBuf,
    ) -> Option<PathBuf> {
        match self.0.get(name) {
            Some(Setting { value, is_in_url: true }) => Some(locate(Path::new(value))),
            Some(Setting { value, .. }) => Some(value.into()),
            None => in_home(default).filter(|path| path.exists()),
        }
    }
}

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn in_home(path: &str) -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(path))
}

/// The driver's own parser cannot say what a URL leaves out, such as its port.
fn in_url(url: &str) -> Result<Vec<(String, String)>> {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (login, rest) = rest.split_once('@').unwrap_or(("", rest));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (server, database) = rest.split_once('/').unwrap_or((rest, ""));
    ensure!(!server.contains('@'), "the URL has a second @; write one in a password as %40");
    ensure!(!server.contains(','), super::address::ONE_HOST);
    let (host, port) = match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, port)) => (address, port.strip_prefix(':').unwrap_or(port)),
        None => server.split_once(':').unwrap_or((server, "")),
    };
    let mut pairs = vec![
        ("user", user),
        ("password", password),
        ("host", host),
        ("port", port),
        ("dbname", database),
    ];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let pair = pair.split_once('=');
        pairs.push(pair.context("the URL is not valid; write a ? or & in a value as %3F or %26")?);
    }
    let decode = |text| {
        let text = percent_encoding::percent_decode_str(text).decode_utf8();
        text.map(String::from).context("the URL is not valid UTF-8 once it is decoded")
    };
    pairs.into_iter().map(|(name, value)| Ok((decode(name)?, decode(value)?))).collect()
}

fn in_service(service: &str) -> Result<Vec<(String, String)>> {
    let own = variable("PGSERVICEFILE").map(PathBuf::from).or_else(|| in_home(".pg_service.conf"));
    let system = variable("PGSYSCONFDIR").map(|it| Path::new(&it).join("pg_service.conf"));
    let heading = format!("[{service}]");
    for file in own.into_iter().chain(system).filter(|file| file.is_file()) {
        let text = std::fs::read_to_string(&file)
            .with_context(|| format!("cannot read {}", file.display()))?;
        let mut lines = text.lines().map(str::trim);
        if lines.any(|line| line == heading) {
            let entry = lines.take_while(|line| !line.starts_with('['));
            let pairs =
                entry.filter(|line| !line.starts_with('#')).filter_map(|it| it.split_once('='));
            return Ok(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect());
        }
    }
    bail!("there is no service `{service}`; add {heading} to ~/.pg_service.conf or PGSERVICEFILE")
}
