//! The component's exports, over what the SDK's macros collected.

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::bindings::{hooks, registry, tools};
use crate::{IntoOutput, Output, owned};

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub needs: &'static [&'static str],
    pub sequential: bool,
    pub time_limit: Option<u32>,
    pub writes_with: Option<&'static str>,
    pub works_unbound: bool,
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

/// A hook, a command or a text. As a function, it adds no code to a plugin that has none of its kind.
pub struct Registration {
    pub declared_at: (&'static str, u32),
    pub register: fn() -> Result<(), String>,
}

inventory::collect!(Registration);

/// What runs for a hook, or under the name `/NAME` for a command.
pub struct Handler {
    pub name: &'static str,
    pub needs: &'static [&'static str],
    pub run: fn(&str) -> Result<String>,
}

inventory::collect!(Handler);

pub(crate) struct Plugin;

impl tools::Guest for Plugin {
    fn init() -> Result<(), String> {
        for tool in in_source_order(|tool: &Tool| tool.declared_at) {
            registry::register_tool(&registry::Tool {
                name: tool.name.into(),
                description: tool.description.into(),
                parameters: (tool.schema)(),
                needs: owned(tool.needs),
                options: json!({ "sequential": tool.sequential,
                "timeLimit": tool.time_limit,
                "writesWith": tool.writes_with,
                "worksUnbound": tool.works_unbound,
                })
                .to_string(),
            })?;
        }
        let others = in_source_order(|other: &Registration| other.declared_at);
        others.into_iter().try_for_each(|other| (other.register)())
    }

    fn execute(
        _call_id: String,
        name: String,
        arguments: String,
    ) -> Result<tools::Output, tools::Failure> {
        let tool = inventory::iter::<Tool>().find(|tool| tool.name == name).context("no such tool");
        let output =
            tool.and_then(|tool| enter_workspace(tool.needs).and_then(|()| (tool.run)(&arguments)));
        output.unwrap_or_else(|error| Output::text(format!("{error:#}")).failed()).into()
    }
}

impl hooks::Guest for Plugin {
    fn run(name: String, input: String) -> Result<String, String> {
        let handler = inventory::iter::<Handler>().find(|handler| handler.name == name);
        let handler = handler.ok_or("no such hook or command")?;
        enter_workspace(handler.needs)
            .and_then(|()| (handler.run)(&input))
            .map_err(|error| format!("{error:#}"))
    }
}

fn in_source_order<T: inventory::Collect>(place: fn(&T) -> (&'static str, u32)) -> Vec<&'static T> {
    let mut all: Vec<_> = inventory::iter::<T>().collect();
    all.sort_by_key(|one| place(one));
    all
}

/// WASI tells a guest its working directory, but the C library starts from `/` all the same.
fn enter_workspace(needs: &[&str]) -> Result<()> {
    let has_files =
        needs.iter().any(|need| need.starts_with("read:") || need.starts_with("write:"));
    if !has_files || cfg!(not(target_family = "wasm")) {
        return Ok(());
    }
    let workspace =
        wasip2::cli::environment::initial_cwd().context("the host named no workspace")?;
    std::env::set_current_dir(workspace).context("cannot enter the workspace")
}
