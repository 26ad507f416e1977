//! The permission prompt. Nothing that was typed ahead may answer it, so no letter does and
//! nothing is chosen at first: an arrow chooses, once the keyboard has been still for a moment.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use mortise::{Answer, Approver, Question};
use terminput::KeyCode::{Down, Enter, PageDown, PageUp, Up};
use tokio::sync::{mpsc, oneshot};

use crate::keyboard::Key::{self, Plain};
use crate::line::{Break, Line};
use crate::statement::{self, Part};
use crate::theme::{BAD, BOLD, CAUTION, DIM, PLAIN};
use crate::transcript::Shared;

/// Longer than the gap between two keys of somebody typing, and shorter than reading a question.
const STILL_TIME: Duration = Duration::from_millis(500);

/// With what each is offered as, and recorded as.
const ANSWERS: [(Answer, &str, &str); 4] = [
    (Answer::Once, "Allow once", "Allowed once."),
    (Answer::Run, "Allow until Mortise exits", "Allowed until Mortise exits."),
    (Answer::Always, "Allow always", "Allowed always."),
    (Answer::No, "Deny", "Denied."),
];

pub struct Asker {
    pub questions: mpsc::UnboundedSender<Asking>,
    pub transcript: Shared,
}

#[async_trait]
impl Approver for Asker {
    async fn ask(&self, question: &Question) -> Answer {
        let (reply, answer) = oneshot::channel();
        let question = question.clone();
        let asking = Asking { question, reply, stated: None, still_since: None, chosen: None };
        _ = self.questions.send(asking);
        answer.await.unwrap_or(Answer::No)
    }

    fn warn(&self, message: &str) {
        self.transcript.change(|transcript| transcript.warn(message));
    }
}

pub struct Asking {
    question: Question,
    reply: oneshot::Sender<Answer>,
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

pub enum Response {
    /// The key is the editor's.
    NotMine,
    Taken,
    Answered,
}

impl Asking {
    /// All of the question, for the scrollback, unless it is there already at this width. Some
    /// terminals cut old rows when they get narrower, so it is stated again, to be read again.
    pub fn state(&mut self, width: usize) -> Vec<Line> {
        if self.stated.as_ref().is_some_and(|stated| stated.width == width) {
            return Vec::new();
        }
        let lines = statement::of(&self.question).into_iter().map(|(part, text)| match part {
            Part::Heading => bar().with(&text, BOLD),
            Part::Argument => bar().with("  ", PLAIN).with(&text, PLAIN),
            Part::Line => bar().with("  │ ", DIM).with(&text, PLAIN),
            Part::Capability => bar().with("  ", PLAIN).with(&text, CAUTION.bold()),
            Part::Warning => bar().with("    ", PLAIN).with(&text, BAD),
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
        let choices = self.answers().enumerate().map(|(place, (_, offer, _))| match self.chosen {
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
    pub fn press(&mut self, key: &Key, time: Instant) -> Response {
        let is_ready = self.ready_at().is_some_and(|ready| ready <= time);
        let count = self.answers().count();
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
            Plain(Enter) if self.chosen.is_some() => return Response::Answered,
            _ => {
                self.chosen = None;
                self.still_since = self.still_since.map(|since| since.max(time));
                if !matches!(key, Plain(Up | Down)) {
                    return Response::NotMine;
                }
            }
        }
        Response::Taken
    }

    /// Returns when the call that asked has been stopped.
    pub async fn withdrawn(&mut self) {
        self.reply.closed().await;
    }

    /// Sends the chosen answer, and gives a row that records it.
    pub fn answer(self) -> Line {
        let chosen = self.chosen.and_then(|place| self.answers().nth(place));
        match chosen {
            Some((answer, _, record)) if self.reply.send(answer).is_ok() => {
                bar().with(record, BOLD)
            }
            _ => Self::unanswered(),
        }
    }

    pub fn unanswered() -> Line {
        bar().with("Not answered.", DIM)
    }

    fn ready_at(&self) -> Option<Instant> {
        self.still_since.map(|since| since + STILL_TIME)
    }

    fn answers(&self) -> impl Iterator<Item = (Answer, &'static str, &'static str)> + use<> {
        let once_only = self.question.once_only;
        let is_offered = move |answer| !once_only || matches!(answer, Answer::Once | Answer::No);
        ANSWERS.into_iter().filter(move |&(answer, ..)| is_offered(answer))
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
