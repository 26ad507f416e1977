//! What would make a model misuse a tool, or a user grant more than they meant to.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use mortise_plugins::{Offer, ToolDefinition};
use mortise_policy::{Capability, Hosts, Name, Tree};
use mortise_session::prompt::front_matter;
use serde_json::Value;

/// Azure OpenAI refuses a longer description of a tool, and a skill's is cut there.
const MAX_DESCRIPTION_CHARS: usize = 1024;
const MIN_DESCRIPTION_WORDS: usize = 3;

/// Programs that run any other on request.
const LAUNCHERS: &[&str] = &[
    "awk", "bash", "cargo", "env", "find", "git", "make", "node", "npm", "npx", "perl", "python",
    "python3", "ruby", "sh", "xargs", "zsh",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// A model or a user will misuse it or never see it, or a provider will refuse it.
    Problem,
    /// It works, but users should know.
    Note,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub severity: Severity,
    /// The tool, hook, command or text.
    pub subject: String,
    pub message: String,
}

pub fn check(offer: &Offer) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |severity, subject: &str, messages: Vec<String>| {
        let finding = |message| Finding { severity, subject: subject.to_owned(), message };
        findings.extend(messages.into_iter().map(finding));
    };
    for tool in &offer.tools {
        add(Severity::Problem, &tool.spec.name, problems(tool));
    }
    for command in offer.commands.iter().filter(|command| command.description.trim().is_empty()) {
        let message = "it has no description; say what it does, for the list of commands";
        add(Severity::Problem, &format!("/{}", command.name), vec![message.into()]);
    }
    let skills =
        offer.texts.keys().filter_map(|path| path.strip_prefix("skills/")?.split('/').next());
    for skill in skills.collect::<BTreeSet<_>>() {
        let path = format!("skills/{skill}/SKILL.md");
        let file = offer.texts.iter().find(|(known, _)| known.eq_ignore_ascii_case(&path));
        add(Severity::Problem, &path, Vec::from_iter(skill_problem(file.map(|(_, text)| &**text))));
    }

    let needs = (offer.tools.iter().map(|tool| (tool.spec.name.clone(), &tool.needs)))
        .chain(offer.hooks.iter().map(|hook| (hook.name.clone(), &hook.needs)))
        .chain(offer.commands.iter().map(|it| (format!("/{}", it.name), &it.needs)));
    let mut said = BTreeSet::new();
    for (name, needs) in needs {
        let broad = needs.iter().filter_map(|need| Some(format!("{need} {}", breadth(need)?)));
        add(
            Severity::Note,
            &name,
            broad.chain(leak(needs)).filter(|it| said.insert(it.clone())).collect(),
        );
    }
    findings
}

fn skill_problem(text: Option<&str>) -> Option<String> {
    let Some(text) = text else {
        return Some("it is missing, so the files beside it are no skill".into());
    };
    let description = front_matter::parse(text).fields.remove("description").unwrap_or_default();
    match description.trim().chars().count() {
        0 => Some(
            "it has no description, and so is left out; start it with the lines `---`, \
             `description: WHEN TO USE IT` and `---`"
                .into(),
        ),
        1..=MAX_DESCRIPTION_CHARS => None,
        _ => {
            Some(format!("its description is over {MAX_DESCRIPTION_CHARS} characters, and is cut"))
        }
    }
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
            Capability::Read(_)
                | Capability::Write(_)
                | Capability::Sql(_)
                | Capability::Hooks
                | Capability::Conversation
                | Capability::Steer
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
