//! The ways between the jail's network, which is a loopback and nothing else, and the machine's.

mod listener;
mod offers;
mod owner;
mod proxy;
mod publish;

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use mortise_log::OrLog;
use mortise_policy::{Capability, HostPattern, Hosts, Policy, public_addresses};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use self::listener::{listen, serve};
pub(crate) use self::publish::Publisher;
use super::link::{self, Link};
use crate::{NetworkRights, Published};

const LOOPBACKS: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// How soon a question goes away once its program has ended.
const ENDING_CHECK: Duration = Duration::from_millis(100);

pub(super) struct Network {
    shared: Arc<Shared>,
    proxy_port: u16,
    /// Dropping a set stops its tasks.
    _tasks: JoinSet<()>,
    inward: HashMap<u16, JoinSet<()>>,
}

struct Shared {
    /// Weak, so that no open connection keeps the keeper alive.
    link: Weak<Link>,
    published: Arc<Published>,
    /// By the password that each program's environment has for the proxy.
    users: Mutex<HashMap<String, Arc<ProxyUser>>>,
    admitted: Notify,
    /// The ports on which Mortise itself listens in the jail. They can outlast their programs.
    forwarded: Mutex<Vec<u16>>,
}

/// A program and its descendants.
struct ProxyUser {
    rights: Arc<dyn NetworkRights>,
    /// The ports of the machine's loopback that were forwarded in for it.
    local_ports: Vec<u16>,
    started: Instant,
    /// Open for as long as any of them runs.
    watcher: UnixStream,
}

impl Network {
    pub(super) fn start(link: &Arc<Link>, published: &Arc<Published>) -> io::Result<Self> {
        let shared = Arc::new(Shared {
            link: Arc::downgrade(link),
            published: Arc::clone(published),
            users: Mutex::default(),
            admitted: Notify::new(),
            forwarded: Mutex::default(),
        });
        let address = SocketAddr::new(LOOPBACKS[0], 0);
        let listener = listen(link.socket_for(address)?, address)?;
        let proxy_port = listener.local_addr()?.port();
        let mut tasks = JoinSet::new();
        tasks.spawn(proxy::run(listener, Arc::clone(&shared)));
        tasks.spawn(offers::run(Arc::clone(&shared)));
        published.ports.iter().try_for_each(|&port| published.open(port))?;
        published.publisher.add(&shared);
        Ok(Self { shared, proxy_port, _tasks: tasks, inward: HashMap::new() })
    }

    /// Opens the ways that a new program may use, and returns the variables that lead it there.
    pub(super) fn admit(
        &mut self,
        policy: &Policy,
        rights: Arc<dyn NetworkRights>,
        watcher: &UnixStream,
    ) -> io::Result<Vec<(OsString, OsString)>> {
        let mut password = [0; 16];
        getrandom::fill(&mut password)?;
        let password = hex::encode(password);
        mortise_log::conceal(&password);
        let user = ProxyUser {
            rights,
            local_ports: local_ports(policy).collect(),
            started: Instant::now(),
            watcher: watcher.try_clone()?,
        };
        let mut users = self.shared.users.lock();
        users.retain(|_, user| user.is_running());
        users.insert(password.clone(), Arc::new(user));
        let mut ports: Vec<_> = users.values().flat_map(|it| it.local_ports.clone()).collect();
        drop(users);
        self.shared.admitted.notify_one();

        // Forwarded both ways, a port would lead to itself.
        ports.retain(|port| !self.shared.published.publisher.holds(*port));
        self.inward.retain(|port, _| ports.contains(port));
        self.shared.forwarded.lock().clone_from(&ports);
        for port in ports {
            if self.inward.get(&port).is_none_or(JoinSet::is_empty) {
                self.inward.insert(port, self.forward_inward(port));
            }
        }

        let proxy = format!("http://mortise:{password}@127.0.0.1:{}", self.proxy_port);
        // No listener can stand for every port, so a grant of them all goes through the proxy.
        let is_all_local = local_hosts(None).any(|host| is_named(policy, &host));
        let direct = if is_all_local { "" } else { "localhost,127.0.0.1,::1,0.0.0.0" };
        let variables = [("http_proxy", &*proxy), ("https_proxy", &proxy), ("no_proxy", direct)];
        let variables = variables.into_iter().flat_map(|(name, value)| {
            [name.to_owned(), name.to_uppercase()].map(|name| (name.into(), value.into()))
        });
        // Yarn 2 and later read only their own.
        let yarn =
            ["YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"].map(|name| (name.into(), (&proxy).into()));
        Ok(variables.chain(yarn).collect())
    }

    /// Where a program inside already has the port, it keeps it.
    fn forward_inward(&self, port: u16) -> JoinSet<()> {
        let listeners = LOOPBACKS.into_iter().filter_map(|address| {
            let address = SocketAddr::new(address, port);
            let socket = self.shared.link.upgrade()?.socket_for(address);
            let listener = socket.and_then(|socket| listen(socket, address));
            listener.or_debug(format_args!("forward {address} out of the jail"))
        });
        let forward = move |client, shared: Arc<Shared>| async move {
            let (user, host) = shared.holder_of(port).ok_or(ErrorKind::PermissionDenied)?;
            let server = connect_outside(&host, false).await?;
            user.rights.record(&host);
            join(client, server).await
        };
        let run = |listener| {
            let shared = Arc::clone(&self.shared);
            serve(listener, String::new(), move |client, _| forward(client, Arc::clone(&shared)))
        };
        listeners.map(run).collect()
    }
}

impl ProxyUser {
    fn is_running(&self) -> bool {
        link::is_open(&self.watcher)
    }

    /// Gives `work` up if the program ends first.
    async fn while_running<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let ended = async {
            while self.is_running() {
                tokio::time::sleep(ENDING_CHECK).await;
            }
        };
        tokio::select! {
            biased;
            done = work => Some(done),
            () = ended => None,
        }
    }
}

impl Shared {
    /// A running program that may reach this port on the machine, and the name that it has for it.
    fn holder_of(&self, port: u16) -> Option<(Arc<ProxyUser>, HostPattern)> {
        let running = self.running();
        let mut holders = running.iter().filter(|user| user.local_ports.contains(&port));
        let holder = holders.find_map(|user| {
            let is_named = |host: &HostPattern| {
                user.rights.decide(&Capability::Net(host.clone())).is_ok_and(|it| !it.public_only)
            };
            Some((Arc::clone(user), local_hosts(Some(port)).find(is_named)?))
        });
        // The user has taken the grant back, and whichever program it was sees only a closed connection.
        let wanted = Capability::Net(local_hosts(Some(port)).next()?);
        for user in running.iter().filter(|_| holder.is_none()) {
            if let Err(refusal) = user.rights.decide(&wanted) {
                user.rights.refuse(&wanted, &refusal);
            }
        }
        holder.filter(|_| !self.published.publisher.holds(port))
    }

    fn running(&self) -> Vec<Arc<ProxyUser>> {
        self.users.lock().values().filter(|user| user.is_running()).cloned().collect()
    }

    async fn connect_inside(&self, port: u16) -> io::Result<TcpStream> {
        let connect = async |address| {
            let link = self.link.upgrade().ok_or(ErrorKind::NotConnected)?;
            let address = SocketAddr::new(address, port);
            let socket = tokio::task::spawn_blocking(move || link.socket_for(address)).await??;
            socket.connect(address).await
        };
        match connect(LOOPBACKS[0]).await {
            Err(_) => connect(LOOPBACKS[1]).await,
            connected => connected,
        }
    }
}

/// The names of the machine's loopback.
fn local_hosts(port: Option<u16>) -> impl Iterator<Item = HostPattern> {
    let names =
        [Hosts::Domain("localhost".into())].into_iter().chain(LOOPBACKS.map(Hosts::Address));
    names.map(move |hosts| HostPattern { hosts, port })
}

/// Whether more than a wildcard allows `host`.
fn is_named(policy: &Policy, host: &HostPattern) -> bool {
    policy.decide(&Capability::Net(host.clone())).is_ok_and(|permit| !permit.public_only)
}

/// The ports on the machine's loopback that `policy` names and allows.
fn local_ports(policy: &Policy) -> impl Iterator<Item = u16> {
    let named = policy.rules.iter().map(|rule| &rule.capability).chain(&policy.needs);
    let ports = named.filter_map(|capability| match capability {
        Capability::Net(host) if host.is_loopback() => host.port,
        _ => None,
    });
    ports.filter(|&port| local_hosts(Some(port)).any(|host| is_named(policy, &host)))
}

/// Fails with [`mortise_policy::NoPublicAddress`] where `public_only` leaves no address.
async fn connect_outside(host: &HostPattern, public_only: bool) -> io::Result<TcpStream> {
    let port = host.port.ok_or(ErrorKind::InvalidInput)?;
    let mut addresses: Vec<_> = match &host.hosts {
        Hosts::Address(address) => vec![SocketAddr::new(*address, port)],
        Hosts::Domain(name) => tokio::net::lookup_host((name.as_str(), port)).await?.collect(),
        Hosts::Any | Hosts::Beneath(_) => return Err(ErrorKind::InvalidInput.into()),
    };
    if public_only {
        addresses = public_addresses(addresses).map_err(io::Error::other)?;
    }
    TcpStream::connect(&*addresses).await
}

async fn join(mut client: TcpStream, mut server: TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}
