//! What a server says that it offers.

use anyhow::{Result, bail};
use mortise_log::OrLog;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::connection::Connection;

const MAX_ITEMS: usize = 1000;
const MAX_PAGES: usize = 100;

#[derive(Default, Serialize)]
pub struct Listing {
    pub tools: Vec<Tool>,
    pub prompts: Vec<Prompt>,
    pub has_resources: bool,
    pub instructions: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    pub name: String,
    pub description: Option<String>,
    #[serde(default)]
    pub input_schema: Value,
    #[serde(default)]
    annotations: Value,
}

impl Tool {
    /// The server's own word, which grants nothing.
    pub fn only_reads(&self) -> bool {
        self.annotations["readOnlyHint"] == true
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Prompt {
    pub name: String,
    pub description: Option<String>,
    #[serde(default)]
    pub arguments: Vec<PromptArgument>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PromptArgument {
    pub name: String,
    #[serde(default)]
    pub required: bool,
}

impl Listing {
    pub(crate) async fn of(connection: &Connection) -> Result<Self> {
        let about = connection.about();
        let has = |kind: &str| about["capabilities"][kind].is_object();
        let mut listing = Self {
            has_resources: has("resources"),
            instructions: about["instructions"].as_str().map(String::from),
            ..Self::default()
        };
        if has("tools") {
            listing.tools = all(connection, "tools").await?;
        }
        // Some servers claim prompts and then refuse to list them. Their tools are still of use.
        if has("prompts") {
            let prompts = all(connection, "prompts").await;
            listing.prompts = prompts.or_debug("list a server's prompts").unwrap_or_default();
        }
        Ok(listing)
    }
}

async fn all<T: DeserializeOwned>(connection: &Connection, kind: &str) -> Result<Vec<T>> {
    let mut items = Vec::new();
    let mut params = json!({});
    for _ in 0..MAX_PAGES {
        let mut page = connection.request(&format!("{kind}/list"), params, None).await?;
        let found = page.get_mut(kind).and_then(Value::as_array_mut).into_iter().flatten();
        items.extend(found.filter_map(|item| {
            serde_json::from_value(item.take())
                .or_warn(format_args!("read one of a server's {kind}"))
        }));
        if items.len() > MAX_ITEMS {
            break;
        }
        match page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) {
            Some(cursor) => params = json!({ "cursor": cursor }),
            None => return Ok(items),
        }
    }
    bail!("it has over {MAX_ITEMS} {kind}, or over {MAX_PAGES} pages of them")
}
