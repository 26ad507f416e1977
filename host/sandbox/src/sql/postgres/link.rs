//! An open connection to a server. No error here names the server, since a plugin reads them.

use std::error::Error as _;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};

use anyhow::{Context as _, Result, anyhow};
use mortise_log::OrLog;
use tokio::io::{AsyncRead, Join, ReadBuf, ReadHalf, WriteHalf};
use tokio::net::{TcpStream, UnixStream};
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::{MakeTlsConnect, TlsConnect};
use tokio_postgres::{Client, Config, NoTls};
use tokio_util::either::Either;
use tokio_util::task::AbortOnDropHandle;

use super::address::{Address, Server};
use super::tls;

/// The driver buffers a whole row, and one row can be a gigabyte, so the socket ends after this.
const MAX_ROW_BYTES: usize = 128 << 20;

type Stream = Either<TcpStream, UnixStream>;
type Socket = Join<Metered, WriteHalf<Stream>>;

/// Dropping it closes the connection.
pub(super) struct Link {
    pub(super) client: Client,
    received: Arc<AtomicUsize>,
    _task: AbortOnDropHandle<()>,
}

impl Link {
    pub(super) async fn open(address: &Address) -> Result<Self> {
        let mut config = address.config.clone();
        let file = address.password_file.as_ref().filter(|_| config.get_password().is_none());
        let looked_up = file.map(|file| file.look_up());
        if let Some(Ok(password)) = &looked_up {
            config.password(password);
        }
        let stream = dial(&address.server).await.context("its server cannot be reached")?;
        let (reader, writer) = tokio::io::split(stream);
        let received = Arc::<AtomicUsize>::default();
        let socket = tokio::io::join(Metered { reader, received: Arc::clone(&received) }, writer);
        let started = match &address.tls {
            None => start(&config, socket, NoTls).await,
            Some(tls) => {
                let maker = &mut tls.connector()?;
                let connector = MakeTlsConnect::<Socket>::make_tls_connect(maker, &tls.name)?;
                start(&config, socket, connector).await
            }
        };
        let (client, task) = started.map_err(|error| explain(error, looked_up))?;
        Ok(Self { client, received, _task: task })
    }

    /// Starts the count of bytes anew, for the next row.
    pub(super) fn renew_allowance(&self) {
        self.received.store(0, Ordering::Relaxed);
    }
}

async fn dial(server: &Server) -> io::Result<Stream> {
    match server {
        Server::Tcp(host, port) => {
            let stream = TcpStream::connect((host.as_str(), *port)).await?;
            stream.set_nodelay(true)?;
            Ok(Either::Left(stream))
        }
        Server::Socket(path) => Ok(Either::Right(UnixStream::connect(path).await?)),
    }
}

async fn start(
    config: &Config,
    socket: Socket,
    tls: impl TlsConnect<Socket, Stream: Send + 'static>,
) -> Result<(Client, AbortOnDropHandle<()>), tokio_postgres::Error> {
    let (client, connection) = config.connect_raw(socket, tls).await?;
    let task = tokio::spawn(async {
        connection.await.or_debug("keep the connection to PostgreSQL");
    });
    Ok((client, AbortOnDropHandle::new(task)))
}

/// Why logging in failed. `looked_up` is what the password file gave, if it was asked.
fn explain(error: tokio_postgres::Error, looked_up: Option<Result<String>>) -> anyhow::Error {
    let io = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    if let Some(cause) = io.and_then(|io| io.get_ref()?.downcast_ref::<rustls::Error>()) {
        return tls::explain(cause);
    }
    // The driver has no types for these two.
    match (error.source().map(ToString::to_string).as_deref(), looked_up) {
        (Some("server does not support TLS"), _) => anyhow!(
            "its server does not offer TLS; the user can turn it on there, or add sslmode=disable \
             to the URL on a network that they trust"
        ),
        (Some("password missing"), looked_up) => {
            let why = looked_up.and_then(Result::err).map(|why| format!(" ({why:#})"));
            anyhow!(
                "its server asks for a password, and there is none{}; the user can put it in \
                 ~/.pgpass, PGPASSWORD or the URL",
                why.unwrap_or_default()
            )
        }
        (_, Some(Ok(_))) if error.code() == Some(&SqlState::INVALID_PASSWORD) => {
            anyhow!("{}; the password came from the password file", super::explain(error))
        }
        _ => super::explain(error),
    }
}

/// Fails once too much has come since the count was last started.
struct Metered {
    reader: ReadHalf<Stream>,
    received: Arc<AtomicUsize>,
}

impl AsyncRead for Metered {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.received.load(Ordering::Relaxed) > MAX_ROW_BYTES {
            return Poll::Ready(Err(io::ErrorKind::FileTooLarge.into()));
        }
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.reader).poll_read(context, buffer))?;
        self.received.fetch_add(buffer.filled().len() - before, Ordering::Relaxed);
        Poll::Ready(Ok(()))
    }
}
