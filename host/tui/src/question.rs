//! The permission prompt. Nothing that was typed ahead may answer it, so no letter does and
//! nothing is chosen at first: an arrow chooses, once the keyboard has been still for a moment.

use std::time::{Duration, Instant};

use mortise::driver::{Controller, DialogId, PermissionRequest, Response};
use terminput::KeyCode::{Down, Enter, PageDown, PageUp, Up};

use crate::keyboard::Key::{self, Plain};
use crate::line::{Break, Line};
use crate::statement::{self, Part, wording};
use crate::theme::{BAD, BOLD, CAUTION, DIM, PLAIN};

/// Longer than the gap between two keys of somebody typing, and shorter than reading a question.
pub const STILL_TIME: Duration = Duration::from_millis(500);

pub struct Asking {
    id: DialogId,
    request: PermissionRequest,
    stated: Option<Stated>,
    /// When the question reached the terminal, or a key last pressed that was not meant for it.
    still_since: Option<Instant>,
    chosen: Option<usize>,
}

/// The question, as it went into the scrollback.
struct Stated {
    width: usize,
    rows: Vec<Line>,
    /// Some of it has been pushed off the top of the screen.
    has_scrolled: bool,
    /// The first row to show again above the answers, since a scrollback may be too short.
    page_start: Option<usize>,
    page_rows: usize,
}

pub enum KeyUse {
    /// The key is the editor's.
    NotMine,
    Taken,
    Answered,
}

impl Asking {
    pub fn new(id: DialogId, request: PermissionRequest) -> Self {
        Self { id, request, stated: None, still_since: None, chosen: None }
    }

    /// All of the question, for the scrollback, unless it is there already at this width. Some
    /// terminals cut old rows when they get narrower, so it is stated again, to be read again.
    pub fn state(&mut self, width: usize) -> Vec<Line> {
        if self.stated.as_ref().is_some_and(|stated| stated.width == width) {
            return Vec::new();
        }
        let lines = statement::of(&self.request).into_iter().map(|(part, text)| match part {
            Part::Heading => bar().with(&text, BOLD),
            Part::Argument => bar().with("  ", PLAIN).with(&text, PLAIN),
            Part::Line => bar().with("  │ ", DIM).with(&text, PLAIN),
            Part::Capability => bar().with("  ", PLAIN).with(&text, CAUTION.bold()),
            Part::Warning => bar().with("    ", PLAIN).with(&text, BAD),
            Part::Remark => bar().with(&text, DIM),
        });
        // Deeper than any line starts, so that a long one cannot pass for two.
        let hang = bar().then(&Line::blank(6));
        let rows: Vec<_> = lines.flat_map(|it| it.wrapped(width, &hang, Break::AtWords)).collect();
        self.stated = Some(Stated {
            width,
            rows: rows.clone(),
            has_scrolled: false,
            page_start: None,
            page_rows: 1,
        });
        self.still_since = None;
        self.chosen = None;
        [Line::default()].into_iter().chain(rows).collect()
    }

    /// The answers. They and the question have `height` rows of the screen between them.
    pub fn rows(&mut self, width: usize, height: usize) -> Vec<Line> {
        let is_ready = self.ready_at().is_some_and(|time| time <= Instant::now());
        let offers = self.request.question.answers().into_iter().map(|answer| wording(&answer).0);
        let choices = offers.enumerate().map(|(place, offer)| match self.chosen {
            Some(chosen) if chosen == place => bar().with(&format!("→ {offer}"), CAUTION.bold()),
            _ => bar().with(&format!("  {offer}"), if is_ready { PLAIN } else { DIM }),
        });
        let hint =
            if is_ready { "↑↓ to choose, then Enter · Esc stops the agent" } else { "…" };
        let rows = [bar()].into_iter().chain(choices).chain([bar().with(hint, DIM)]);
        let rows: Vec<_> = rows.map(|row| row.clipped(width)).collect();
        let room = height.saturating_sub(rows.len());
        self.stated.iter_mut().flat_map(|stated| stated.reminder(room)).chain(rows).collect()
    }

    pub fn is_stated(&self) -> bool {
        self.stated.is_some()
    }

    /// Says that the terminal has taken all that was drawn so far.
    pub fn mark_delivered(&mut self) {
        if self.is_stated() {
            self.still_since.get_or_insert_with(Instant::now);
        }
    }

    /// `time` is when the key arrived, which may be long before it is handled.
    pub fn press(&mut self, key: &Key, time: Instant) -> KeyUse {
        let is_ready = self.ready_at().is_some_and(|ready| ready <= time);
        let count = self.request.question.answers().len();
        match key {
            Plain(PageDown | PageUp) => {
                self.stated.iter_mut().for_each(|stated| stated.turn_page(*key == Plain(PageDown)));
            }
            Plain(Down) if is_ready => {
                self.chosen = Some(self.chosen.map_or(0, |at| (at + 1) % count))
            }
            Plain(Up) if is_ready => {
                self.chosen = Some((self.chosen.unwrap_or(0) + count - 1) % count)
            }
            Plain(Enter) if self.chosen.is_some() => return KeyUse::Answered,
            _ => {
                self.chosen = None;
                self.still_since = self.still_since.map(|since| since.max(time));
                if !matches!(key, Plain(Up | Down)) {
                    return KeyUse::NotMine;
                }
            }
        }
        KeyUse::Taken
    }

    /// Sends the chosen answer, and gives a row that records it.
    pub fn answer(self, controller: &Controller) -> Line {
        let Some(place) = self.chosen else { return Self::unanswered() };
        let answer = self.request.question.answers().swap_remove(place);
        let (_, record) = wording(&answer);
        match controller.respond(self.id, Response::Permission(answer)) {
            Ok(()) => bar().with(record, BOLD),
            Err(_) => Self::unanswered(),
        }
    }

    pub fn dismiss(&self, controller: &Controller) {
        // This fails only if the dialog has just been closed.
        _ = controller.respond(self.id, Response::Cancel);
    }

    pub fn unanswered() -> Line {
        bar().with("Not answered.", DIM)
    }

    fn ready_at(&self) -> Option<Instant> {
        self.still_since.map(|since| since + STILL_TIME)
    }
}

impl Stated {
    /// Either key opens the first page.
    fn turn_page(&mut self, is_forward: bool) {
        let last = self.rows.len().saturating_sub(self.page_rows);
        self.page_start = self.has_scrolled.then_some(match self.page_start {
            None => 0,
            Some(start) if is_forward => (start + self.page_rows).min(last),
            Some(start) => start.saturating_sub(self.page_rows),
        });
    }

    /// What goes above the answers, which leave `room` rows of the screen.
    fn reminder(&mut self, room: usize) -> Vec<Line> {
        let total = self.rows.len();
        self.has_scrolled |= total > room;
        self.page_rows = room.saturating_sub(1).max(1);
        let notice = |text: String| bar().with(&text, BAD.bold()).clipped(self.width);
        match self.page_start {
            _ if !self.has_scrolled => Vec::new(),
            None => vec![notice(format!("↑ It starts off screen: PgUp shows all {total} rows"))],
            Some(start) => {
                let end = (start + self.page_rows).min(total);
                let place = format!("Rows {} to {end} of {total} · PgUp, PgDn", start + 1);
                self.rows[start..end].iter().cloned().chain([notice(place)]).collect()
            }
        }
    }
}

fn bar() -> Line {
    Line::new("┃ ", CAUTION)
}
