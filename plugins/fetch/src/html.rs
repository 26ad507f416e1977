//! HTML as text, marked up like Markdown but never escaped or padded, so that what a model copies
//! from it, such as `snake_case`, is what the page said.

use ego_tree::iter::Edge;
use mortise_text::Encoding;
use scraper::node::Element;
use scraper::{Html, Node};

use crate::table::Table;

/// A few bytes of HTML can span a thousand cells.
const MAX_SPANNED_CELLS: usize = 1_000_000;

const UNSEEN: &[&str] = &["noscript", "script", "style", "svg", "template"];
const PARAGRAPHS: &[&str] = &["blockquote", "dl", "figure", "hr", "p", "table", "title"];
const LINES: &[&str] = &[
    "address",
    "article",
    "aside",
    "br",
    "caption",
    "dd",
    "details",
    "div",
    "dt",
    "fieldset",
    "figcaption",
    "footer",
    "form",
    "header",
    "legend",
    "main",
    "nav",
    "option",
    "section",
    "summary",
    "tr",
];

/// The encoding that a `<meta>` element names.
pub fn declared_encoding(page: &Html) -> Option<&'static Encoding> {
    let metas =
        page.tree.values().filter_map(Node::as_element).filter(|element| element.name() == "meta");
    let mut labels = metas.filter_map(|meta| {
        meta.attr("charset").or_else(|| Some(meta.attr("content")?.split_once("charset=")?.1))
    });
    // A page that could be read this far is not UTF-16, whatever it says.
    labels.find_map(|label| Encoding::for_label(label.as_bytes())).map(Encoding::output_encoding)
}

/// With why the rest was left out, if it was.
pub fn to_text(page: &Html) -> (String, Option<String>) {
    let mut writer = Writer::default();
    for edge in page.tree.root().traverse() {
        let (Edge::Open(node) | Edge::Close(node)) = edge;
        match (node.value(), matches!(edge, Edge::Open(_))) {
            (Node::Element(element), opens) if UNSEEN.contains(&element.name()) => {
                writer.unseen = if opens { writer.unseen + 1 } else { writer.unseen - 1 };
            }
            _ if writer.unseen > 0 => {}
            (Node::Element(element), opens) => writer.element(element, opens),
            (Node::Text(text), true) => writer.words(text),
            _ => {}
        }
        if writer.spanned_cells > MAX_SPANNED_CELLS {
            return (writer.text, Some("its tables span more than a million cells".into()));
        }
    }
    (writer.text, None)
}

/// Gaps are owed rather than written, so that empty elements leave none.
#[derive(Default)]
struct Writer {
    text: String,
    owed_breaks: usize,
    owes_space: bool,
    /// Whether a superscript or subscript has just ended, which a letter or digit must not join.
    ends_small: bool,
    /// What starts the next line, such as a bullet.
    marker: String,
    /// For each open list, its next number if it is ordered.
    lists: Vec<Option<usize>>,
    /// Those that are open.
    tables: Vec<Table>,
    spanned_cells: usize,
    preformatted: usize,
    unseen: usize,
}

impl Writer {
    fn element(&mut self, element: &Element, opens: bool) {
        self.follow_tables(element, opens);
        match (element.name(), opens) {
            ("h1" | "h2" | "h3" | "h4" | "h5" | "h6", _) => {
                self.gap(2);
                let level = usize::from(element.name().as_bytes()[1] - b'0');
                self.marker = if opens { "#".repeat(level) + " " } else { String::new() };
            }
            ("ul" | "ol", true) => {
                self.lists.push((element.name() == "ol").then(|| {
                    element.attr("start").and_then(|start| start.parse().ok()).unwrap_or(1)
                }))
            }
            ("ul" | "ol", false) => {
                self.lists.pop();
                self.gap(if self.lists.is_empty() { 2 } else { 1 });
            }
            ("li", true) => self.item(),
            ("pre", _) => {
                self.gap(if opens { 2 } else { usize::from(!self.text.ends_with('\n')) });
                self.preformatted =
                    if opens { self.preformatted + 1 } else { self.preformatted - 1 };
                self.push(if opens { "```\n" } else { "```" });
                self.gap(if opens { 0 } else { 2 });
            }
            _ if self.preformatted > 0 && element.name() == "br" && opens => self.push("\n"),
            _ if self.preformatted > 0 => {}
            ("td" | "th", true) => self.words(" | "),
            ("code", _) => self.push("`"),
            ("del" | "s", _) => self.push("~~"),
            ("sup", true) => self.push("^"),
            ("sub", true) if self.text.ends_with(char::is_numeric) => self.push("_"),
            ("sup", false) => self.ends_small = true,
            ("a", _) => match element.attr("href") {
                Some(_) if opens => self.push("["),
                Some(address) => self.text.extend(["](", address, ")"]),
                None => {}
            },
            ("img", true) => {
                if let Some(description) = element.attr("alt").filter(|text| !text.is_empty()) {
                    self.words(&format!("[image: {description}]"));
                }
            }
            (name, _) if PARAGRAPHS.contains(&name) => self.gap(2),
            (name, _) if LINES.contains(&name) => self.gap(1),
            _ => {}
        }
    }

    /// Writes an empty cell for each place that another one spans.
    fn follow_tables(&mut self, element: &Element, opens: bool) {
        match (element.name(), opens, self.tables.last_mut()) {
            ("table", true, _) => self.tables.push(Table::default()),
            ("table", false, _) => drop(self.tables.pop()),
            ("thead" | "tbody" | "tfoot", true, Some(table)) => table.start_section(),
            ("tr", true, Some(table)) => table.start_row(),
            ("td" | "th", true, Some(table)) if self.preformatted == 0 => {
                let spanned = table.place(element);
                self.spanned_cells += spanned;
                (0..spanned).for_each(|_| self.words(" | "));
            }
            _ => {}
        }
    }

    fn item(&mut self) {
        self.gap(1);
        let indent = "  ".repeat(self.lists.len().clamp(1, 10) - 1);
        self.marker = match self.lists.last_mut() {
            Some(Some(number)) => {
                format!("{indent}{}. ", std::mem::replace(number, number.saturating_add(1)))
            }
            _ => format!("{indent}- "),
        };
    }

    fn words(&mut self, text: &str) {
        if self.preformatted > 0 {
            return self.push(text);
        }
        for (place, word) in text.split(|c: char| c.is_ascii_whitespace()).enumerate() {
            self.owes_space |= place > 0;
            if !word.is_empty() {
                self.push(word);
            }
        }
    }

    fn gap(&mut self, breaks: usize) {
        self.owed_breaks = self.owed_breaks.max(breaks);
    }

    fn push(&mut self, text: &str) {
        self.owes_space |=
            std::mem::take(&mut self.ends_small) && text.starts_with(char::is_alphanumeric);
        let gap =
            match (std::mem::take(&mut self.owed_breaks), std::mem::take(&mut self.owes_space)) {
                _ if self.text.is_empty() => "",
                (0, false) => "",
                (0, true) => " ",
                (1, _) => "\n",
                _ => "\n\n",
            };
        self.text.extend([gap, &std::mem::take(&mut self.marker), text]);
    }
}
