//! Puts a frame together: what is under way, the editor, and a menu or the status line.

use std::io;
use std::time::Instant;

use super::Ui;
use crate::line::Line;
use crate::outlet::stdout;
use crate::question::Asking;
use crate::screen::Frame;
use crate::status;
use crate::theme::{CAUTION, DIM};
use crate::transcript::waiting;

impl Ui {
    pub(super) fn draw(&mut self) -> io::Result<()> {
        self.drawn_at = Some(Instant::now());
        self.is_stale = true;
        if stdout().is_flushed() {
            self.asking.iter_mut().for_each(Asking::mark_delivered);
        } else if !self.has_finished_rows() {
            // A terminal that is behind needs only the latest of the live rows.
            return Ok(());
        }
        if self.screen.yield_to_resize()? {
            return Ok(());
        }
        let (width, height) = self.screen.room();
        let query = self.picker.as_ref().map(|picker| picker.prompt(width, height / 2));
        let query = query.or_else(|| self.search.as_ref().map(|search| vec![search.prompt(width)]));
        let (rows, (row, column)) = match query {
            Some(rows) => {
                let cursor = (rows.len() - 1, rows.last().map_or(0, Line::width));
                (rows, cursor)
            }
            None => self.editor.rows(width, (height / 3).max(1)),
        };
        let mut lower: Vec<_> =
            self.transcript.lock().waiting.iter().map(|it| waiting("next", it, width)).collect();
        lower.push(Line::default());
        let row = lower.len() + row;
        lower.extend(rows);
        lower.push(Line::new(&"─".repeat(width), DIM));
        lower.extend(self.below_editor(width));

        let mut frame = self.upper_part(width, height.saturating_sub(lower.len()));
        frame.cursor = (frame.live.len() + row, column);
        frame.live.extend(lower);
        self.screen.draw(frame)?;
        self.is_stale = false;
        self.drawn_at = Some(Instant::now());
        Ok(())
    }

    /// Nothing may come between a question and its answers.
    fn is_held(&self) -> bool {
        self.asking.as_ref().is_some_and(Asking::is_stated)
    }

    fn has_finished_rows(&self) -> bool {
        !self.is_held() && !self.transcript.lock().finished.is_empty()
    }

    /// The transcript or a question, which has `height` rows of the screen.
    fn upper_part(&mut self, width: usize, height: usize) -> Frame {
        let mut transcript = self.transcript.lock();
        transcript.width = width;
        let mut finished = Vec::new();
        if !self.is_held() {
            finished.append(&mut transcript.finished);
        }
        let live = match &mut self.asking {
            Some(asking) => {
                finished.extend(asking.state(width));
                asking.rows(width, height)
            }
            None if self.picker.is_some() => Vec::new(),
            None => transcript.live(),
        };
        Frame { finished, live, ..Frame::default() }
    }

    fn below_editor(&self, width: usize) -> Vec<Line> {
        let hint = |text, style| Line::new(text, style).indented().clipped(width);
        if let Some(picker) = &self.picker {
            return picker.rows(width);
        }
        if let Some(search) = &self.search {
            return search.rows(width);
        }
        match (&self.completion, self.controller.state()) {
            (Some(completion), _) if completion.menu.selected().is_some() => {
                completion.menu.rows(width)
            }
            _ if self.is_leaving => vec![hint("Ctrl+C again quits", CAUTION)],
            _ if self.editor.before_cursor().starts_with('!') => {
                vec![hint("Runs as you, outside the jail. With !! the model is not told.", CAUTION)]
            }
            (_, Some(state)) => {
                let items = status::of_plugins(&self.transcript.lock().statuses, width);
                [status::line(&state, width)].into_iter().chain(items).collect()
            }
            (_, None) => vec![Line::default()],
        }
    }
}
