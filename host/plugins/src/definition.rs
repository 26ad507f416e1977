//! A registered tool, once checked.

use mortise_core::ToolSpec;
use mortise_policy::Capability;
use mortise_sandbox::Registration;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::arguments::Schema;

/// The limit that every model API shares.
const MAX_NAME_LENGTH: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Definition {
    pub(crate) spec: ToolSpec,
    pub(crate) needs: Vec<Capability>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    sequential: bool,
}

impl Definition {
    pub(crate) fn parse(tool: &Registration) -> Result<Self, String> {
        let name = &tool.name;
        if !is_tool_name(name) {
            return Err(format!(
                "the tool name `{name:.100}` is illegal: use up to {MAX_NAME_LENGTH} ASCII letters, \
                 digits, _ and -, starting with a letter or _"
            ));
        }
        let bad_schema = |cause: String| format!("tool `{name}` has a bad schema: {cause:.500}");
        let parameters: Value = serde_json::from_str(&tool.parameters)
            .map_err(|error| bad_schema(format!("it is not JSON: {error}")))?;
        Schema::vet(&parameters).map_err(bad_schema)?;

        let needs =
            tool.needs.iter().map(|need| need.parse()).collect::<Result<Vec<Capability>, _>>();
        let needs = needs.map_err(|error| format!("tool `{name}` has a bad need: {error}"))?;
        let options: Options = match tool.options.trim() {
            "" => Options::default(),
            json => serde_json::from_str(json)
                .map_err(|error| format!("tool `{name}` has bad options: {error}"))?,
        };
        let has_effects =
            needs.iter().any(|need| matches!(need, Capability::Write(_) | Capability::Exec(_)));
        let sequential = options.sequential || has_effects;
        Ok(Self {
            spec: ToolSpec {
                name: name.clone(),
                description: tool.description.clone(),
                parameters,
                sequential,
            },
            needs,
        })
    }
}

fn is_tool_name(name: &str) -> bool {
    name.len() <= MAX_NAME_LENGTH
        && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
}
