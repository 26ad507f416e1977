//! What the jail adds to the machine's files: who the user is, and the way to the proxy for Java
//! and Node.

use std::ffi::OsString;
use std::path::PathBuf;

use url::Url;

use super::{Access, View};
use crate::platform::wire::{Mount, Step};

const NODE_PRELOAD: &str = "/.mortise/node.cjs";

/// `NODE_OPTIONS`, as `environment` has it, with the preload first.
pub(in crate::platform) fn node_options(
    environment: &[(OsString, OsString)],
) -> (OsString, OsString) {
    let mut options = OsString::from(format!("--require {NODE_PRELOAD}"));
    if let Some((_, own)) = environment.iter().rfind(|(name, _)| name == "NODE_OPTIONS") {
        options.extend([" ".as_ref(), own.as_os_str()]);
    }
    ("NODE_OPTIONS".into(), options)
}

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
        let covers = files.map(|(at, text)| Step { at, mount: Mount::File(text), create: false });
        let preload = Mount::File(include_bytes!("node.cjs").into());
        covers.chain([Step { at: NODE_PRELOAD.into(), mount: preload, create: true }]).collect()
    }
}
