//! Draws inline. Finished rows are written once and belong to the terminal's scrollback from then
//! on. Only the live rows beneath them are ever redrawn, and only those that changed.

use std::fmt::Write;
use std::io;
use std::time::{Duration, Instant};

use crate::line::Line;
use crate::tty::{self, Tty};

/// The terminal shows a frame all at once if it can, and no cursor meanwhile.
const FRAME_START: &str = "\x1b[?2026h\x1b[?25l";
const FRAME_END: &str = "\x1b[?25h\x1b[?2026l";
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";
const ERASE_ROW: &str = "\x1b[2K";
const ERASE_BELOW: &str = "\x1b[J";

/// Narrower than this, rows run off the edge rather than hold a letter each.
const MIN_WIDTH: usize = 12;

/// Longer than the quarter of a second for which tmux holds back news of a further resize.
const RESIZE_TIME: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Frame {
    pub finished: Vec<Line>,
    pub live: Vec<Line>,
    /// A live row, and a column.
    pub cursor: (usize, usize),
}

pub struct Screen {
    tty: Tty,
    has_colour: bool,
    /// The live rows as they were painted, with their widths.
    shown: Vec<(String, usize)>,
    cursor: (usize, usize),
    size: (usize, usize),
    resized_at: Option<Instant>,
}

impl Screen {
    pub fn take() -> io::Result<Self> {
        let tty = Tty::take()?;
        let has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let size = tty.size();
        Ok(Self { tty, has_colour, shown: Vec::new(), cursor: (0, 0), size, resized_at: None })
    }

    /// The columns and rows to lay out for. The spare column takes a space at a break.
    pub fn room(&self) -> (usize, usize) {
        let (columns, rows) = self.tty.size();
        (columns.max(MIN_WIDTH) - 1, rows)
    }

    /// Whether the width is still changing, in which case the live rows have been taken away. Each
    /// step of a drag would wrap them anew, and push some out of reach.
    pub fn yield_to_resize(&mut self) -> io::Result<bool> {
        if self.tty.size().0 != self.size.0 {
            self.draw(Frame::default())?;
            self.resized_at = Some(Instant::now());
        }
        Ok(self.resized_at.is_some_and(|time| time.elapsed() < RESIZE_TIME))
    }

    pub fn draw(&mut self, Frame { finished, mut live, mut cursor }: Frame) -> io::Result<()> {
        self.tty.make_raw()?;
        let size = self.tty.size();
        // A row that had scrolled off could not be reached again.
        let hidden = live.len().saturating_sub(size.1).min(cursor.0);
        live.drain(..hidden);
        live.resize(live.len().clamp(1, size.1), Line::default());
        cursor.0 -= hidden;

        let mut out = format!("{FRAME_START}\r{}", up(self.rows_above_cursor(size.0)));
        let is_resized = std::mem::replace(&mut self.size, size) != size;
        let has_leftovers = is_resized || self.shown.len() > live.len();
        if is_resized || !finished.is_empty() {
            self.shown.clear();
        }
        for row in finished {
            _ = write!(out, "{ERASE_ROW}{}\r\n", row.paint(self.has_colour));
        }

        // Terminals disagree on the width of some characters, which must not add a row.
        out += WRAP_OFF;
        let live: Vec<_> =
            live.iter().map(|row| (row.paint(self.has_colour), row.width())).collect();
        for (number, row) in live.iter().enumerate() {
            if number > 0 {
                out += "\r\n";
            }
            if self.shown.get(number) != Some(row) {
                out.extend([ERASE_ROW, &row.0]);
            }
        }
        if has_leftovers && live.len() < size.1 {
            // From the next row: tmux saves the screen to its history if it is erased from the top.
            _ = write!(out, "\r\n{ERASE_BELOW}{}", up(1));
        }
        let (back, column) = (up(live.len() - 1 - cursor.0), cursor.1 + 1);
        _ = write!(out, "{WRAP_ON}{back}\x1b[{column}G{FRAME_END}");
        (self.shown, self.cursor) = (live, cursor);
        tty::send(&out)
    }

    /// Gives the terminal back until the user's shell continues the job.
    pub fn suspend(&mut self) -> io::Result<()> {
        self.give_back()?;
        self.tty.suspend();
        Ok(())
    }

    /// Takes the live rows away, and leaves the terminal to another program until the next frame.
    pub fn give_back(&mut self) -> io::Result<()> {
        self.draw(Frame::default())?;
        self.tty.give_back();
        self.shown.clear();
        Ok(())
    }

    pub fn take_back(&mut self) -> io::Result<()> {
        self.tty.make_raw()
    }

    /// Scrolls all that is on the screen out of the way, to be drawn on afresh.
    pub fn clear(&mut self) -> io::Result<()> {
        self.draw(Frame::default())?;
        tty::send(&format!("{}\x1b[H", "\n".repeat(self.size.1 - 1)))
    }

    /// A terminal that has become narrower has wrapped the rows that no longer fit.
    fn rows_above_cursor(&self, columns: usize) -> usize {
        let (row, column) = self.cursor;
        if columns >= self.size.0 {
            return row;
        }
        let above = self.shown.iter().take(row).map(|(_, width)| width.div_ceil(columns).max(1));
        above.sum::<usize>() + column / columns
    }
}

fn up(rows: usize) -> String {
    if rows == 0 { String::new() } else { format!("\x1b[{rows}A") }
}
