//! Files of the system's that say more inside: who the user is, and where Java finds the proxy.

use std::ffi::OsString;
use std::path::PathBuf;

use url::Url;

use super::{Access, View};
use crate::platform::wire::{Mount, Step};

impl View<'_> {
    /// These follow the plan's steps. `proxy` has the variables that lead a program to the proxy.
    pub(in crate::platform) fn amendments(&self, proxy: &[(OsString, OsString)]) -> Vec<Step> {
        let variable = |name| proxy.iter().find(|it| it.0 == name).and_then(|it| it.1.to_str());
        let port = variable("http_proxy").and_then(|url| Url::parse(url).ok()?.port());
        let is_for_loopback = variable("no_proxy").is_none_or(str::is_empty);
        let java = (self.baseline.java.iter())
            .filter_map(|java| Some((java.file.clone(), java.with_proxy(port?, is_for_loopback))));
        let is_shown = |file: &PathBuf| self.access(file) == Access::Read && file.is_file();
        let files = self.baseline.amended.iter().cloned().chain(java).filter(|it| is_shown(&it.0));
        files.map(|(at, text)| Step { at, mount: Mount::File(text), create: false }).collect()
    }
}
