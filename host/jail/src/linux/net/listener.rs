//! Accepts connections, up to a limit, since each costs the host two files and some memory.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use mortise_log::OrLog;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// For each listener. Package managers open a few dozen.
pub(super) const MAX_CONNECTIONS: usize = 512;

const BACKLOG: u32 = 1024;

/// After a failure to accept, which most often means that the host is out of files.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// A connection counts for as long as this is held.
pub(super) type Place = Arc<OwnedSemaphorePermit>;

pub(super) fn listen(socket: TcpSocket, address: SocketAddr) -> io::Result<TcpListener> {
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// A connection past the limit is sent `refusal`, and closed.
pub(super) async fn serve<F: Future<Output = io::Result<()>> + Send + 'static>(
    listener: TcpListener,
    refusal: String,
    handle: impl Fn(TcpStream, Place) -> F,
) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let Some((client, _)) = listener.accept().await.or_warn("accept a connection") else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        match Arc::clone(&places).try_acquire_owned().map(Arc::new) {
            Ok(place) => {
                let work = handle(client, Arc::clone(&place));
                tokio::spawn(async move { (work.await.or_debug("carry a connection"), place) });
            }
            Err(_) => {
                tracing::warn!("refused a connection, since {MAX_CONNECTIONS} are open");
                _ = client.into_std().and_then(|mut it| it.write_all(refusal.as_bytes()));
            }
        }
    }
}
