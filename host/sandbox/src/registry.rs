//! What a plugin registers: tools, hooks, slash commands, and the files of skills and templates.

use serde::{Deserialize, Serialize};

use crate::bindings::registry;
use crate::guest::Guest;
use crate::{CommandRegistration, HookRegistration, ToolRegistration};

const MAX_REGISTRATIONS: usize = 128;
/// For all the text of one registration. A tool's goes to the model with every request.
const MAX_BYTES: usize = 64 << 10;
const MAX_NEEDS: usize = 64;

/// Its JSON is stored in plugins' files.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Registration {
    Tool(#[serde(with = "ToolJson")] ToolRegistration),
    Hook(#[serde(with = "HookJson")] HookRegistration),
    Command(#[serde(with = "CommandJson")] CommandRegistration),
    Text { path: String, text: String },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ToolRegistration")]
struct ToolJson {
    name: String,
    description: String,
    parameters: String,
    needs: Vec<String>,
    options: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "HookRegistration")]
struct HookJson {
    name: String,
    event: String,
    needs: Vec<String>,
    options: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "CommandRegistration")]
struct CommandJson {
    name: String,
    description: String,
    needs: Vec<String>,
    options: String,
}

impl Registration {
    fn name(&self) -> String {
        match self {
            Self::Tool(tool) => tool.name.clone(),
            Self::Hook(hook) => hook.name.clone(),
            Self::Command(command) => format!("/{}", command.name),
            Self::Text { path, .. } => path.clone(),
        }
    }

    fn check_size(&self) -> Result<(), String> {
        let (texts, needs) = match self {
            Self::Tool(tool) => {
                (tool.description.len() + tool.parameters.len() + tool.options.len(), &tool.needs)
            }
            Self::Hook(hook) => (hook.event.len() + hook.options.len(), &hook.needs),
            Self::Command(it) => (it.description.len() + it.options.len(), &it.needs),
            Self::Text { text, .. } => (text.len(), &Vec::new()),
        };
        let name = self.name();
        if name.len() + texts + needs.iter().map(String::len).sum::<usize>() > MAX_BYTES {
            return Err(format!("the definition of `{name:.100}` is over {} KiB", MAX_BYTES >> 10));
        }
        if needs.len() > MAX_NEEDS {
            return Err(format!("`{name:.100}` has more than {MAX_NEEDS} needs"));
        }
        Ok(())
    }
}

pub(crate) type Check = fn(&Registration) -> Result<(), String>;

pub(crate) struct Registry {
    check: Check,
    /// The first refusal stands, whatever the plugin makes of it.
    pub(crate) accepted: Result<Vec<Registration>, String>,
}

impl Registry {
    pub(crate) fn new(check: Check) -> Self {
        Self { check, accepted: Ok(Vec::new()) }
    }

    pub(crate) fn add(&mut self, new: Registration) -> Result<(), String> {
        let accepted = self.accepted.as_mut().map_err(|refusal| refusal.clone())?;
        new.check_size()?;
        if accepted.len() == MAX_REGISTRATIONS {
            return Err(format!(
                "it registers more than {MAX_REGISTRATIONS} tools, hooks, commands and texts"
            ));
        }
        if accepted.iter().any(|earlier| earlier.name() == new.name()) {
            return Err(format!("it registers `{}` twice", new.name()));
        }
        (self.check)(&new)?;
        accepted.push(new);
        Ok(())
    }
}

impl Guest {
    fn register(&mut self, new: Registration) -> Result<(), String> {
        let registry = self.registry.as_mut().ok_or("registering works only during init")?;
        registry.add(new).inspect_err(|refusal| registry.accepted = Err(refusal.clone()))
    }
}

impl registry::Host for Guest {
    fn register_tool(&mut self, tool: ToolRegistration) -> Result<(), String> {
        self.register(Registration::Tool(tool))
    }

    fn register_hook(&mut self, hook: HookRegistration) -> Result<(), String> {
        self.register(Registration::Hook(hook))
    }

    fn register_command(&mut self, command: CommandRegistration) -> Result<(), String> {
        self.register(Registration::Command(command))
    }

    fn register_text(&mut self, path: String, text: String) -> Result<(), String> {
        self.register(Registration::Text { path, text })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tool(name: usize, description: usize, needs: usize) -> Registration {
        Registration::Tool(ToolRegistration {
            name: name.to_string(),
            description: "x".repeat(description),
            parameters: String::new(),
            needs: vec!["state".into(); needs],
            options: String::new(),
        })
    }

    #[test]
    fn registrations_are_limited_in_size_needs_and_number() {
        let mut registry = Registry::new(|_| Ok(()));
        assert!(registry.add(tool(0, 64 << 10, 0)).unwrap_err().contains("over 64 KiB"));
        assert!(registry.add(tool(0, 0, 65)).unwrap_err().contains("more than 64 needs"));
        (0..128).try_for_each(|name| registry.add(tool(name, 60 << 10, 64))).unwrap();
        assert!(registry.add(tool(128, 0, 0)).unwrap_err().contains("more than 128"));
    }
}
