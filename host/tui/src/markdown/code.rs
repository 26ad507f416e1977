//! Fenced code, highlighted a line at a time.

use std::sync::LazyLock;

use anstyle::Style;
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use crate::line::Line;
use crate::theme::{ACCENT, BAD, CAUTION, DIM, GOOD, KEYWORD, NAME, PLAIN};

/// Loaded by the first code block, and each grammar by the first block in its language.
static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);

/// The first that matches decides.
static STYLES: LazyLock<Vec<(Scope, Style)>> = LazyLock::new(|| {
    let styles = [
        ("comment", DIM),
        ("string", GOOD),
        ("constant", CAUTION),
        ("keyword.operator", PLAIN),
        ("keyword", KEYWORD),
        ("storage", KEYWORD),
        ("entity.name", NAME),
        ("support.function", NAME),
        ("variable.function", NAME),
        ("support", ACCENT),
        ("markup.inserted", GOOD),
        ("markup.deleted", BAD),
    ];
    styles.map(|(name, style)| (Scope::new(name).expect("these scopes are short"), style)).into()
});

#[derive(Clone)]
pub struct Fence {
    /// The backticks or tildes that opened it.
    marks: String,
    parser: Option<(ParseState, ScopeStack)>,
}

impl Fence {
    pub fn opened_by(line: &str) -> Option<Self> {
        let line = line.trim();
        let mark = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let info = line.trim_start_matches(mark);
        let marks = &line[..line.len() - info.len()];
        if marks.len() < 3 || info.contains('`') {
            return None;
        }
        let language = info.trim().split([' ', ',', ':']).next().filter(|name| !name.is_empty());
        let grammar = language.and_then(|name| GRAMMARS.find_syntax_by_token(nearest(name)));
        let parser = grammar.map(|grammar| (ParseState::new(grammar), ScopeStack::new()));
        Some(Self { marks: marks.into(), parser })
    }

    pub fn is_closed_by(&self, line: &str) -> bool {
        let rest = line.trim().strip_prefix(&self.marks);
        rest.is_some_and(|rest| rest.chars().all(|c| self.marks.starts_with(c)))
    }

    /// For the rest of the block: a grammar cannot follow a line that comes in parts.
    pub fn give_up_colour(&mut self) {
        self.parser = None;
    }

    pub fn highlight(&mut self, source: &str) -> Line {
        self.coloured(source).unwrap_or_else(|| Line::new(source, PLAIN))
    }

    fn coloured(&mut self, source: &str) -> Option<Line> {
        let ((parser, scopes), source) = (self.parser.as_mut()?, format!("{source}\n"));
        let changes = parser.parse_line(&source, &GRAMMARS).ok()?;
        let mut line = Line::default();
        for (text, change) in ScopeRegionIterator::new(&changes, &source) {
            scopes.apply(change).ok()?;
            let style = scopes.as_slice().iter().rev().find_map(|&scope| {
                STYLES.iter().find(|(kind, _)| kind.is_prefix_of(scope)).map(|&(_, style)| style)
            });
            line.push(text.trim_end_matches('\n'), style.unwrap_or_default());
        }
        Some(line)
    }
}

/// Stand-ins for the languages that have no grammar, or go by another name.
fn nearest(language: &str) -> &str {
    match language {
        "typescript" | "ts" | "tsx" | "jsx" | "mjs" => "js",
        "shell" | "console" | "dockerfile" => "sh",
        "jsonc" | "jsonl" => "json",
        "toml" | "ini" => "properties",
        "csharp" => "cs",
        "kotlin" => "scala",
        other => other,
    }
}
