//! One line of Markdown that is neither code nor a table.

use anstyle::Style;
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use crate::line::Line;
use crate::text::harmless;
use crate::theme::{ACCENT, BOLD, DIM, PLAIN};

const OPTIONS: Options = Options::ENABLE_STRIKETHROUGH.union(Options::ENABLE_TASKLISTS);

/// Invisible, and in front of text keeps it from starting a heading or a list.
const WORD_JOINER: &str = "\u{2060}";

/// The line, and what its further rows start with.
pub fn line(source: &str, width: usize) -> (Line, Line) {
    let source = harmless(source);
    let text = source.trim_start();
    let mut hang = Line::new(&source[..source.len() - text.len()], PLAIN);
    let (mut markers, mut inline, mut number) = (hang.clone(), Inline::default(), None);
    let mut events = Parser::new_ext(text, OPTIONS).peekable();
    // A link's definition is nothing to the parser.
    if events.peek().is_none() {
        markers.push(text, DIM);
    }
    for event in events {
        match event {
            Event::Start(Tag::BlockQuote(_)) => {
                markers.push("│ ", DIM);
                hang.push("│ ", DIM);
            }
            Event::Start(Tag::List(first)) => number = first,
            Event::Start(Tag::Item) => {
                let marker = number.map_or("• ".into(), |number| format!("{number}. "));
                markers.push(&marker, ACCENT);
                hang = hang.then(&Line::blank(marker.chars().count()));
            }
            Event::Rule => markers.push(&"─".repeat(width.saturating_sub(hang.width())), DIM),
            other => inline.add(other),
        }
    }
    (markers.then(&inline.line), hang)
}

/// A later part of a long line.
pub fn continued(source: &str) -> Line {
    let source = format!("{WORD_JOINER}{}{WORD_JOINER}", harmless(source));
    let mut inline = Inline::default();
    for event in Parser::new_ext(&source, OPTIONS) {
        inline.add(match event {
            Event::Text(text) => Event::Text(text.replace(WORD_JOINER, "").into()),
            other => other,
        });
    }
    inline.line
}

/// Whether emphasis, code or a link may have been opened and not yet closed.
pub fn has_open_markup(source: &str) -> bool {
    Parser::new_ext(source, OPTIONS).any(|event| match event {
        Event::Text(text) => text.starts_with(['*', '_', '~', '[']) || text.contains('`'),
        _ => false,
    })
}

/// Gathers text, with its emphasis, code and links.
#[derive(Default)]
pub struct Inline {
    pub line: Line,
    styles: Vec<Style>,
    /// A link's address, which is shown after its text unless it is the text.
    address: Option<String>,
}

impl Inline {
    pub fn add(&mut self, event: Event<'_>) {
        let style = self.styles.last().copied().unwrap_or_default();
        match event {
            Event::Start(tag) => self.styles.push(match tag {
                Tag::Heading { level, .. } if level <= HeadingLevel::H2 => ACCENT.bold(),
                Tag::Heading { .. } => BOLD,
                Tag::Strong => style.bold(),
                Tag::Emphasis => style.italic(),
                Tag::Strikethrough => style.strikethrough(),
                Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                    self.address = Some(dest_url.into_string());
                    style.underline()
                }
                _ => style,
            }),
            Event::End(tag) => {
                self.styles.pop();
                if let TagEnd::Link | TagEnd::Image = tag
                    && let Some(address) = self.address.take()
                {
                    self.line.push(&format!(" ({address})"), DIM);
                }
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.address.take_if(|address| **address == *text);
                self.line.push(&text, style);
            }
            Event::Code(code) => self.line.push(&code, ACCENT | style.get_effects()),
            Event::TaskListMarker(is_done) => {
                self.line.push(if is_done { "[x] " } else { "[ ] " }, ACCENT);
            }
            _ => {}
        }
    }
}
