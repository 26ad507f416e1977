//! `register-tool`.

use crate::Registration;
use crate::bindings::registry;
use crate::guest::Guest;

const MAX_TOOLS: usize = 128;
/// For all the text of one registration, which goes to the model with every request.
const MAX_TOOL_BYTES: usize = 64 << 10;
const MAX_NEEDS: usize = 64;

pub(crate) type Check = fn(&Registration) -> Result<(), String>;

pub(crate) struct Registry {
    check: Check,
    /// The first refusal stands, whatever the plugin makes of it.
    pub(crate) tools: Result<Vec<Registration>, String>,
}

impl Registry {
    pub(crate) fn new(check: Check) -> Self {
        Self { check, tools: Ok(Vec::new()) }
    }

    fn add(&mut self, tool: Registration) -> Result<(), String> {
        let tools = self.tools.as_mut().map_err(|refusal| refusal.clone())?;
        let texts = [&tool.name, &tool.description, &tool.parameters, &tool.options];
        if texts.into_iter().chain(&tool.needs).map(String::len).sum::<usize>() > MAX_TOOL_BYTES {
            return Err(format!("a tool's definition is over {} KiB", MAX_TOOL_BYTES >> 10));
        }
        if tool.needs.len() > MAX_NEEDS {
            return Err(format!("tool `{}` has more than {MAX_NEEDS} needs", tool.name));
        }
        if tools.len() == MAX_TOOLS {
            return Err(format!("it registers more than {MAX_TOOLS} tools"));
        }
        if tools.iter().any(|earlier| earlier.name == tool.name) {
            return Err(format!("it registers the tool `{}` twice", tool.name));
        }
        (self.check)(&tool)?;
        tools.push(tool);
        Ok(())
    }
}

impl registry::Host for Guest {
    fn register_tool(&mut self, tool: Registration) -> Result<(), String> {
        let registry = self.registry.as_mut().ok_or("tools can be registered only during init")?;
        registry.add(tool).inspect_err(|refusal| registry.tools = Err(refusal.clone()))
    }
}
