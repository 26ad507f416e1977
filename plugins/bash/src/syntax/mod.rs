//! The part of bash's language that this shell runs itself.

mod braces;
mod budget;
mod commands;
mod compound;
mod cursor;
mod parameters;
mod words;

use std::cell::OnceCell;
use std::rc::Rc;

use crate::Bytes;
pub use crate::syntax::braces::zero_padded;
pub use crate::syntax::budget::Budget;
use crate::syntax::cursor::Parser;

/// What a script uses that this shell lacks, in words for the model. A syntax error counts.
pub struct Lacks(pub String);

impl Lacks {
    pub fn needs_bash(&self, why_not: &str) -> String {
        format!("the built-in shell lacks {}, so this needs real bash. {why_not}", self.0)
    }
}

pub struct Script {
    /// Some errors abandon the rest of a line, and the script goes on with the next.
    pub lines: Vec<List>,
    pub survey: Survey,
}

/// What the parser saw that decides whether the script can run here.
#[derive(Default)]
pub struct Survey {
    /// The words of each simple command.
    pub commands: Vec<Rc<[Word]>>,
    /// In order.
    pub functions: Vec<Bytes>,
    /// The words that the shell itself may open, test or glob.
    pub paths: Vec<Word>,
    /// A descriptor above 2 is opened, which a program could not inherit.
    pub has_more_descriptors: bool,
    /// The names of the commands that are given a locale of their own.
    pub localized: Vec<Bytes>,
    /// The files that redirections write to.
    pub outputs: Vec<Word>,
    /// A `case` looks at `"$@"` or its like, which this shell can do only if no item is empty.
    pub has_list_as_subject: bool,
}

pub fn parse(source: &[u8], budget: &Budget) -> Result<Script, Lacks> {
    let mut survey = Survey::default();
    let lines = Parser::new(source, &mut survey, budget).script()?;
    survey.functions.sort();
    Ok(Script { lines, survey })
}

pub type List = Vec<Chain>;

/// Pipelines joined by `&&` and `||`.
pub type Chain = Vec<Pipeline>;

pub struct Pipeline {
    /// Runs only if the status so far is success (`&&`) or failure (`||`).
    pub after_success: Option<bool>,
    pub negated: bool,
    pub stages: Vec<Command>,
}

pub struct Command {
    pub kind: Kind,
    pub redirects: Vec<Redirect>,
    pub line: usize,
}

pub enum Kind {
    Simple(Simple),
    Group(List),
    Subshell(List),
    If { branches: Vec<(List, List)>, otherwise: List },
    While { until: bool, condition: List, body: List },
    For { name: String, words: Option<Vec<Word>>, body: List },
    Count { start: Word, condition: Word, step: Word, body: List },
    Case { subject: Word, arms: Vec<(Vec<Word>, List)> },
    Arithmetic(Word),
    Test(Condition),
    Function(String, Rc<Command>),
}

pub struct Simple {
    pub assignments: Vec<Assignment>,
    pub words: Rc<[Word]>,
    /// The arguments of `declare` and its like that are written as assignments.
    pub declared: Vec<Assignment>,
}

pub struct Assignment<T = Word> {
    pub name: String,
    pub appends: bool,
    pub value: Assigned<T>,
}

pub enum Assigned<T> {
    One(Element<T>),
    Array(Vec<Element<T>>),
}

pub struct Element<T> {
    pub key: Option<T>,
    pub value: T,
}

pub struct Redirect {
    pub descriptor: usize,
    pub target: Target,
}

pub enum Target {
    Read(Word),
    Write(Word),
    Append(Word),
    Copy(usize),
    Close,
    /// Set once the parser reaches the end of the line.
    Document(Rc<OnceCell<Word>>),
    /// `< <(list)`.
    Output(List),
}

pub enum Condition {
    Not(Box<Condition>),
    And(Box<Condition>, Box<Condition>),
    Or(Box<Condition>, Box<Condition>),
    Unary(u8, Word),
    Binary(Word, String, Word),
}

pub type Word = Vec<Part>;

#[derive(Clone)]
pub enum Part {
    Bare(Bytes),
    Quoted(Bytes),
    Home,
    Expansion { quoted: bool, of: Rc<Expansion> },
}

impl Part {
    /// Whether it can give a field for each item of a list, as `"$@"` does.
    fn is_quoted_list(&self) -> bool {
        let Self::Expansion { quoted: true, of } = self else { return false };
        matches!(
            **of,
            Expansion::QuotedList(_)
                | Expansion::Parameter(Parameter {
                    subscript: Subscript::All { joined: false },
                    ..
                })
        )
    }
}

pub enum Expansion {
    Parameter(Parameter),
    Command(List),
    Arithmetic(Word),
    /// Double quotes around other expansions and `$@` or `${name[@]}`, and no plain text.
    QuotedList(Word),
}

pub struct Parameter {
    pub name: String,
    pub subscript: Subscript,
    pub operation: Operation,
}

pub enum Subscript {
    None,
    /// `@`, or with `joined`, `*`.
    All {
        joined: bool,
    },
    One(Word),
}

pub enum Operation {
    Value,
    Length,
    Keys,
    Indirect,
    Quote,
    /// `-`, `=`, `?` or `+`, with a colon if `or_empty`.
    IfUnset {
        action: u8,
        or_empty: bool,
        word: Word,
    },
    Trim {
        at_end: bool,
        longest: bool,
        pattern: Word,
    },
    /// `place` is `/` for everywhere, `#` for the start and `%` for the end.
    Replace {
        place: Option<u8>,
        pattern: Word,
        with: Word,
    },
    Slice {
        offset: Word,
        length: Option<Word>,
    },
    Case {
        upper: bool,
        all: bool,
    },
}

/// The word's text, if no expansion can change it.
pub fn literal(word: &Word) -> Option<Bytes> {
    let mut text = Bytes::new();
    for part in word {
        match part {
            Part::Bare(bare) if bare != b"[" && bare.iter().any(|c| b"*?[".contains(c)) => {
                return None;
            }
            Part::Bare(bytes) | Part::Quoted(bytes) => text.extend(bytes),
            _ => return None,
        }
    }
    Some(text)
}

/// The length of the variable's name that `text` starts with.
pub fn name_length(text: &[u8]) -> usize {
    match text.first() {
        Some(b'0'..=b'9') => 0,
        _ => text.iter().take_while(|c| c.is_ascii_alphanumeric() || **c == b'_').count(),
    }
}

pub fn as_name(text: &[u8]) -> Option<&str> {
    str::from_utf8(text).ok().filter(|_| !text.is_empty() && name_length(text) == text.len())
}

/// Refuses the variables that bash itself sets or obeys, and this shell does not.
pub fn check_variable(name: &str) -> Result<(), Lacks> {
    const SPECIAL: &str = "_ $ ! - CDPATH DIRSTACK EPOCHREALTIME EPOCHSECONDS EUID EXECIGNORE FUNCNAME \
        FUNCNEST GLOBIGNORE GROUPS HISTCMD HOSTNAME HOSTTYPE LINENO MACHTYPE OPTERR OPTIND OSTYPE \
        POSIXLY_CORRECT PPID PS4 RANDOM SECONDS SHELLOPTS SHLVL SRANDOM TMOUT UID";
    let is_special = (name.starts_with("BASH") && name != "BASH_REMATCH")
        || (!name.contains(char::is_lowercase)
            && SPECIAL.split(' ').any(|special| special == name));
    if is_special { Err(Lacks(format!("${name}"))) } else { Ok(()) }
}
