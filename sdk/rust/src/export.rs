//! The component's `init` and `execute`, over the tools that `#[tool]` collected.

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::bindings::{registry, tools};
use crate::{IntoOutput, Output};

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub needs: &'static [&'static str],
    pub sequential: bool,
    pub declared_at: (&'static str, u32),
    pub schema: fn() -> String,
    pub run: fn(&str) -> Result<Output>,
}

inventory::collect!(Tool);

#[derive(Deserialize, JsonSchema)]
pub struct NoArguments {}

pub fn run<A: DeserializeOwned, O: IntoOutput>(
    json: &str,
    tool: fn(A) -> Result<O>,
) -> Result<Output> {
    tool(serde_json::from_str(json).context("the arguments are not valid")?)?.into_output()
}

pub(crate) struct Plugin;

impl tools::Guest for Plugin {
    fn init() -> Result<(), String> {
        let mut tools: Vec<_> = inventory::iter::<Tool>().collect();
        tools.sort_by_key(|tool| tool.declared_at);
        tools.into_iter().try_for_each(|tool| {
            registry::register_tool(&registry::Tool {
                name: tool.name.into(),
                description: tool.description.into(),
                parameters: (tool.schema)(),
                needs: tool.needs.iter().map(|&need| need.into()).collect(),
                options: json!({ "sequential": tool.sequential }).to_string(),
            })
        })
    }

    fn execute(
        _call_id: String,
        name: String,
        arguments: String,
    ) -> Result<tools::Output, tools::Failure> {
        let output = inventory::iter::<Tool>()
            .find(|tool| tool.name == name)
            .context("no such tool")
            .and_then(|tool| {
                if tool
                    .needs
                    .iter()
                    .any(|need| need.starts_with("read:") || need.starts_with("write:"))
                {
                    enter_workspace()?;
                }
                (tool.run)(&arguments)
            });
        output
            .map(|output| output.0)
            .map_err(|error| tools::Failure { message: format!("{error:#}"), details: None })
    }
}

/// WASI tells a guest its working directory, but the C library starts from `/` all the same.
fn enter_workspace() -> Result<()> {
    let workspace =
        wasip2::cli::environment::initial_cwd().context("the host named no workspace")?;
    std::env::set_current_dir(workspace).context("cannot enter the workspace")
}
