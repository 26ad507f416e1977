//! `mortise:plugin/served`: commands that a guest answers for its native programs.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

pub use mortise_jail::Invocation;
use wasmtime::component::Resource;

use super::channel::{Channel, describe};
use super::native;
use crate::bindings::served::{self, StandardStream};
use crate::guest::Guest;

const MAX_NAMES: usize = 16;

/// Among the plugins' toolchain caches, which no program sees. No plugin can have this name.
const DIRECTORY: &str = ".served";

pub struct Service(Arc<mortise_jail::Service>);

fn is_command_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    (1..=64).contains(&name.len()) && name.bytes().all(is_plain)
}

impl Guest {
    fn keep_socket(&mut self, socket: io::Result<OwnedFd>) -> Result<Resource<Channel>, String> {
        self.keep(Channel::new(socket.map_err(describe)?))
    }
}

impl served::Host for Guest {}

impl served::HostService for Guest {
    fn start(&mut self, names: Vec<String>) -> Result<Resource<Service>, String> {
        if !native::declares_programs(&self.gate) {
            return Err("only a tool that declares exec: can serve commands".into());
        }
        if self.service.strong_count() > 0 {
            return Err("a call can hold one service at a time".into());
        }
        if names.len() > MAX_NAMES || !names.iter().all(|name| is_command_name(name)) {
            return Err(format!(
                "give up to {MAX_NAMES} names, of 1 to 64 letters, digits, _ and -"
            ));
        }
        let parent = self.gate.run.jail.cache.join(DIRECTORY);
        let service = mortise_jail::Service::start(&parent, &names)
            .map_err(|error| format!("cannot serve commands from {}: {error}", parent.display()))?;
        let service = Arc::new(service);
        self.service = Arc::downgrade(&service);
        self.table.push(Service(service)).map_err(|error| error.to_string())
    }

    fn waiting(
        &mut self,
        service: Resource<Service>,
    ) -> wasmtime::Result<Result<Resource<Channel>, String>> {
        let socket = self.table.get(&service)?.0.as_fd().try_clone_to_owned();
        Ok(self.keep_socket(socket))
    }

    fn accept(
        &mut self,
        service: Resource<Service>,
    ) -> wasmtime::Result<Option<Resource<Invocation>>> {
        let invocation = self.table.get(&service)?.0.accept();
        // With no handle to spare the invocation is dropped, and its command fails.
        Ok(invocation.and_then(|invocation| self.table.push(invocation).ok()))
    }

    fn drop(&mut self, service: Resource<Service>) -> wasmtime::Result<()> {
        self.table.delete(service)?;
        Ok(())
    }
}

impl served::HostInvocation for Guest {
    fn arguments(&mut self, invocation: Resource<Invocation>) -> wasmtime::Result<Vec<Vec<u8>>> {
        Ok(self.table.get(&invocation)?.arguments().map(Vec::from).collect())
    }

    fn directory(&mut self, invocation: Resource<Invocation>) -> wasmtime::Result<Vec<u8>> {
        Ok(self.table.get(&invocation)?.directory().into())
    }

    fn open(
        &mut self,
        invocation: Resource<Invocation>,
        which: StandardStream,
    ) -> wasmtime::Result<Result<Resource<Channel>, String>> {
        let socket = self.table.get_mut(&invocation)?.open(which as u8);
        Ok(self.keep_socket(socket))
    }

    fn ended(
        &mut self,
        invocation: Resource<Invocation>,
    ) -> wasmtime::Result<Result<Resource<Channel>, String>> {
        let socket = self.table.get(&invocation)?.as_fd().try_clone_to_owned();
        Ok(self.keep_socket(socket))
    }

    fn exit(&mut self, invocation: Resource<Invocation>, status: u8) -> wasmtime::Result<()> {
        self.table.delete(invocation)?.exit(status);
        Ok(())
    }

    fn drop(&mut self, invocation: Resource<Invocation>) -> wasmtime::Result<()> {
        self.table.delete(invocation)?;
        Ok(())
    }
}
