//! The grammar that WIT, flags, config, prompts and error messages share.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{HostPattern, Hosts, Tree};

/// Room for the longest path that an operating system takes.
const MAX_LENGTH: usize = 4200;

const FORMS: &str = "use read:PATH, write:PATH, net:HOST[:PORT], sql:NAME, exec:PROGRAM, \
                     secret:NAME@HOST, env:NAME, tool:NAME, state, hooks, model, conversation or \
                     steer; or for programs, publish:PORT, empty:PATH or unjailed:PROGRAM";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Capability {
    Read(Tree),
    /// Implies reading.
    Write(Tree),
    Net(HostPattern),
    Sql(Name),
    Exec(Name),
    Secret {
        name: String,
        host: HostPattern,
    },
    Env(Name),
    /// Calling that tool, which runs with its own grants.
    Tool(Name),
    State,
    Hooks,
    /// Using the conversation's model, alone or as a sub-agent.
    Model,
    /// Reading the conversation, and hearing its events.
    Conversation,
    /// Changing the conversation's course. Implies reading it.
    Steer,
    /// A port that a program listens on, reached from the machine's loopback.
    Publish(u16),
    /// Programs see the hidden `.env` files there as empty, in place of being refused.
    Empty(Tree),
    /// Running that program with the user's own rights, on a machine that has no jail.
    Unjailed(Name),
}

/// A database, program, variable or tool.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    Any,
    Exact(String),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not a capability: {cause}")]
pub struct ParseError {
    text: String,
    cause: &'static str,
}

impl ParseError {
    pub(crate) fn new(text: &str, cause: &'static str) -> Self {
        Self { text: text.chars().take(200).collect(), cause }
    }
}

impl Capability {
    pub fn read(path: impl Into<PathBuf>) -> Self {
        Self::Read(Tree::At(path.into()))
    }

    pub fn write(path: impl Into<PathBuf>) -> Self {
        Self::Write(Tree::At(path.into()))
    }

    /// Whether holding `self` includes `other`.
    pub fn covers(&self, other: &Self) -> bool {
        use Capability::*;
        match (self, other) {
            (Read(a) | Write(a), Read(b)) | (Write(a), Write(b)) => a.covers(b),
            (Empty(a), Empty(b)) => a.covers(b),
            (Net(a), Net(b)) => a.covers(b),
            (Sql(a), Sql(b)) | (Exec(a), Exec(b)) | (Env(a), Env(b)) | (Tool(a), Tool(b)) => {
                a.covers(b)
            }
            (Unjailed(a), Unjailed(b)) => a.covers(b),
            (Publish(a), Publish(b)) => a == b,
            (Secret { name: a, host: at }, Secret { name: b, host }) => a == b && at.covers(host),
            (State, State) | (Hooks, Hooks) | (Model, Model) => true,
            (Conversation | Steer, Conversation) | (Steer, Steer) => true,
            _ => false,
        }
    }

    /// Whether this says how programs run. No tool declares such a thing: `exec:` stands for it.
    pub fn comes_with_exec(&self) -> bool {
        matches!(self, Self::Publish(_) | Self::Empty(_) | Self::Unjailed(_))
    }

    /// Whether a tool that declared `self` can be granted `other`.
    pub fn declares(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Exec(declared), Self::Unjailed(program)) => declared.covers(program),
            (Self::Exec(_), Self::Publish(_) | Self::Empty(_)) => true,
            _ => self.covers(other),
        }
    }

    /// Whether refusing `self` refuses `other`. What cannot be read cannot be written, and a path
    /// is refused under every spelling that some disk takes for it.
    pub fn forbids(&self, other: &Self) -> bool {
        use Capability::*;
        match (self, other) {
            (Read(a), Read(b) | Write(b)) | (Write(a), Write(b)) => a.covers_any_spelling(b),
            (Write(_), Read(_)) | (Steer, Conversation) => false,
            (Conversation, Steer) => true,
            _ => self.covers(other),
        }
    }

    /// Orders the capabilities that cover one thing: the narrowest is the greatest.
    pub fn specificity(&self) -> usize {
        match self {
            Self::Read(tree) | Self::Write(tree) | Self::Empty(tree) => tree.depth(),
            Self::Net(host) | Self::Secret { host, .. } => host.specificity(),
            Self::Sql(name)
            | Self::Exec(name)
            | Self::Env(name)
            | Self::Tool(name)
            | Self::Unjailed(name) => usize::from(*name != Name::Any),
            Self::State | Self::Hooks | Self::Publish(_) => 0,
            Self::Model | Self::Conversation | Self::Steer => 0,
        }
    }

    /// Whether this stands for everything of its kind, as `read:*` does.
    pub fn is_wildcard(&self) -> bool {
        match self {
            Self::Read(tree) | Self::Write(tree) | Self::Empty(tree) => *tree == Tree::Any,
            Self::Net(pattern) => pattern.hosts == Hosts::Any,
            Self::Sql(name)
            | Self::Exec(name)
            | Self::Env(name)
            | Self::Tool(name)
            | Self::Unjailed(name) => *name == Name::Any,
            Self::Secret { .. } | Self::State | Self::Hooks | Self::Publish(_) => false,
            Self::Model | Self::Conversation | Self::Steer => false,
        }
    }

    /// Whether this could show a variable that, going by its name, holds a key or password.
    pub fn may_show_credential(&self) -> bool {
        let words = ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL"];
        match self {
            Self::Env(Name::Exact(name)) => {
                words.iter().any(|word| name.to_uppercase().contains(word))
            }
            _ => *self == Self::Env(Name::Any),
        }
    }

    /// What else a grant of this gives, which whoever is asked for it must be told.
    pub fn lends(&self) -> Option<&'static str> {
        match self {
            Self::Unjailed(_) => Some(
                "with any arguments and variables, the program and all that it starts will have \
                 all of your own rights: to your files, your keys and the network",
            ),
            Self::Tool(Name::Any) => Some("lends it every tool, with all that those may do"),
            Self::Tool(_) => Some("lends it that tool, with all that the tool may do"),
            Self::Model => Some("lets it use your model, at your cost"),
            Self::Conversation => {
                Some("shows it the conversation, with every file and result that is in it")
            }
            Self::Steer => Some(
                "shows it the conversation, and lets it tell the model what to do with every tool",
            ),
            _ => None,
        }
    }

    /// The file or tree that this opens.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Read(Tree::At(path)) | Self::Write(Tree::At(path)) => Some(path),
            _ => None,
        }
    }

    /// The same capability, with its path, if it has one, put through `change`.
    pub fn map_path(&self, change: impl FnOnce(&Path) -> PathBuf) -> Self {
        match self {
            Self::Read(Tree::At(path)) => Self::read(change(path)),
            Self::Write(Tree::At(path)) => Self::write(change(path)),
            Self::Empty(Tree::At(path)) => Self::Empty(Tree::At(change(path))),
            other => other.clone(),
        }
    }
}

impl Name {
    fn covers(&self, other: &Self) -> bool {
        *self == Self::Any || self == other
    }
}

/// Whether `text` can name a database, secret, variable or plugin.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && text.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '.'))
}

impl FromStr for Capability {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        parse(text).map_err(|cause| ParseError::new(text, cause))
    }
}

fn parse(text: &str) -> Result<Capability, &'static str> {
    if text.len() > MAX_LENGTH {
        return Err("it is over 4,200 bytes; name a directory further up");
    }
    match text.split_once(':') {
        None if text == "state" => Ok(Capability::State),
        None if text == "hooks" => Ok(Capability::Hooks),
        None if text == "model" => Ok(Capability::Model),
        None if text == "conversation" => Ok(Capability::Conversation),
        None if text == "steer" => Ok(Capability::Steer),
        Some(("read", path)) => path.parse().map(Capability::Read),
        Some(("write", path)) => path.parse().map(Capability::Write),
        Some(("net", host)) => host.parse().map(Capability::Net),
        Some(("sql", name)) => parse_name(name).map(Capability::Sql),
        Some(("env", name)) => parse_name(name).map(Capability::Env),
        Some(("tool", name)) => parse_name(name).map(Capability::Tool),
        Some(("exec", program)) => parse_program(program).map(Capability::Exec),
        Some(("unjailed", program)) => parse_program(program).map(Capability::Unjailed),
        Some(("empty", path)) => path.parse().map(Capability::Empty),
        Some(("publish", port)) => match port.parse() {
            Ok(port @ 1..) => Ok(Capability::Publish(port)),
            _ => Err("name a port from 1 to 65535"),
        },
        Some(("secret", rest)) => parse_secret(rest),
        _ => Err(FORMS),
    }
}

fn parse_name(text: &str) -> Result<Name, &'static str> {
    match text {
        "*" => Ok(Name::Any),
        _ if is_name(text) => Ok(Name::Exact(text.to_owned())),
        _ => Err("a name is made of letters, digits, _, - and ."),
    }
}

fn parse_program(text: &str) -> Result<Name, &'static str> {
    match text {
        "*" => Ok(Name::Any),
        _ if text.is_empty() || text.contains(['*', '\0']) => Err("name one program, or * for any"),
        _ => Ok(Name::Exact(text.to_owned())),
    }
}

fn parse_secret(text: &str) -> Result<Capability, &'static str> {
    let (name, host) = text
        .split_once('@')
        .filter(|(name, _)| is_name(name))
        .ok_or("write secret:NAME@HOST, such as secret:GITHUB_TOKEN@api.github.com")?;
    let host: HostPattern = host.parse()?;
    if host.hosts == Hosts::Any {
        return Err("a secret goes to a named host, never to *");
    }
    Ok(Capability::Secret { name: name.to_owned(), host })
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read(tree) => write!(f, "read:{tree}"),
            Self::Write(tree) => write!(f, "write:{tree}"),
            Self::Net(host) => write!(f, "net:{host}"),
            Self::Sql(name) => write!(f, "sql:{name}"),
            Self::Exec(name) => write!(f, "exec:{name}"),
            Self::Secret { name, host } => write!(f, "secret:{name}@{host}"),
            Self::Env(name) => write!(f, "env:{name}"),
            Self::Tool(name) => write!(f, "tool:{name}"),
            Self::State => f.write_str("state"),
            Self::Hooks => f.write_str("hooks"),
            Self::Model => f.write_str("model"),
            Self::Conversation => f.write_str("conversation"),
            Self::Steer => f.write_str("steer"),
            Self::Publish(port) => write!(f, "publish:{port}"),
            Self::Empty(tree) => write!(f, "empty:{tree}"),
            Self::Unjailed(name) => write!(f, "unjailed:{name}"),
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Any => "*",
            Self::Exact(name) => name,
        })
    }
}

impl TryFrom<String> for Capability {
    type Error = ParseError;

    fn try_from(text: String) -> Result<Self, ParseError> {
        text.parse()
    }
}

impl From<Capability> for String {
    fn from(capability: Capability) -> Self {
        capability.to_string()
    }
}
