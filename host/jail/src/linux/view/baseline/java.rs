//! Leads Java to the proxy. It reads no variable but `JAVA_TOOL_OPTIONS`, which it would announce
//! at every start, so the proxy goes into each installation's defaults.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use super::{Finder, expand};

/// Where installations are, in a toolchain or system directory.
const HOMES: &str = "candidates/java/* installs/java/* lib/jvm/* lib64/jvm/*";

/// Since Java 9, and before.
const DEFAULTS: [&str; 3] = ["conf/net.properties", "jre/lib/net.properties", "lib/net.properties"];

/// One installation's `net.properties`.
pub(in crate::platform) struct JavaSettings {
    pub(in crate::platform) file: PathBuf,
    contents: Vec<u8>,
}

impl JavaSettings {
    /// An empty list of exceptions is the one way to have Java use a proxy for loopback too.
    pub(in crate::platform) fn with_proxy(&self, port: u16, is_for_loopback: bool) -> Vec<u8> {
        let direct = if is_for_loopback { "" } else { "localhost" };
        let proxy = ["http", "https"]
            .map(|it| format!("{it}.proxyHost=127.0.0.1\n{it}.proxyPort={port}\n"));
        let added = format!("\n{}http.nonProxyHosts={direct}\n", proxy.concat());
        [&self.contents, added.as_bytes()].concat()
    }
}

impl Finder<'_> {
    pub(super) fn add_java(&mut self) {
        let path = self.variable("PATH").unwrap_or_default();
        let programs = std::env::split_paths(&path).map(|directory| directory.join("java"));
        let programs = programs.filter(|it| it.exists()).filter_map(|it| it.canonicalize().ok());
        let mut homes: Vec<_> =
            programs.filter_map(|it| Some(it.parent()?.parent()?.into())).collect();
        homes.extend(self.variable("JAVA_HOME"));
        homes.extend(expand(&self.settings.home, ".jdks/*"));
        let trees = self.found.shown_trees();
        homes.extend(trees.flat_map(|tree| HOMES.split(' ').flat_map(|homes| expand(tree, homes))));

        let files = homes.iter().flat_map(|home| DEFAULTS.map(|name| home.join(name)));
        let files = files.filter(|file| file.is_file()).filter_map(|file| self.resolve(&file));
        for file in files.collect::<BTreeSet<_>>() {
            if let Some(contents) = self.found.shows(&file).then(|| fs::read(&file).ok()).flatten()
            {
                self.found.java.push(JavaSettings { file, contents });
            }
        }
    }
}
