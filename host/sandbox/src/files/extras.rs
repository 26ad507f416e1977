//! `mortise:plugin/files`, as calls on [`Files`].

use std::io;

use rustix::fs::Mode;
use wasmtime::component::Resource;

use super::locate::Place;
use super::{Batch, Files};
use crate::bindings::files::{self, Entry};
use crate::guest::Guest;

impl files::Host for Guest {
    fn mode(&mut self, path: String) -> Result<u32, String> {
        let stat = self.files.at(&path, Files::stat)?;
        #[allow(clippy::useless_conversion, reason = "modes are narrower on some systems")]
        Ok(u32::from(stat.st_mode) & 0o7777)
    }

    fn set_mode(&mut self, path: String, mode: u32) -> Result<(), String> {
        self.files.at(&path, |files, place| files.set_mode(place, Mode::from_raw_mode(mode as _)))
    }

    fn replace(&mut self, path: String, contents: Vec<u8>) -> Result<(), String> {
        self.files.at(&path, |files, place| files.replace(place, &contents))
    }

    fn entries(&mut self, directory: String) -> Result<Vec<Entry>, String> {
        self.files.at(&directory, |files, place| files.list(place)?.read_all())
    }
}

impl files::HostBatch for Guest {
    fn start(&mut self, paths: Vec<String>) -> Result<Resource<Batch>, String> {
        let batch = Batch::start(&self.gate, paths)?;
        self.table.push(batch).map_err(|error| error.to_string())
    }

    fn finish(&mut self, batch: Resource<Batch>) -> wasmtime::Result<Vec<Option<Vec<u8>>>> {
        Ok(self.table.delete(batch)?.finish())
    }

    fn drop(&mut self, batch: Resource<Batch>) -> wasmtime::Result<()> {
        Ok(self.table.delete(batch).map(drop)?)
    }
}

impl Files {
    pub(super) fn at<T>(
        &mut self,
        path: &str,
        act: impl FnOnce(&mut Self, &Place) -> io::Result<T>,
    ) -> Result<T, String> {
        self.locate(path)
            .and_then(|place| act(self, &place))
            .map_err(|error| format!("{path:.4096}: {error}"))
    }
}
