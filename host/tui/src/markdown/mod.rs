//! Markdown as it streams. A line is rendered for good when it ends, and a long one in parts, so
//! the work for each new token is bounded however long the reply, paragraph or code block is.

mod code;
mod prose;
mod table;

use self::code::Fence;
use self::table::Table;
use crate::line::{Break, Line};
use crate::theme::DIM;

/// Each time that a line grows by this much, it is divided if that does no harm. What is left is
/// rendered again for each frame.
const STEP_BYTES: usize = 256;
/// Past this it is divided anyway, at the cost of some emphasis or colour.
const PART_BYTES: usize = 1024;
/// A row ends here, even one of a table, or one whose characters take no room.
const ROW_BYTES: usize = 16 << 10;

#[derive(Clone, Default)]
pub struct Markdown {
    /// What has not been rendered of the current line.
    source: String,
    /// The last row of the parts that have, and what the line's further rows start with.
    carried: Option<(Line, Line)>,
    fence: Option<Fence>,
    table: Table,
    has_rows: bool,
    owes_gap: bool,
}

impl Markdown {
    /// Gives the rows that will not change any more.
    pub fn push(&mut self, text: &str, width: usize) -> Vec<Line> {
        let mut rows = Vec::new();
        for c in text.chars() {
            if c == '\n' {
                self.end_line(width, &mut rows);
                continue;
            }
            self.source.push(c);
            if self.source.len() % STEP_BYTES < c.len_utf8()
                && let Some(at) = self.division()
            {
                self.end_part(at, width, &mut rows);
            }
        }
        rows
    }

    /// The rest, if the text were to end here.
    pub fn finish(mut self, width: usize) -> Vec<Line> {
        let mut rows = Vec::new();
        if !self.source.is_empty() || self.carried.is_some() {
            self.end_line(width, &mut rows);
        }
        self.end_table(width, &mut rows);
        rows
    }

    fn end_line(&mut self, width: usize, rows: &mut Vec<Line>) {
        let source = std::mem::take(&mut self.source);
        let source = source.trim_end_matches('\r');
        if self.is_table_row(source) {
            let full = self.table.push(source, width);
            return self.emit(full, rows);
        }
        self.end_table(width, rows);
        let is_whole = self.carried.is_none();
        match &self.fence {
            Some(fence) if is_whole && fence.is_closed_by(source) => self.fence = None,
            None if is_whole && source.trim().is_empty() => return self.owes_gap = self.has_rows,
            None if is_whole && let Some(fence) = Fence::opened_by(source) => {
                self.fence = Some(fence);
            }
            _ => {
                let (rendered, _) = self.render(source, width);
                return self.emit(rendered, rows);
            }
        }
        self.emit(vec![Line::new(source, DIM).clipped(width)], rows);
    }

    fn division(&self) -> Option<usize> {
        let (source, length) = (&self.source, self.source.len());
        // Text with no spaces, such as Chinese, is divided anywhere.
        let at = source.rfind(' ').filter(|&at| at > length / 2).unwrap_or(length);
        let is_due = match self.fence {
            _ if self.is_table_row(source) => length >= ROW_BYTES,
            _ if length >= PART_BYTES => true,
            Some(_) => false,
            None => !prose::has_open_markup(&source[..at]),
        };
        is_due.then_some(at)
    }

    fn end_part(&mut self, at: usize, width: usize, rows: &mut Vec<Line>) {
        self.end_table(width, rows);
        let rest = self.source.split_off(at);
        let part = std::mem::replace(&mut self.source, rest);
        self.fence.iter_mut().for_each(Fence::give_up_colour);
        let (mut rendered, hang) = self.render(&part, width);
        let last = rendered.pop_if(|last| last.bytes() < ROW_BYTES);
        self.carried = Some((last.unwrap_or_else(|| hang.clone()), hang));
        self.emit(rendered, rows);
    }

    fn end_table(&mut self, width: usize, rows: &mut Vec<Line>) {
        let table = std::mem::take(&mut self.table).finish(width);
        self.emit(table, rows);
    }

    fn is_table_row(&self, source: &str) -> bool {
        self.fence.is_none() && self.carried.is_none() && source.trim_start().starts_with('|')
    }

    fn render(&mut self, source: &str, width: usize) -> (Vec<Line>, Line) {
        let at = if self.fence.is_some() { Break::Anywhere } else { Break::AtWords };
        let (line, hang) = match (&mut self.fence, self.carried.take()) {
            (Some(fence), carried) => {
                let (start, hang) = carried.unwrap_or_default();
                (start.then(&fence.highlight(source)), hang)
            }
            (None, Some((start, hang))) => (start.then(&prose::continued(source)), hang),
            (None, None) => prose::line(source, width),
        };
        (line.wrapped(width, &hang, at), hang)
    }

    fn emit(&mut self, new: Vec<Line>, rows: &mut Vec<Line>) {
        if !new.is_empty() {
            rows.extend(std::mem::take(&mut self.owes_gap).then(Line::default));
            rows.extend(new);
            self.has_rows = true;
        }
    }
}
