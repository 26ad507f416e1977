//! Puts a frame together: what is under way, the editor, and a menu or the status line.

use std::io;
use std::time::Instant;

use super::{Picker, Ui};
use crate::line::Line;
use crate::question::Asking;
use crate::screen::Frame;
use crate::status;
use crate::theme::{ACCENT, BOLD, CAUTION, DIM, PLAIN};
use crate::transcript::waiting;

impl Ui {
    pub(super) fn draw(&mut self) -> io::Result<()> {
        if self.screen.yield_to_resize()? {
            (self.is_stale, self.drawn_at) = (true, Some(Instant::now()));
            return Ok(());
        }
        let (width, height) = self.screen.room();
        let mut frame = self.above_editor(width);
        frame.live.push(Line::default());

        let (rows, (row, column)) = match &self.picker {
            Some(Picker { title, query, .. }) => {
                let line =
                    Line::new("? ", ACCENT).with(title, BOLD).with(&format!(" {query}"), PLAIN);
                let line = line.clipped(width);
                (vec![line.clone()], (0, line.width()))
            }
            None => self.editor.rows(width, (height / 3).max(1)),
        };
        frame.cursor = (frame.live.len() + row, column);
        frame.live.extend(rows);
        frame.live.push(Line::new(&"─".repeat(width), DIM));
        frame.live.extend(self.below_editor(width));

        self.screen.draw(frame)?;
        self.asking.iter_mut().for_each(Asking::mark_drawn);
        (self.is_stale, self.drawn_at) = (false, Some(Instant::now()));
        Ok(())
    }

    fn above_editor(&self, width: usize) -> Frame {
        let mut transcript = self.transcript.lock();
        transcript.width = width;
        // Nothing may come between a question and its answers.
        let is_held = self.asking.as_ref().is_some_and(Asking::is_drawn);
        let mut finished = Vec::new();
        if !is_held {
            finished.append(&mut transcript.finished);
        }
        if let Some(asking) = self.asking.as_ref().filter(|_| !is_held) {
            finished.push(Line::default());
            finished.extend(transcript.headlines(&asking.question.tool));
            finished.extend(asking.statement(width));
        }
        let mut live = self.asking.as_ref().map_or_else(|| transcript.live(), |it| it.rows(width));
        live.extend(self.waiting.iter().map(|text| waiting("next", text, width)));
        Frame { finished, live, ..Frame::default() }
    }

    fn below_editor(&self, width: usize) -> Vec<Line> {
        let hint = |text, style| Line::new(text, style).indented().clipped(width);
        if let Some(Picker { menu, .. }) = &self.picker {
            let hint = hint("Type to filter · Enter chooses · Esc cancels", DIM);
            return menu.rows(width).into_iter().chain([hint]).collect();
        }
        match (&self.completion, &self.handle) {
            (Some(completion), _) if completion.menu.selected().is_some() => {
                completion.menu.rows(width)
            }
            _ if self.is_leaving => vec![hint("Ctrl+C again quits", CAUTION)],
            _ if self.editor.before_cursor().starts_with('!') => {
                vec![hint("Runs as you, outside the jail. With !! the model is not told.", CAUTION)]
            }
            (_, Some(handle)) => vec![status::line(&handle.state(), width)],
            (_, None) => vec![Line::default()],
        }
    }
}
