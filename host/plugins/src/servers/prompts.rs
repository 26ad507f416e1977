//! A server's prompts, which the user starts as slash commands.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use mortise_sandbox::{Block, Gate};
use mortise_servers::{Prompt, PromptArgument, blocks};
use serde_json::{Map, Value, json};

use super::tools::full_name;
use super::{Listed, Server};

pub struct ServerPrompt {
    /// `mcp__SERVER__PROMPT`.
    pub name: String,
    pub(crate) server: Arc<Server>,
    prompt: Prompt,
}

impl Listed {
    pub(crate) fn prompts(&self) -> impl Iterator<Item = ServerPrompt> {
        self.known.head.prompts.iter().map(|prompt| ServerPrompt {
            name: full_name(self.server.description(), &prompt.name),
            server: Arc::clone(&self.server),
            prompt: prompt.clone(),
        })
    }
}

impl ServerPrompt {
    pub fn description(&self) -> &str {
        self.prompt.description.as_deref().unwrap_or_default()
    }

    /// Such as `CITY [STATE]`.
    pub fn usage(&self) -> String {
        let word = |PromptArgument { name, required }: &PromptArgument| match required {
            true => name.to_uppercase(),
            false => format!("[{}]", name.to_uppercase()),
        };
        self.prompt.arguments.iter().map(word).collect::<Vec<_>>().join(" ")
    }

    /// The content of its messages.
    pub(crate) async fn get(&self, gate: &Arc<Gate>, words: Vec<String>) -> Result<Vec<Block>> {
        let params = json!({ "name": self.prompt.name, "arguments": self.arguments(words)? });
        let got = self.server.client.request(gate, "prompts/get", params).await;
        let got = got.map_err(|error| anyhow!("/{} failed: {error}", self.name))?;
        Ok(blocks(got["messages"].as_array().into_iter().flatten().map(|it| &it["content"])))
    }

    /// `NAME=VALUE` sets that argument. Other words go to the rest in order, and the last takes all that are left.
    fn arguments(&self, words: Vec<String>) -> Result<Map<String, Value>> {
        let declared = &self.prompt.arguments;
        let mut given = Map::new();
        let mut plain = Vec::new();
        for word in words {
            match word
                .split_once('=')
                .filter(|(name, _)| declared.iter().any(|it| it.name == *name))
            {
                Some((name, value)) => _ = given.insert(name.into(), value.into()),
                None => plain.push(word),
            }
        }
        let open: Vec<_> = declared.iter().filter(|it| !given.contains_key(&it.name)).collect();
        if plain.len() > open.len() && !open.is_empty() {
            let rest = plain.split_off(open.len() - 1).join(" ");
            plain.push(rest);
        }
        let fits =
            plain.len() <= open.len() && open.iter().skip(plain.len()).all(|it| !it.required);
        ensure!(fits, "write {}", format!("/{} {}", self.name, self.usage()).trim_end());
        given.extend(
            open.iter().zip(plain).map(|(argument, word)| (argument.name.clone(), word.into())),
        );
        Ok(given)
    }
}
