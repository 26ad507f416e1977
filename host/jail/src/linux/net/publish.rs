//! Ports on the machine's loopback that lead into whichever of a run's jails serves them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::JoinSet;

use super::listener::{listen, serve};
use super::{LOOPBACKS, Shared, join};

type Jails = Arc<Mutex<Vec<Weak<Shared>>>>;

#[derive(Default)]
pub(crate) struct Publisher {
    jails: Jails,
    listeners: Mutex<HashMap<u16, Listener>>,
}

struct Listener {
    /// Dropping the set closes the port.
    _task: JoinSet<()>,
    /// The user named it, so it stays open when its program ends.
    is_lasting: bool,
}

impl Publisher {
    pub(super) fn add(&self, jail: &Arc<Shared>) {
        self.jails.lock().push(Arc::downgrade(jail));
    }

    pub(super) fn holds(&self, port: u16) -> bool {
        self.listeners.lock().contains_key(&port)
    }

    /// Until Mortise exits.
    pub(crate) fn open(&self, port: u16) -> io::Result<()> {
        self.listen(port, true)
    }

    /// Until [`Self::close`].
    pub(super) fn open_for_now(&self, port: u16) -> io::Result<()> {
        self.listen(port, false)
    }

    pub(super) fn close(&self, port: u16) {
        self.listeners.lock().retain(|&open, listener| open != port || listener.is_lasting);
    }

    fn listen(&self, port: u16, is_lasting: bool) -> io::Result<()> {
        match self.listeners.lock().entry(port) {
            Entry::Occupied(open) => open.into_mut().is_lasting |= is_lasting,
            Entry::Vacant(closed) => {
                let listener = listen(TcpSocket::new_v4()?, SocketAddr::new(LOOPBACKS[0], port));
                let listener = listener.map_err(|error| {
                    io::Error::other(format!("cannot publish port {port}; choose another: {error}"))
                })?;
                let jails = Arc::clone(&self.jails);
                let handle = move |client, _| forward(client, Arc::clone(&jails), port);
                let task = JoinSet::from_iter([serve(listener, String::new(), handle)]);
                closed.insert(Listener { _task: task, is_lasting });
            }
        }
        Ok(())
    }
}

async fn forward(client: TcpStream, jails: Jails, port: u16) -> io::Result<()> {
    let jails: Vec<_> = jails.lock().iter().filter_map(Weak::upgrade).collect();
    for jail in jails {
        if let Ok(server) = jail.connect_inside(port).await {
            return join(client, server).await;
        }
    }
    Err(ErrorKind::ConnectionRefused.into())
}
