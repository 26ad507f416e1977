//! Where a PostgreSQL server is, and how to log in to it.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslMode, SslNegotiation};

use super::password::PasswordFile;
use super::settings::{Settings, variable};
use super::tls::Tls;

pub(super) const ONE_HOST: &str = "it must name one host, as postgres://USER@HOST/DATABASE does";

/// Where the distributions' servers listen, and where PostgreSQL's own build does.
const SOCKET_DIRECTORIES: [&str; 2] = ["/var/run/postgresql", "/tmp"];

#[derive(Clone)]
pub(in crate::sql) struct Address {
    pub(super) config: Config,
    pub(super) server: Server,
    pub(super) tls: Option<Tls>,
    /// Read at each connection, if the settings have no password.
    pub(super) password_file: Option<PasswordFile>,
    pub(super) connect_time: Option<Duration>,
    pub(super) time_zone: Option<String>,
}

#[derive(Clone)]
pub(super) enum Server {
    Tcp(String, u16),
    Socket(PathBuf),
}

impl Address {
    pub(in crate::sql) fn parse(url: &str, locate: impl Fn(&Path) -> PathBuf) -> Result<Self> {
        mortise_log::conceal_url(url);
        let settings = Settings::gather(url)?;
        let host = settings.get("host").or(settings.get("hostaddr"));
        ensure!(!host.is_some_and(|host| host.contains(',')), ONE_HOST);
        let port = settings.get("port").map_or(Ok(5432), str::parse);
        let port = port.ok().context("its port must be a number up to 65535")?;
        let server = server(settings.get("hostaddr").or(host), port);
        let tls = tls(&settings, &server, host.unwrap_or_default(), &locate)?;

        let user = settings.get("user").map(String::from);
        let user = user.or_else(|| uzers::get_effective_username()?.into_string().ok());
        let user = user.context("it must name a role, as postgres://USER@HOST/DATABASE does")?;
        let database = settings.get("dbname").unwrap_or(&user);
        let mut config = config(&settings)?;
        config.user(&user).dbname(database);
        config.ssl_mode(if tls.is_some() { SslMode::Require } else { SslMode::Disable });

        let host = host.filter(|&host| host != SOCKET_DIRECTORIES[0]).unwrap_or("localhost");
        let key = [host, &port.to_string(), database, &user].map(String::from);
        let password_file = settings.file("passfile", ".pgpass", &locate);
        let seconds = settings.get("connect_timeout").map_or(Ok(0), str::parse::<i64>);
        let seconds = seconds.ok().context("connect_timeout must be a number of seconds")?;
        Ok(Self {
            config,
            server,
            tls,
            password_file: password_file.map(|path| PasswordFile { path, key }),
            connect_time: (seconds > 0).then(|| Duration::from_secs(seconds.unsigned_abs())),
            time_zone: variable("PGTZ"),
        })
    }
}

fn server(host: Option<&str>, port: u16) -> Server {
    let socket = |directory: &str| Path::new(directory).join(format!(".s.PGSQL.{port}"));
    match host {
        Some(directory) if directory.starts_with('/') => Server::Socket(socket(directory)),
        Some(name) => Server::Tcp(name.to_owned(), port),
        None => {
            let directory = SOCKET_DIRECTORIES.into_iter().find(|it| Path::new(it).is_dir());
            Server::Socket(socket(directory.unwrap_or_default()))
        }
    }
}

/// Unlike libpq's, this is always verified, and is required off this machine unless it is disabled.
fn tls(
    settings: &Settings,
    server: &Server,
    name: &str,
    locate: impl Fn(&Path) -> PathBuf,
) -> Result<Option<Tls>> {
    let Server::Tcp(host, _) = server else { return Ok(None) };
    let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    let roots = match settings.get("sslrootcert") {
        Some("system") => None,
        _ => settings.file("sslrootcert", ".postgresql/root.crt", &locate),
    };
    let is_asked_for = roots.is_some() && settings.is_in_url("sslrootcert");
    let checks_name = match settings.get("sslmode") {
        Some("disable") => return Ok(None),
        None | Some("allow" | "prefer") if is_local && !is_asked_for => return Ok(None),
        None | Some("allow" | "prefer" | "verify-full") => true,
        Some("require" | "verify-ca") => false,
        Some(other) => bail!("sslmode={other} is not known; use verify-full, verify-ca or disable"),
    };
    Ok(Some(Tls {
        name: name.to_owned(),
        roots,
        checks_name,
        certificate: settings.file("sslcert", ".postgresql/postgresql.crt", &locate),
        key: settings.file("sslkey", ".postgresql/postgresql.key", &locate),
    }))
}

fn config(settings: &Settings) -> Result<Config> {
    let mut config = Config::new();
    if let Some(password) = settings.get("password") {
        mortise_log::conceal(password);
        config.password(password);
    }
    if let Some(options) = settings.get("options") {
        config.options(options);
    }
    if let Some(name) = settings.get("application_name") {
        config.application_name(name);
    }
    config.channel_binding(match settings.get("channel_binding") {
        None | Some("prefer") => ChannelBinding::Prefer,
        Some("disable") => ChannelBinding::Disable,
        Some("require") => ChannelBinding::Require,
        Some(other) => {
            bail!("channel_binding={other} is not known; use require, prefer or disable")
        }
    });
    config.ssl_negotiation(match settings.get("sslnegotiation") {
        None | Some("postgres") => SslNegotiation::Postgres,
        Some("direct") => SslNegotiation::Direct,
        Some(other) => bail!("sslnegotiation={other} is not known; use postgres or direct"),
    });
    ensure!(
        matches!(settings.get("gssencmode"), None | Some("disable" | "prefer")),
        "GSSAPI is not supported; leave gssencmode out"
    );
    Ok(config)
}
