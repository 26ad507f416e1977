//! A plain component: one that exports ordinary WIT functions, each of which becomes a tool.

mod docs;
mod exports;
mod schema;
mod values;

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::{Map, Value};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{InstancePre, Val};

use self::docs::Docs;
use self::exports::Function;
use crate::files::Start;
use crate::gate::Gate;
use crate::guest::Guest;
use crate::plugin::Runner;
use crate::{Failure, Finished, Output, Registration, ToolRegistration};

/// As for any plugin.
const MAX_TOOLS: usize = 128;
const MAX_REASONS: usize = 32;

/// The functions of `wasi:filesystem` without which nothing can be changed.
const WRITERS: [&str; 8] = [
    "open-at",
    "create-directory-at",
    "remove-directory-at",
    "unlink-file-at",
    "rename-at",
    "link-at",
    "symlink-at",
    "set-times-at",
];

pub struct PlainComponent {
    runner: Runner,
    functions: Vec<Function>,
}

/// What a plain component offers.
#[derive(Default)]
pub struct Described {
    pub tools: Vec<Registration>,
    /// A sentence for each function that cannot be a tool.
    pub left_out: Vec<String>,
}

impl PlainComponent {
    /// `None` if it exports no functions.
    pub(crate) fn new(runner: Runner) -> Option<Self> {
        let functions = exports::functions(runner.linked.component());
        (!functions.is_empty()).then_some(Self { runner, functions })
    }

    /// Runs none of its code. `wasm` is its file, which may have its documentation.
    pub fn describe(&self, wasm: &[u8]) -> Result<Described> {
        let docs = Docs::of(wasm, self.runner.linked.component());
        let needs = needs(&self.runner.linked);
        let mut described = Described::default();
        for function in &self.functions {
            let parameters = match described.tools.len() {
                MAX_TOOLS => Err(format!("a plugin can have {MAX_TOOLS} tools")),
                _ => schema::parameters(function, &docs),
            };
            match parameters {
                Ok(parameters) => described.tools.push(Registration::Tool(ToolRegistration {
                    name: function.tool.clone(),
                    description: docs.describe(function),
                    parameters,
                    needs: needs.clone(),
                    options: String::new(),
                })),
                Err(reason) => {
                    described
                        .left_out
                        .push(format!("`{:.100}` is left out: {reason}", function.name));
                }
            }
        }
        let more = described.left_out.len().saturating_sub(MAX_REASONS);
        described.left_out.truncate(MAX_REASONS);
        described.left_out.extend((more > 0).then(|| format!("{more} more are left out")));
        ensure!(
            !described.tools.is_empty(),
            "none of its functions can be a tool; export one that takes and gives plain values. {}",
            described.left_out[0]
        );
        Ok(described)
    }

    /// Calls one function in a fresh instance. Dropping the future stops it.
    pub async fn execute(
        &self,
        gate: &Arc<Gate>,
        tool: &str,
        arguments: &Map<String, Value>,
    ) -> Finished<Result<Output, Failure>> {
        let function = self.functions.iter().find(|function| function.tool == tool).cloned();
        let mut texts = Vec::new();
        arguments.values().for_each(|value| collect_texts(value, &mut texts));
        let start = Start::new(gate.run.workspace.clone(), texts.into_iter());
        let prepare = |guest: &mut Guest| {
            guest.files.start = Some(start);
            guest.files.asks = true;
        };
        let arguments = arguments.clone();
        let run = self.runner.run(gate, prepare, async move |store, instance| {
            let missing = || wasmtime::format_err!("it has no such function");
            let Function { index, ty, .. } = function.ok_or_else(missing)?;
            let parameters = match values::arguments(&ty, &arguments) {
                Ok(parameters) => parameters,
                Err(message) => return Ok(Err(Failure { message, details: None })),
            };
            let mut results = vec![Val::Bool(false); ty.results().len()];
            let callee = instance.get_func(&mut *store, index).ok_or_else(missing)?;
            callee.call_async(&mut *store, &parameters, &mut results).await?;
            Ok(values::outcome(results.pop(), ty.results().next()))
        });
        run.await
    }
}

/// The most that it could be granted, going by what it imports.
fn needs(linked: &InstancePre<Guest>) -> Vec<String> {
    let engine = linked.engine();
    let mut needs = Vec::new();
    for (name, import) in linked.component().component_type().imports(engine) {
        let ComponentItem::ComponentInstance(interface) = import.ty else { continue };
        match name.split('@').next().unwrap_or_default() {
            "wasi:http/outgoing-handler" => needs.push("net:*"),
            "wasi:cli/environment" | "wasi:config/store" | "wasi:config/runtime" => {
                needs.push("env:*");
            }
            // Printing alone brings in this interface, but none of its functions that take a path.
            "wasi:filesystem/types" => {
                for (function, _) in interface.exports(engine) {
                    let method = function.trim_start_matches("[method]descriptor.");
                    needs.extend(method.ends_with("-at").then_some("read:*"));
                    needs.extend((method == "read-directory").then_some("read:*"));
                    needs.extend(WRITERS.contains(&method).then_some("write:*"));
                }
            }
            _ => {}
        }
    }
    needs.sort_unstable();
    needs.dedup();
    needs.into_iter().map(String::from).collect()
}

fn collect_texts<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => texts.push(text),
        Value::Array(items) => items.iter().for_each(|item| collect_texts(item, texts)),
        Value::Object(fields) => fields.values().for_each(|field| collect_texts(field, texts)),
        _ => {}
    }
}
