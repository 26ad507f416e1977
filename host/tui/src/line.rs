//! Styled text. All that is drawn goes through [`Line::push`], which escapes it.

use std::fmt::Write;
use std::ops::Range;

use anstyle::{Effects, Style};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::text::one_line;
use crate::theme::{DIM, PLAIN};

/// The first columns of a row hold Mortise's own marks and nobody else's text, so that no reply
/// or result can pass for a prompt or a question.
pub const GUTTER: usize = 2;

#[derive(Clone, Default)]
pub struct Line {
    spans: Vec<(String, Style)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Break {
    AtWords,
    Anywhere,
}

impl Line {
    pub fn new(text: &str, style: Style) -> Self {
        Self::default().with(text, style)
    }

    pub fn blank(width: usize) -> Self {
        Self::new(&" ".repeat(width), PLAIN)
    }

    pub fn push(&mut self, text: &str, style: Style) {
        self.push_escaped(&visible(text), style);
    }

    pub fn with(mut self, text: &str, style: Style) -> Self {
        self.push(text, style);
        self
    }

    pub fn then(mut self, other: &Self) -> Self {
        other.spans.iter().for_each(|(text, style)| self.push_escaped(text, *style));
        self
    }

    pub fn with_effects(mut self, effects: Effects) -> Self {
        self.spans.iter_mut().for_each(|(_, style)| *style |= effects);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn width(&self) -> usize {
        self.spans.iter().map(|(text, _)| text.width()).sum()
    }

    pub fn bytes(&self) -> usize {
        self.spans.iter().map(|(text, _)| text.len()).sum()
    }

    pub fn indented(&self) -> Self {
        if self.is_empty() { Self::default() } else { Self::blank(GUTTER).then(self) }
    }

    /// Without spaces at its end.
    pub fn trimmed(mut self) -> Self {
        while let Some((text, style)) = self.spans.pop() {
            if !text.trim_end().is_empty() {
                self.spans.push((text.trim_end().into(), style));
                break;
            }
        }
        self
    }

    pub fn clipped(self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let (mut clipped, mut used) = (Self::default(), 0);
        for (cell, style) in self.cells() {
            used += cell.width();
            if used >= width {
                break;
            }
            clipped.push_escaped(cell, style);
        }
        clipped.with("…", DIM)
    }

    /// At least one row. Those after the first start with `hang`.
    pub fn wrapped(self, width: usize, hang: &Self, at: Break) -> Vec<Self> {
        if self.width() <= width {
            return vec![self];
        }
        let hang = hang.clone().clipped((width / 2).max(GUTTER));
        let (cells, styles): (Vec<_>, Vec<_>) = self.cells().unzip();
        let row = |range: Range<usize>| {
            let mut row = if range.start == 0 { Self::default() } else { hang.clone() };
            range.for_each(|at| row.push_escaped(cells[at], styles[at]));
            row
        };
        rows(&cells, width, hang.width(), at).into_iter().map(row).collect()
    }

    pub fn text(&self) -> String {
        self.spans.iter().map(|(text, _)| text.as_str()).collect()
    }

    pub fn paint(&self, has_colour: bool) -> String {
        let mut painted = String::new();
        for (text, style) in &self.spans {
            let style = if has_colour { *style } else { style.fg_color(None) };
            _ = write!(painted, "{style}{text}{style:#}");
        }
        painted
    }

    fn cells(&self) -> impl Iterator<Item = (&str, Style)> {
        self.spans.iter().flat_map(|(text, style)| text.graphemes(true).map(|cell| (cell, *style)))
    }

    fn push_escaped(&mut self, text: &str, style: Style) {
        match self.spans.last_mut() {
            Some((last, same)) if *same == style => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.spans.push((text.into(), style)),
        }
    }
}

/// `text` as it is drawn.
pub fn visible(text: &str) -> String {
    one_line(text).replace('\t', "    ")
}

/// Divides `cells` into rows, of which all but the first are `hang` narrower. The space that a
/// row breaks at may stick out by one column.
pub fn rows(cells: &[&str], width: usize, hang: usize, at: Break) -> Vec<Range<usize>> {
    let (mut rows, mut start, mut used) = (Vec::new(), 0, 0);
    // Where the row could end, and how wide it would be.
    let mut chance = None;
    for (index, cell) in cells.iter().enumerate() {
        let size = cell.width();
        // Chinese and Japanese have no spaces to break at.
        if at == Break::AtWords && used > hang && (size > 1 || cells[index - 1] == " ") {
            chance = Some((index, used));
        }
        let room = width + usize::from(at == Break::AtWords && *cell == " ");
        while used + size > room && index > start {
            let (end, taken) = chance.take().unwrap_or((index, used));
            rows.push(start..end);
            (start, used) = (end, hang + used - taken);
        }
        used += size;
    }
    rows.push(start..cells.len());
    rows
}

/// Each line of `text`, wrapped behind the gutter, with `mark` in front of the first.
pub fn marked(mark: &Line, text: &str, style: Style, width: usize) -> Vec<Line> {
    let hang = Line::blank(GUTTER);
    let lines = text.lines().enumerate().flat_map(|(number, line)| {
        let start = if number == 0 { mark } else { &hang };
        start.clone().with(line, style).wrapped(width, &hang, Break::AtWords)
    });
    lines.collect()
}
