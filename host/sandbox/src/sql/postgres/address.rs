//! Reaching a PostgreSQL server.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use mortise_log::OrLog;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

/// The driver buffers a whole row, and one row can be a gigabyte, so the socket ends after this.
const MAX_RECEIVED_BYTES: u64 = 128 << 20;

#[derive(Clone)]
pub(in crate::sql) struct Address {
    config: Config,
    host: Host,
    root_certificate: Option<PathBuf>,
}

impl Address {
    /// TLS is always verified, and is required off this machine unless `sslmode=disable` is given.
    pub(in crate::sql) fn parse(address: &str, locate: impl Fn(&Path) -> PathBuf) -> Result<Self> {
        mortise_log::conceal_url(address);
        let (base, query) = address.split_once('?').unwrap_or((address, ""));
        let (mut mode, mut root_certificate, mut others) = (None, None, Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match url::form_urlencoded::parse(pair.as_bytes()).next() {
                Some((key, value)) if key == "sslmode" => mode = Some(value.into_owned()),
                Some((key, value)) if key == "sslrootcert" && value == "system" => {}
                Some((key, value)) if key == "sslrootcert" => {
                    root_certificate = Some(locate(Path::new(&*value)))
                }
                _ => others.push(pair),
            }
        }
        let mut config: Config =
            format!("{base}?{}", others.join("&")).parse().context("the URL is not valid")?;
        let [host] = config.get_hosts() else {
            bail!("the URL must name one host, as postgres://USER@HOST/DATABASE does");
        };
        let host = host.clone();
        let is_local = match &host {
            Host::Tcp(name) => {
                name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
            }
            Host::Unix(_) => true,
        };
        config.ssl_mode(match mode.as_deref() {
            Some("disable") => SslMode::Disable,
            None | Some("allow" | "prefer") if is_local && root_certificate.is_none() => {
                SslMode::Disable
            }
            None | Some("allow" | "prefer" | "require" | "verify-ca" | "verify-full") => {
                SslMode::Require
            }
            Some(other) => bail!("sslmode={other} is not known; use verify-full or disable"),
        });
        if config.get_password().is_none()
            && let Ok(password) = std::env::var("PGPASSWORD")
        {
            config.password(password);
        }
        Ok(Self { config, host, root_certificate })
    }

    /// The connection lives as long as the handle. No error names the server.
    pub(super) async fn connect(&self) -> Result<(Client, AbortOnDropHandle<()>)> {
        let port = self.config.get_ports().first().copied().unwrap_or(5432);
        let unreachable = "its server cannot be reached";
        match &self.host {
            Host::Tcp(name) => {
                let socket =
                    TcpStream::connect((name.as_str(), port)).await.context(unreachable)?;
                socket.set_nodelay(true)?;
                self.start(socket, name).await
            }
            Host::Unix(directory) => {
                let socket = UnixStream::connect(directory.join(format!(".s.PGSQL.{port}"))).await;
                self.start(socket.context(unreachable)?, "localhost").await
            }
        }
    }

    async fn start(
        &self,
        socket: impl AsyncRead + AsyncWrite + Send + 'static,
        name: &str,
    ) -> Result<(Client, AbortOnDropHandle<()>)> {
        let (reader, writer) = tokio::io::split(socket);
        let socket = tokio::io::join(reader.take(MAX_RECEIVED_BYTES), writer);
        let (client, task) = if self.config.get_ssl_mode() == SslMode::Disable {
            let (client, connection) =
                self.config.connect_raw(socket, NoTls).await.map_err(super::explain)?;
            (client, tokio::spawn(keep_open(connection)))
        } else {
            let tls = tls_for(&socket, self.tls()?, name)?;
            let (client, connection) = self.config.connect_raw(socket, tls).await.map_err(
                |error| match error.as_db_error() {
                    Some(_) => super::explain(error),
                    None => anyhow::anyhow!(
                        "its server has no TLS certificate that can be trusted; the user can add \
                     sslrootcert=FILE to its URL, or sslmode=disable on a network that they trust"
                    ),
                },
            )?;
            (client, tokio::spawn(keep_open(connection)))
        };
        Ok((client, AbortOnDropHandle::new(task)))
    }

    fn tls(&self) -> Result<MakeRustlsConnect> {
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?;
        let builder = match &self.root_certificate {
            None => builder.with_platform_verifier()?,
            Some(path) => {
                let mut roots = RootCertStore::empty();
                for certificate in
                    CertificateDer::pem_file_iter(path).context("its sslrootcert cannot be read")?
                {
                    roots.add(certificate?)?;
                }
                builder.with_root_certificates(roots)
            }
        };
        Ok(MakeRustlsConnect::new(builder.with_no_client_auth()))
    }
}

async fn keep_open(connection: impl Future<Output = Result<(), tokio_postgres::Error>>) {
    connection.await.or_debug("keep the connection to PostgreSQL");
}

/// Takes the socket only to name its type.
fn tls_for<S, M: MakeTlsConnect<S>>(
    _: &S,
    mut maker: M,
    name: &str,
) -> Result<M::TlsConnect, M::Error> {
    maker.make_tls_connect(name)
}
