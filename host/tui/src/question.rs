//! The permission prompt. Nothing that was typed ahead may answer it, so no letter does and
//! nothing is chosen at first: an arrow chooses, once the keyboard has been still for a moment.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use mortise::{Answer, Approver, Question, Wanted};
use terminput::KeyCode::{Down, Enter, Up};
use tokio::sync::{mpsc, oneshot};

use crate::keyboard::Key::{self, Plain};
use crate::line::{Break, Line};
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
        _ = self.questions.send(Asking { question, reply, still_since: None, chosen: None });
        answer.await.unwrap_or(Answer::No)
    }

    fn warn(&self, message: &str) {
        self.transcript.change(|transcript| transcript.warn(message));
    }
}

pub struct Asking {
    pub question: Question,
    reply: oneshot::Sender<Answer>,
    /// When the question was drawn, or a key last pressed that was not meant for it.
    still_since: Option<Instant>,
    chosen: Option<usize>,
}

pub enum Response {
    /// The key is the editor's.
    NotMine,
    Taken,
    Answered,
}

impl Asking {
    /// All of the question. It goes into the scrollback, where no length is too much.
    pub fn statement(&self, width: usize) -> Vec<Line> {
        let Question { plugin, tool, wanted, .. } = &self.question;
        let mut lines = vec![
            (bar().with("The tool ", PLAIN).with(tool, BOLD))
                .with(", of the plugin ", PLAIN)
                .with(plugin, BOLD)
                .with(", asks for:", PLAIN),
        ];
        for Wanted { capability, warning } in wanted {
            lines.push(bar().with("  ", PLAIN).with(capability, CAUTION.bold()));
            lines.extend(warning.iter().map(|it| bar().with(&format!("    careful: {it}"), BAD)));
        }
        // Deeper than any line starts, so that a long path cannot pass for two.
        let hang = bar().then(&Line::blank(6));
        lines.into_iter().flat_map(|line| line.wrapped(width, &hang, Break::AtWords)).collect()
    }

    pub fn rows(&self, width: usize) -> Vec<Line> {
        let is_ready = self.ready_at().is_some_and(|time| time <= Instant::now());
        let choices = self.answers().enumerate().map(|(place, (_, offer, _))| match self.chosen {
            Some(chosen) if chosen == place => bar().with(&format!("→ {offer}"), CAUTION.bold()),
            _ => bar().with(&format!("  {offer}"), if is_ready { PLAIN } else { DIM }),
        });
        let hint =
            if is_ready { "↑↓ to choose, then Enter · Esc stops the agent" } else { "…" };
        let rows = [bar()].into_iter().chain(choices).chain([bar().with(hint, DIM)]);
        rows.map(|row| row.clipped(width)).collect()
    }

    pub fn is_drawn(&self) -> bool {
        self.still_since.is_some()
    }

    pub fn mark_drawn(&mut self) {
        self.still_since.get_or_insert_with(Instant::now);
    }

    /// `time` is when the key arrived, which may be long before it is handled.
    pub fn press(&mut self, key: &Key, time: Instant) -> Response {
        let is_ready = self.ready_at().is_some_and(|ready| ready <= time);
        let count = self.answers().count();
        match key {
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

fn bar() -> Line {
    Line::new("┃ ", CAUTION)
}
