//! What a plugin registered, once checked.

use std::collections::BTreeMap;
use std::time::Duration;

use mortise_core::ToolSpec;
use mortise_policy::{Capability, is_name};
use mortise_sandbox::{CommandRegistration, HookRegistration, Registration, ToolRegistration};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::dispatch::Schema;

/// The limit that every model API shares.
pub(crate) const MAX_NAME_LENGTH: usize = 64;
pub(crate) const DEFAULT_SECONDS: u16 = 30;
/// The user waits for every hook.
const HOOK_SECONDS: u16 = 10;
const MAX_SECONDS: u16 = 3600;
const MAX_PATH_BYTES: usize = 200;

/// All that one component offers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Offer {
    pub tools: Vec<ToolDefinition>,
    pub hooks: Vec<HookDefinition>,
    #[serde(default)]
    pub commands: Vec<CommandDefinition>,
    /// The files of its skills and templates, by their paths.
    #[serde(default)]
    pub texts: BTreeMap<String, String>,
    /// It is a `wasi:cli` component, and so a shell command.
    pub is_command: bool,
    /// Its tools are plain WIT functions. It declared no needs: theirs are only the most that its
    /// imports could use, so they are never granted or asked for whole.
    #[serde(default)]
    pub is_plain: bool,
    /// A sentence for each such function that cannot be a tool.
    #[serde(default)]
    pub left_out: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolDefinition {
    pub spec: ToolSpec,
    pub needs: Vec<Capability>,
    pub seconds: u16,
    /// It is offered even if no database that it needs is bound.
    #[serde(default)]
    pub works_unbound: bool,
    /// The argument without which a call cannot write, and so need not run alone.
    pub writes_with: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HookDefinition {
    pub name: String,
    pub event: HookEvent,
    /// Starts with what its event needs.
    pub needs: Vec<Capability>,
    /// The tools whose calls it sees; all, if empty.
    pub tools: Vec<String>,
    /// Absent for the default.
    pub seconds: Option<u16>,
}

/// A slash command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandDefinition {
    pub name: String,
    pub description: String,
    pub argument_hint: String,
    pub needs: Vec<Capability>,
    pub seconds: u16,
    /// It is asked what its argument could be.
    pub completes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HookEvent {
    BeforeCall,
    AfterCall,
    Context,
    Input,
    BeforeSwitch,
    BeforeCompact,
    SessionStart,
    ModelChange,
    Prompt,
    TurnStart,
    TurnEnd,
    AfterCompact,
    Settling,
    Settled,
    Exit,
}

impl std::fmt::Display for HookEvent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl HookEvent {
    /// What a hook on this event must be granted.
    pub fn need(self) -> Capability {
        use HookEvent::*;
        match self {
            BeforeCall | AfterCall | Context => Capability::Hooks,
            Input | BeforeSwitch | BeforeCompact => Capability::Steer,
            SessionStart | ModelChange | Prompt | TurnStart | TurnEnd | AfterCompact | Settling
            | Settled | Exit => Capability::Conversation,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    sequential: bool,
    time_limit: Option<u16>,
    works_unbound: bool,
    writes_with: Option<String>,
    tools: Vec<String>,
    argument_hint: Option<String>,
    completes: bool,
}

impl Offer {
    pub(crate) fn of(registrations: &[Registration]) -> anyhow::Result<Self> {
        let mut offer = Self::default();
        registrations.iter().try_for_each(|one| offer.add(one)).map_err(anyhow::Error::msg)?;
        Ok(offer)
    }

    pub(crate) fn of_command() -> Self {
        Self { is_command: true, ..Self::default() }
    }

    /// Judges one registration by itself.
    pub(crate) fn check(registration: &Registration) -> Result<(), String> {
        Self::default().add(registration)
    }

    pub(crate) fn add(&mut self, registration: &Registration) -> Result<(), String> {
        match registration {
            Registration::Tool(tool) => self.tools.push(ToolDefinition::parse(tool)?),
            Registration::Hook(hook) => self.hooks.push(HookDefinition::parse(hook)?),
            Registration::Command(it) => self.commands.push(CommandDefinition::parse(it)?),
            Registration::Text { path, text } => {
                check_text_path(path)?;
                self.texts.insert(path.clone(), text.clone());
            }
        }
        Ok(())
    }

    /// The least that its hooks must be granted, for Mortise to start.
    pub fn needs_of_events(&self) -> Vec<Capability> {
        let mut needs: Vec<Capability> = Vec::new();
        for need in self.hooks.iter().map(|hook| hook.event.need()) {
            if !needs.iter().any(|known| known.covers(&need)) {
                needs.retain(|known| !need.covers(known));
                needs.push(need);
            }
        }
        needs
    }

    /// Every need of every tool, hook and command, each once.
    pub fn needs(&self) -> Vec<Capability> {
        let all = self
            .tools
            .iter()
            .flat_map(|tool| &tool.needs)
            .chain(self.hooks.iter().flat_map(|hook| &hook.needs))
            .chain(self.commands.iter().flat_map(|command| &command.needs));
        let mut seen = std::collections::HashSet::new();
        all.filter(|&need| seen.insert(need)).cloned().collect()
    }
}

impl ToolDefinition {
    fn parse(
        ToolRegistration { name, description, parameters, needs, options }: &ToolRegistration,
    ) -> Result<Self, String> {
        let (needs, options) = parse_common("tool", name, needs, options)?;
        let bad_schema = |cause: String| format!("tool `{name}` has a bad schema: {cause:.500}");
        let parameters: Value = serde_json::from_str(parameters)
            .map_err(|error| bad_schema(format!("it is not JSON: {error}")))?;
        Schema::vet(&parameters).map_err(bad_schema)?;

        let seconds = options.time_limit.unwrap_or(DEFAULT_SECONDS);
        // The calls that a tool makes run in its turn, whatever they do.
        let runs_alone = options.sequential
            || needs.iter().any(|need| matches!(need, Capability::Exec(_) | Capability::Tool(_)));
        if runs_alone && options.writes_with.is_some() {
            return Err(format!(
                "tool `{name}` has bad options: writesWith does not go with sequential, exec: or tool:"
            ));
        }
        let sequential =
            runs_alone || needs.iter().any(|need| matches!(need, Capability::Write(_)));
        Ok(Self {
            spec: ToolSpec {
                name: name.clone(),
                description: description.clone(),
                parameters,
                sequential,
            },
            needs,
            seconds,
            works_unbound: options.works_unbound,
            writes_with: options.writes_with,
        })
    }
}

impl HookDefinition {
    fn parse(
        HookRegistration { name, event, needs, options }: &HookRegistration,
    ) -> Result<Self, String> {
        let (mut needs, Options { tools, time_limit: seconds, .. }) =
            parse_common("hook", name, needs, options)?;
        let event: HookEvent = serde_json::from_value(event.as_str().into())
            .map_err(|error| format!("hook `{name}` has a bad event: {error:.200}"))?;
        if let Some(need) = needs.iter().find(|need| matches!(need, Capability::Tool(_))) {
            return Err(format!("hook `{name}` needs {need}, but only a tool can call tools"));
        }
        needs.retain(|need| *need != event.need());
        needs.insert(0, event.need());
        Ok(Self { name: name.clone(), event, needs, tools, seconds })
    }

    pub(crate) fn time_limit(&self) -> Duration {
        Duration::from_secs(self.seconds.unwrap_or(HOOK_SECONDS).into())
    }
}

impl CommandDefinition {
    fn parse(
        CommandRegistration { name, description, needs, options }: &CommandRegistration,
    ) -> Result<Self, String> {
        let (needs, options) = parse_common("command", name, needs, options)?;
        Ok(Self {
            name: name.clone(),
            description: description.clone(),
            argument_hint: options.argument_hint.unwrap_or_default(),
            needs,
            seconds: options.time_limit.unwrap_or(DEFAULT_SECONDS),
            completes: options.completes,
        })
    }
}

/// It becomes a path on the disk, so no part of it may lead elsewhere.
fn check_text_path(path: &str) -> Result<(), String> {
    let parts: Vec<_> = path.split('/').collect();
    let has_place = match parts[..] {
        ["prompts", file] => file.ends_with(".md"),
        ["skills", _, _, ..] => true,
        _ => false,
    };
    match has_place && path.len() <= MAX_PATH_BYTES && parts.into_iter().all(is_name) {
        true => Ok(()),
        false => Err(format!(
            "`{path:.100}` is no place for a text: use prompts/NAME.md or skills/NAME/FILE, with letters, digits, _, - and ."
        )),
    }
}

fn parse_common(
    kind: &str,
    name: &str,
    needs: &[String],
    options: &str,
) -> Result<(Vec<Capability>, Options), String> {
    let is_legal = name.len() <= MAX_NAME_LENGTH
        && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    if !is_legal {
        return Err(format!(
            "the {kind} name `{name:.100}` is illegal: use up to {MAX_NAME_LENGTH} ASCII letters, \
             digits, _ and -, starting with a letter or _"
        ));
    }
    let needs = needs.iter().map(|need| need.parse()).collect::<Result<Vec<Capability>, _>>();
    let needs = needs.map_err(|error| format!("{kind} `{name}` has a bad need: {error}"))?;
    if let Some(need) = needs.iter().find(|need| need.comes_with_exec()) {
        return Err(format!(
            "{kind} `{name}` needs {need}, which only the user can name; use exec:"
        ));
    }
    let options: Options = match options.trim() {
        "" => Options::default(),
        json => serde_json::from_str(json)
            .map_err(|error| format!("{kind} `{name}` has bad options: {error}"))?,
    };
    if options.time_limit.is_some_and(|seconds| !(1..=MAX_SECONDS).contains(&seconds)) {
        return Err(format!(
            "{kind} `{name}` has bad options: timeLimit is from 1 to {MAX_SECONDS} seconds"
        ));
    }
    Ok((needs, options))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_has_no_path_that_leads_elsewhere() {
        for path in ["prompts/a.md", "skills/a/SKILL.md", "skills/a/more/b.txt"] {
            check_text_path(path).unwrap();
        }
        for path in
            ["skills/../../a", "skills/a/..", "/skills/a/b", "skills//a", "prompts/a", "a.md"]
        {
            check_text_path(path).unwrap_err();
        }
    }
}
