//! Ports on the machine's loopback that lead into whichever of a run's jails serves them.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, Weak};

use tokio::net::{TcpSocket, TcpStream};
use tokio::task::JoinSet;

use super::listener::{listen, serve};
use super::{LOOPBACKS, Shared, join};
use crate::platform::lock;

type Jails = Arc<Mutex<Vec<Weak<Shared>>>>;

#[derive(Default)]
pub(crate) struct Publisher {
    jails: Jails,
    listeners: Mutex<JoinSet<()>>,
}

impl Publisher {
    /// The ports open when the first jail is added.
    pub(super) fn add(&self, jail: &Arc<Shared>, ports: &[u16]) -> io::Result<()> {
        let mut listeners = lock(&self.listeners);
        if listeners.is_empty() {
            *listeners = ports.iter().map(|&port| self.open(port)).collect::<io::Result<_>>()?;
        }
        lock(&self.jails).push(Arc::downgrade(jail));
        Ok(())
    }

    fn open(&self, port: u16) -> io::Result<impl Future<Output = ()> + use<>> {
        let listener = listen(TcpSocket::new_v4()?, SocketAddr::new(LOOPBACKS[0], port));
        let listener = listener.map_err(|error| {
            io::Error::other(format!("cannot publish port {port}; choose another: {error}"))
        })?;
        let jails = Arc::clone(&self.jails);
        Ok(serve(listener, String::new(), move |client, _| {
            forward(client, Arc::clone(&jails), port)
        }))
    }
}

async fn forward(client: TcpStream, jails: Jails, port: u16) -> io::Result<()> {
    let jails: Vec<_> = lock(&jails).iter().filter_map(Weak::upgrade).collect();
    for jail in jails {
        if let Ok(server) = jail.connect_inside(port).await {
            return join(client, server).await;
        }
    }
    Err(ErrorKind::ConnectionRefused.into())
}
