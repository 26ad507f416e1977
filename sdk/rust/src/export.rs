//! The component's exports, over what `#[tool]` and `#[hook]` collected.

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::bindings::{hooks, registry, tools};
use crate::hook::Event;
use crate::{IntoOutput, Output};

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

pub struct Hook {
    pub name: &'static str,
    pub event: &'static str,
    pub needs: &'static [&'static str],
    pub tools: &'static [&'static str],
    pub declared_at: (&'static str, u32),
    pub run: fn(&str) -> Result<String>,
}

inventory::collect!(Hook);

pub fn run_hook<E: Event>(json: &str, hook: fn(E) -> Result<E::Reply>) -> Result<String> {
    Ok(E::encode(hook(serde_json::from_str(json)?)?).to_string())
}

pub(crate) struct Plugin;

impl tools::Guest for Plugin {
    fn init() -> Result<(), String> {
        let owned = |texts: &[&str]| texts.iter().map(|&text| text.into()).collect();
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
        for hook in in_source_order(|hook: &Hook| hook.declared_at) {
            registry::register_hook(&registry::Hook {
                name: hook.name.into(),
                event: hook.event.into(),
                needs: owned(hook.needs),
                options: json!({ "tools": hook.tools }).to_string(),
            })?;
        }
        Ok(())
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
        let hook =
            inventory::iter::<Hook>().find(|hook| hook.name == name).ok_or("no such hook")?;
        enter_workspace(hook.needs)
            .and_then(|()| (hook.run)(&input))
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
    if !needs.iter().any(|need| need.starts_with("read:") || need.starts_with("write:")) {
        return Ok(());
    }
    let workspace =
        wasip2::cli::environment::initial_cwd().context("the host named no workspace")?;
    std::env::set_current_dir(workspace).context("cannot enter the workspace")
}
