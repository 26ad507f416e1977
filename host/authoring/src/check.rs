//! What would make a model misuse a tool, or a user grant more than they meant to.

use std::path::{Component, Path};

use mortise_plugins::{Offer, ToolDefinition};
use mortise_policy::{Capability, Hosts, Name, Tree};
use serde_json::Value;

/// Azure OpenAI refuses a longer description.
const MAX_DESCRIPTION_CHARS: usize = 1024;
const MIN_DESCRIPTION_WORDS: usize = 3;

/// Programs that run any other on request.
const LAUNCHERS: &[&str] = &[
    "awk", "bash", "cargo", "env", "find", "git", "make", "node", "npm", "npx", "perl", "python",
    "python3", "ruby", "sh", "xargs", "zsh",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// A model will misuse the tool, or a provider will refuse it.
    Problem,
    /// It works, but users should know.
    Note,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub severity: Severity,
    /// The tool or hook.
    pub subject: String,
    pub message: String,
}

pub fn check(offer: &Offer) -> Vec<Finding> {
    let problems = offer.tools.iter().flat_map(|tool| {
        problems(tool).into_iter().map(|message| Finding {
            severity: Severity::Problem,
            subject: tool.spec.name.clone(),
            message,
        })
    });
    let needs = (offer.tools.iter().map(|tool| (&tool.spec.name, &tool.needs)))
        .chain(offer.hooks.iter().map(|hook| (&hook.name, &hook.needs)));
    let notes = needs.flat_map(|(name, needs)| {
        let broad = needs.iter().filter_map(|need| Some(format!("{need} {}", breadth(need)?)));
        broad.chain(leak(needs)).map(|message| Finding {
            severity: Severity::Note,
            subject: name.clone(),
            message,
        })
    });
    problems.chain(notes).collect()
}

/// How a need is broader than it looks, as the rest of a sentence about it.
pub fn breadth(need: &Capability) -> Option<&'static str> {
    let is_above = |path: &Path| path.components().any(|part| part == Component::ParentDir);
    Some(match need {
        Capability::Read(Tree::Any) | Capability::Write(Tree::Any) => {
            "covers every file of the user's"
        }
        Capability::Read(Tree::At(path)) | Capability::Write(Tree::At(path)) => match path.to_str()
        {
            Some("/" | "~" | "~/") => "covers the user's whole home directory",
            Some(text) if text.contains('*') => {
                "is not a glob: it names a file with a * in its name"
            }
            _ if is_above(path) => "reaches outside the workspace",
            _ if path.ends_with(".git") && matches!(need, Capability::Write(_)) => {
                "can plant code that git then runs"
            }
            Some("." | "./") if matches!(need, Capability::Write(_)) => {
                "can read, change and delete the whole workspace"
            }
            _ => return None,
        },
        Capability::Net(pattern) => match &pattern.hosts {
            Hosts::Any => "can send data to any public server",
            Hosts::Beneath(_) => {
                "covers every subdomain, including any that strangers can register"
            }
            _ if pattern.is_loopback() && pattern.port.is_none() => {
                "reaches every server on the user's machine"
            }
            _ => return None,
        },
        Capability::Exec(Name::Any) => "runs any program, in the jail",
        Capability::Exec(Name::Exact(program)) if LAUNCHERS.contains(&program.as_str()) => {
            "can start any other program, in the jail"
        }
        Capability::Sql(Name::Any) => "reads every bound database",
        _ if need.may_show_credential() => {
            "can show the plugin a credential; secret:NAME@HOST uses one without showing it"
        }
        Capability::Hooks => "sees and can change other tools' calls and results",
        _ => return need.lends(),
    })
}

fn leak(needs: &[Capability]) -> Option<String> {
    let source = needs.iter().find(|need| {
        matches!(
            need,
            Capability::Read(_) | Capability::Write(_) | Capability::Sql(_) | Capability::Hooks | Capability::Conversation | Capability::Steer
        )
    })?;
    let sink = needs.iter().find(|need| matches!(need, Capability::Net(_)))?;
    Some(format!("{source} with {sink} can send the user's data away"))
}

fn problems(ToolDefinition { spec, .. }: &ToolDefinition) -> Vec<String> {
    let mut found = Vec::new();
    if spec.description.split_whitespace().count() < MIN_DESCRIPTION_WORDS
        && spec.description.len() < 20
    {
        found.push(
            "it has no real description; say what it does, when to use it, and its limits".into(),
        );
    }
    if spec.description.chars().count() > MAX_DESCRIPTION_CHARS {
        found.push(format!("its description is over {MAX_DESCRIPTION_CHARS} characters, which some providers refuse"));
    }
    for keyword in ["oneOf", "anyOf", "allOf", "enum", "not"]
        .into_iter()
        .filter(|&keyword| spec.parameters.get(keyword).is_some())
    {
        found.push(format!("its schema has {keyword} at the top level, which OpenAI or Anthropic refuses; move it into a parameter"));
    }
    if spec.parameters.get("properties").is_none() {
        found.push(
            r#"its schema has no "properties", which OpenAI refuses; give {} for none"#.into(),
        );
    }
    check_schema(&spec.parameters, "", &mut found);
    found
}

fn check_schema(schema: &Value, place: &str, found: &mut Vec<String>) {
    let types =
        schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    if types.iter().any(|kind| kind == "array") {
        match schema.get("items") {
            Some(items) => check_schema(items, &format!("{place}[]"), found),
            None => found.push(format!(
                "`{place}` is an array with no items, which OpenAI and Gemini refuse"
            )),
        }
    }
    let inner =
        |name: &str| if place.is_empty() { name.to_owned() } else { format!("{place}.{name}") };
    for required in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        if schema["properties"].get(required).is_none() {
            found
                .push(format!("`{}` is required but is not among the properties", inner(required)));
        }
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let place = inner(name);
        if property["description"].as_str().is_none_or(|text| text.trim().is_empty()) {
            found.push(format!("the parameter `{place}` has no description"));
        }
        if !["type", "enum", "const", "$ref", "anyOf", "oneOf", "allOf"]
            .iter()
            .any(|&keyword| property.get(keyword).is_some())
        {
            found.push(format!("the parameter `{place}` has no type, so a model must guess one"));
        }
        if name.len() > 64
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.'))
        {
            found.push(format!("the name `{place}` is one that Anthropic refuses; use up to 64 ASCII letters, digits, _, - and ."));
        }
        check_schema(property, &place, found);
    }
    let alternatives = ["anyOf", "oneOf", "allOf"]
        .into_iter()
        .filter_map(|keyword| schema[keyword].as_array())
        .flatten();
    alternatives.for_each(|alternative| check_schema(alternative, place, found));
    for (name, definition) in schema["$defs"].as_object().into_iter().flatten() {
        check_schema(definition, name, found);
    }
}
