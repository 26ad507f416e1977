//! Finds the password of a client that sends none, as Java does not.
//!
//! It is in the environment of the process that holds the other end of the connection, so that
//! process gains nothing that it could not have asked for.

use std::net::{IpAddr, Ipv4Addr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Weak;
use std::{fs, io};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::Request;
use hyper::header::{Entry, HeaderValue, PROXY_AUTHORIZATION};
use mortise_log::OrLog;
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use url::Url;

use crate::platform::link::Link;

/// The process at the other end of one connection to the proxy.
pub(super) struct Owner {
    ends: Option<Ends>,
    login: OnceCell<Option<HeaderValue>>,
}

/// The ports of a connection on the jail's 127.0.0.1.
#[derive(Clone, Copy)]
struct Ends {
    client: u16,
    proxy: u16,
}

impl Owner {
    pub(super) fn of(client: &TcpStream) -> io::Result<Self> {
        let peer = client.peer_addr()?;
        let ends = Ends { client: peer.port(), proxy: client.local_addr()?.port() };
        // From another address, the same ports may be those of another program's connection.
        let ends = (peer.ip() == IpAddr::V4(Ipv4Addr::LOCALHOST)).then_some(ends);
        Ok(Self { ends, login: OnceCell::new() })
    }

    /// Gives its password to a request that has none.
    pub(super) async fn sign<B>(&self, request: &mut Request<B>, link: &Weak<Link>) {
        let Entry::Vacant(header) = request.headers_mut().entry(PROXY_AUTHORIZATION) else {
            return;
        };
        let look_up = || async {
            let (ends, link) = self.ends.zip(link.upgrade())?;
            let processes = move || link.processes().or_debug("list the jail's processes");
            let found = tokio::task::spawn_blocking(move || password(&processes()?, ends));
            let login = STANDARD.encode(format!("mortise:{}", found.await.ok()??));
            format!("Basic {login}").try_into().ok()
        };
        if let Some(login) = self.login.get_or_init(look_up).await {
            header.insert(login.clone());
        }
    }
}

/// `processes` is the jail's `/proc`. This blocks.
fn password(processes: &OwnedFd, ends: Ends) -> Option<String> {
    let processes = PathBuf::from(format!("/proc/self/fd/{}", processes.as_raw_fd()));
    let socket = PathBuf::from(format!("socket:[{}]", inode(&processes, ends)?));
    let holds = |process: &PathBuf| {
        let mut files = fs::read_dir(process.join("fd")).into_iter().flatten().flatten();
        files.any(|file| fs::read_link(file.path()).is_ok_and(|target| target == socket))
    };
    let entries = fs::read_dir(&processes).ok()?.flatten();
    let numbered = entries.filter(|it| it.file_name().as_encoded_bytes()[0].is_ascii_digit());
    let environment = fs::read(numbered.map(|it| it.path()).find(holds)?.join("environ")).ok()?;
    let proxies = environment.split(|&byte| byte == 0).filter_map(|variable| {
        let (name, value) = str::from_utf8(variable).ok()?.split_once('=')?;
        name.to_ascii_lowercase().ends_with("_proxy").then(|| Url::parse(value).ok())?
    });
    proxies
        .filter(|url| url.port() == Some(ends.proxy))
        .find_map(|url| Some(url.password()?.into()))
}

/// Java's sockets are of IPv6, with an address that ends in the one of IPv4.
fn inode(processes: &Path, ends: Ends) -> Option<u64> {
    let address = u32::from_ne_bytes(Ipv4Addr::LOCALHOST.octets());
    let mapped = format!("{:024X}", u32::from_ne_bytes([0, 0, 0xff, 0xff]));
    [("tcp6", &*mapped), ("tcp", "")].into_iter().find_map(|(table, prefix)| {
        let wanted =
            [ends.client, ends.proxy].map(|port| format!("{prefix}{address:08X}:{port:04X}"));
        let table = fs::read_to_string(processes.join("1/net").join(table)).ok()?;
        table.lines().find_map(|line| {
            let fields: Vec<_> = line.split_whitespace().collect();
            let inode = fields.get(9).filter(|_| fields[1..3] == wanted)?;
            inode.parse().ok().filter(|&inode| inode != 0)
        })
    })
}
