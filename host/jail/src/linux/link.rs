//! The host's end of the control socket. The keeper lives for as long as it is open.

use std::io;
use std::net::{Shutdown, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use mortise_log::OrLog;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::RecvFlags;
use serde::de::DeserializeOwned;
use tokio::net::TcpSocket;

use super::diagnosis::{Symptom, diagnose};
use super::keeper;
use super::relay::Relay;
use super::wire::{self, Answer, Findings, Places, Request, Spawn, Start};
use crate::{Error, Notice};

/// A process that is stuck in the kernel holds the keeper up.
const CLOSING_TIME: Duration = Duration::from_secs(10);

pub(super) struct Link {
    control: UnixStream,
    _relay: Option<Relay>,
}

impl Link {
    pub(super) fn start() -> Result<Self, Error> {
        Self::try_start()?.map_err(|symptom| {
            tracing::warn!("the jail is unavailable: {}", symptom.text);
            Error::Unavailable(diagnose(symptom))
        })
    }

    /// Like [`Self::start`], but does not look into why a keeper did not start.
    pub(super) fn try_start() -> io::Result<Result<Self, Symptom>> {
        let (control, keepers_end) = UnixStream::pair()?;
        let started = keeper::launch(keepers_end)
            .and_then(|relay| Ok((wire::receive::<Start>(&control)?, relay)));
        Ok(match started {
            Ok((Ok(()), relay)) => Ok(Self { control, _relay: relay }),
            Ok((Err((stage, failure)), _)) => Err(Symptom {
                refusal: Some((stage, failure.errno)),
                text: io::Error::from(failure).to_string(),
            }),
            Err(error) => Err(Symptom {
                refusal: None,
                text: format!("its first process did not start: {error}"),
            }),
        })
    }

    pub(super) fn is_alive(&self) -> bool {
        is_open(&self.control)
    }

    pub(super) fn take_notices(&self) -> Vec<Notice> {
        wire::receive_notices(&self.control, RecvFlags::DONTWAIT)
    }

    pub(super) fn close(&self) -> Vec<Notice> {
        self.control.set_read_timeout(Some(CLOSING_TIME)).or_warn("limit the wait for the keeper");
        self.control.shutdown(Shutdown::Write).or_debug("tell the keeper to end");
        wire::receive_notices(&self.control, RecvFlags::empty())
    }

    pub(super) fn spawn(
        &self,
        spawn: Spawn,
        ours: &UnixStream,
        theirs: UnixStream,
        stdio: [BorrowedFd<'_>; 3],
    ) -> io::Result<Answer> {
        self.ask(&Request::Spawn(spawn.into()), ours, theirs, &stdio)
    }

    /// A socket in the jail's network, of the kind that `address` needs.
    pub(super) fn socket_for(&self, address: SocketAddr) -> io::Result<TcpSocket> {
        let (ours, theirs) = UnixStream::pair()?;
        self.ask::<Answer>(&Request::Socket { is_v6: address.is_ipv6() }, &ours, theirs, &[])??;
        let socket: Option<OwnedFd> = wire::receive_files(&ours)?.pop();
        Ok(TcpSocket::from_std_stream(socket.ok_or(io::ErrorKind::InvalidData)?.into()))
    }

    /// The jail's `/proc`.
    pub(super) fn processes(&self) -> io::Result<OwnedFd> {
        let (ours, theirs) = UnixStream::pair()?;
        self.ask::<()>(&Request::Processes, &ours, theirs, &[])?;
        Ok(wire::receive_files(&ours)?.pop().ok_or(io::ErrorKind::InvalidData)?)
    }

    pub(super) fn survey(&self, places: Places) -> io::Result<Findings> {
        let (ours, theirs) = UnixStream::pair()?;
        self.ask(&Request::Survey(places), &ours, theirs, &[])
    }

    /// Does not wait for it.
    pub(super) fn begin_survey(&self, places: Places) -> io::Result<()> {
        let (ours, theirs) = UnixStream::pair()?;
        self.ask(&Request::BeginSurvey(places), &ours, theirs, &[])
    }

    pub(super) fn activity(&self) -> io::Result<Option<u64>> {
        let (ours, theirs) = UnixStream::pair()?;
        self.ask(&Request::Activity, &ours, theirs, &[])
    }

    pub(super) fn listening_ports(&self) -> io::Result<Vec<u16>> {
        let (ours, theirs) = UnixStream::pair()?;
        self.ask(&Request::Ports, &ours, theirs, &[])
    }

    fn ask<T: DeserializeOwned>(
        &self,
        request: &Request,
        ours: &UnixStream,
        theirs: UnixStream,
        files: &[BorrowedFd<'_>],
    ) -> io::Result<T> {
        wire::send_files(&self.control, &[files, &[theirs.as_fd()]].concat())?;
        drop(theirs);
        wire::send(ours, request)?;
        wire::receive(ours)
    }
}

/// Whether the other end has yet to close the socket.
pub(super) fn is_open(socket: &UnixStream) -> bool {
    let mut hangup = [PollFd::new(socket, PollFlags::empty())];
    poll(&mut hangup, Some(&Timespec::default())) != Ok(1)
}
