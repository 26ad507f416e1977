//! What a server listed last time. The file has a short head on its first line and the tools on its
//! second, which a start does not parse unless they go into the request.

use std::path::Path;
use std::sync::OnceLock;

use anyhow::Result;
use mortise_servers::{Listing, McpServer, Prompt};
use mortise_store::{create_private_directory, write_whole};
use serde::{Deserialize, Serialize};

use super::tools::{self, ServerTool};
use crate::sha256;

const FILE: &str = "tools.v1.jsonl";

/// Of the names that show the model what a server is for.
const SAMPLE_BYTES: usize = 70;
const MAX_INSTRUCTION_CHARACTERS: usize = 2000;

/// Of changed tools, in one notice.
const MAX_NAMED: usize = 8;

#[derive(Default)]
pub(crate) struct Known {
    pub(crate) head: Head,
    json: String,
    tools: OnceLock<Vec<ServerTool>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Head {
    /// Of the server's description.
    digest: String,
    /// Of what it listed. `None` if it gave no answer.
    listing: Option<String>,
    pub(crate) count: usize,
    pub(crate) sample: String,
    pub(crate) prompts: Vec<Prompt>,
    pub(crate) instructions: Option<String>,
}

/// What is known of a server's tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It has not been asked since it was described like this.
    Unlisted,
    /// It was asked, and did not answer in time.
    Silent,
    Listed {
        tools: usize,
        prompts: usize,
    },
}

impl Known {
    /// A file that is missing or damaged says nothing.
    pub(super) fn read(directory: &Path) -> Self {
        let read = || {
            let mut json = std::fs::read_to_string(directory.join(FILE)).ok()?;
            let head = serde_json::from_str(json.drain(..=json.find('\n')?).as_str()).ok()?;
            Some(Self { head, json, tools: OnceLock::new() })
        };
        read().unwrap_or_default()
    }

    pub(super) fn write(&self, directory: &Path) -> Result<()> {
        create_private_directory(directory)?;
        let text = format!("{}\n{}", serde_json::to_string(&self.head)?, self.json);
        write_whole(&directory.join(FILE), text.as_bytes())
    }

    pub(super) fn standing(&self, digest: &str) -> Standing {
        match &self.head.listing {
            _ if self.head.digest != digest => Standing::Unlisted,
            None => Standing::Silent,
            Some(_) => {
                Standing::Listed { tools: self.head.count, prompts: self.head.prompts.len() }
            }
        }
    }

    /// About what its tools would add to a request.
    pub(crate) fn bytes(&self) -> usize {
        self.json.len()
    }

    pub(super) fn tools(&self) -> &[ServerTool] {
        self.tools.get_or_init(|| serde_json::from_str(&self.json).unwrap_or_default())
    }

    /// The tools stay, to compare the next ones with.
    pub(super) fn silent(&self, digest: &str) -> Self {
        let head = Head { digest: digest.into(), listing: None, ..self.head.clone() };
        Self { head, json: self.json.clone(), tools: OnceLock::new() }
    }

    /// `None` if `listing` is what this has. Otherwise its successor, and what to tell the user.
    pub(super) fn after(
        &self,
        listing: Listing,
        server: &McpServer,
        digest: &str,
    ) -> Option<(Self, Vec<String>)> {
        let hash = Some(sha256(&serde_json::to_vec(&listing).ok()?));
        if self.head.digest == digest
            && self.head.listing == hash
            && self.tools().len() == self.head.count
        {
            return None;
        }
        let tools = tools::of(&listing, server);
        let names = tools.iter().map(|tool| tool.spec.name.trim_start_matches(&server.prefix()));
        let mut sample = String::new();
        for name in names {
            if sample.len() + name.len() > SAMPLE_BYTES {
                break;
            }
            sample += &format!("{name}, ");
        }
        let instructions = listing.instructions.filter(|text| !text.trim().is_empty());
        let head = Head {
            digest: digest.into(),
            listing: hash,
            count: tools.len(),
            sample,
            prompts: listing.prompts,
            instructions: instructions
                .map(|it| it.trim().chars().take(MAX_INSTRUCTION_CHARACTERS).collect()),
        };
        let next = Self { head, json: serde_json::to_string(&tools).ok()?, tools: tools.into() };
        let news = self.changes_to(&next).into_iter().map(|change| {
            let name = server.name();
            format!("the MCP server `{name}` {change}. The model reads that; `mortise mcp list {name}` shows it")
        });
        let news = news.collect();
        Some((next, news))
    }

    fn changes_to(&self, next: &Self) -> Vec<String> {
        if self.json.is_empty() {
            return Vec::new();
        }
        let old =
            |tool: &ServerTool| self.tools().iter().find(|old| old.spec.name == tool.spec.name);
        let say = |what: &str, is_meant: &dyn Fn(&ServerTool) -> bool| {
            let tools: Vec<_> = next.tools().iter().filter(|tool| is_meant(tool)).collect();
            let named: Vec<_> = tools.iter().take(MAX_NAMED).map(|tool| &*tool.spec.name).collect();
            let more = if tools.len() > MAX_NAMED { ", and more" } else { "" };
            (!tools.is_empty()).then(|| format!("{what} {}{more}", named.join(", ")))
        };
        let changes = [
            say("has changed the description or parameters of", &|tool| {
                old(tool).is_some_and(|old| old.spec != tool.spec)
            }),
            say("has added", &|tool| old(tool).is_none()),
            (self.head.instructions != next.head.instructions)
                .then(|| "has changed its instructions".into()),
        ];
        changes.into_iter().flatten().collect()
    }
}
