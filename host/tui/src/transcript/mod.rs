//! Turns the event stream into rows: those that are finished, and those still changing.

mod call;
mod nested;
mod output;
mod receipt;
mod reply;
mod shared;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anstyle::Style;
use mortise::wording::{count, typed};
use mortise::{
    CompactionReason, Content, Event, Message, Outcome, RunError, Session, ToolCall, ToolResult,
};

pub use self::call::Extent;
use self::call::Running;
pub use self::nested::NestedCalls;
use self::reply::Stream;
pub use self::shared::Shared;
use crate::line::{Line, marked};
use crate::text::{gist, shortened};
use crate::theme::{ACCENT, BAD, BOLD, CAUTION, DIM};

/// Of a resumed session, only the end is shown again.
const REPLAYED_MESSAGES: usize = 60;
/// A template, a skill or a paste can make a prompt very long.
const PROMPT_LINES: usize = 20;
const PROMPT_LINE_CHARACTERS: usize = 4000;
const SPINNER: [&str; 4] = ["◐ ", "◓ ", "◑ ", "◒ "];
pub const SPIN_TIME: Duration = Duration::from_millis(125);

#[derive(Default)]
pub struct Transcript {
    pub width: usize,
    /// Rows that have not been drawn yet.
    pub finished: Vec<Line>,
    /// What was sent while it could neither run nor steer.
    pub waiting: Vec<String>,
    /// The plugins' status items, by their names.
    pub statuses: BTreeMap<String, String>,
    stream: Option<Stream>,
    /// Some of a reply has been shown that is not in the history yet.
    is_mid_reply: bool,
    /// The last thing shown was a call on one row, which the next may follow closely.
    is_after_call: bool,
    activity: Option<(String, Instant)>,
    running: Vec<Running>,
    last_call: Option<(ToolCall, ToolResult, NestedCalls)>,
    queued: Vec<(&'static str, String)>,
}

impl Transcript {
    pub fn observe(&mut self, event: Event<'_>) {
        match event {
            Event::AgentStart | Event::TurnStart | Event::ReplyStart => {
                self.set_activity("Working")
            }
            Event::AgentEnd(outcome) => self.end_run(outcome),
            Event::MessageUpdate(delta) => {
                self.is_mid_reply = true;
                self.add_delta(delta);
            }
            Event::MessageEnd(Message::User(user)) => self.add_prompt(&user.content),
            Event::MessageEnd(Message::Assistant(reply)) => self.end_reply(reply),
            Event::ToolExecutionStart(call) | Event::ToolExecutionEnd { call, .. }
                if call.parent.is_some() =>
            {
                self.running.iter_mut().for_each(|it| it.nested.observe(&it.call, event));
            }
            Event::ToolExecutionStart(call) => self.running.push(Running::new(call)),
            Event::ToolExecutionUpdate { call_id, text, .. } => {
                let running = self.running.iter_mut().find(|it| it.call.id == call_id);
                running.into_iter().for_each(|running| running.add_output(text));
            }
            Event::ToolExecutionEnd { call, result, duration } => {
                self.end_call(call, result, Some(duration), Extent::Brief);
            }
            Event::QueueUpdate { steering, follow_ups } => {
                let steering = steering.iter().map(|message| ("steering", message));
                let all = steering.chain(follow_ups.iter().map(|message| ("follow-up", message)));
                self.queued =
                    all.map(|(kind, message)| (kind, gist(typed(message), 200))).collect();
            }
            Event::CompactionStart(_) => self.set_activity("Compacting"),
            Event::CompactionEnd { result: Ok(done), .. } => self.note(&format!(
                "Compacted the context from {} to about {} tokens.",
                count(done.tokens_before),
                count(done.estimated_tokens_after)
            )),
            Event::CompactionEnd {
                reason: CompactionReason::Threshold,
                result: Err(RunError::Model(error)),
            } => self.warn(&format!("cannot compact: {error}")),
            Event::AutoRetryStart { attempt, max_attempts, delay, error } => {
                let void =
                    if self.drop_reply() { "The unfinished reply is discarded. " } else { "" };
                let seconds = delay.as_secs_f64();
                self.warn(&format!(
                    "{error}\n{void}Retry {attempt} of {max_attempts} in {seconds:.1} s."
                ));
            }
            Event::Warning(warning) => self.warn(warning),
            Event::Notice { plugin, text } => self.note(&format!("{plugin}: {text}")),
            Event::Status { plugin, text: Some(text) } => {
                self.statuses.insert(plugin.into(), text.into());
            }
            Event::Status { plugin, text: None } => _ = self.statuses.remove(plugin),
            _ => {}
        }
    }

    /// Shows the end of a conversation that has been had.
    pub fn replay(&mut self, session: &Session) {
        let skipped = session.conversation().count().saturating_sub(REPLAYED_MESSAGES);
        if skipped > 0 {
            self.note(&format!("{skipped} earlier messages are not shown."));
        }
        let messages: Vec<_> = session.conversation_in_full(skipped).collect();
        let mut calls = Vec::new();
        for message in &messages {
            match message {
                Message::User(user) => self.add_prompt(&user.content),
                Message::Assistant(reply) => {
                    calls = reply.tool_calls().collect();
                    self.end_reply(reply);
                }
                Message::ToolResult(done) => {
                    if let Some(call) = calls.iter().find(|call| call.id == done.tool_call_id) {
                        self.end_call(call, &done.result, None, Extent::Brief);
                    }
                }
            }
        }
    }

    /// Adds rows that stand apart from what came before.
    pub fn add(&mut self, rows: impl IntoIterator<Item = Line>) {
        self.finished.push(Line::default());
        self.finished.extend(rows);
        self.is_after_call = false;
    }

    /// `record` goes right beneath the question, ahead of all that was held back for it.
    pub fn close_question(&mut self, record: Line) {
        self.finished.insert(0, record);
        self.is_after_call = false;
    }

    pub fn note(&mut self, text: &str) {
        self.remark("· ", text, DIM);
    }

    pub fn warn(&mut self, text: &str) {
        self.remark("! ", text, CAUTION);
    }

    pub fn fail(&mut self, text: &str) {
        self.remark("✗ ", text, BAD);
    }

    pub fn end_call(
        &mut self,
        call: &ToolCall,
        result: &ToolResult,
        time: Option<Duration>,
        extent: Extent,
    ) {
        let nested = match self.running.iter().position(|running| running.call.id == call.id) {
            Some(at) => self.running.remove(at).nested,
            None => NestedCalls::counted_in(&result.receipt),
        };
        let rows = call::finished(call, result, &nested, time, extent, self.width);
        let follows_call = std::mem::replace(&mut self.is_after_call, rows.len() == 1);
        self.finished.extend((!follows_call).then(Line::default).into_iter().chain(rows));
        self.last_call = Some((call.clone(), result.clone(), nested));
    }

    /// Shows the latest call again, with nothing left out.
    pub fn expand(&mut self) {
        if let Some((call, result, nested)) = &self.last_call {
            self.add(call::finished(call, result, nested, None, Extent::Whole, self.width));
        }
    }

    /// The time shown runs on from one activity to the next.
    pub fn set_activity(&mut self, name: &str) {
        let since = self.activity.take().map_or_else(Instant::now, |(_, since)| since);
        self.activity = Some((name.into(), since));
    }

    pub fn rest(&mut self) {
        self.activity = None;
        self.running.clear();
    }

    pub fn is_active(&self) -> bool {
        self.activity.is_some()
    }

    /// What is under way, and what waits for it.
    pub fn live(&self) -> Vec<Line> {
        let mut rows = self.stream.clone().map_or_else(Vec::new, |it| it.finish(self.width));
        let Some((activity, since)) = &self.activity else { return rows };
        let turns = since.elapsed().as_millis() / SPIN_TIME.as_millis();
        let spinner = Line::new(SPINNER[turns as usize % SPINNER.len()], ACCENT);
        rows.push(Line::default());
        rows.extend(self.running.iter().flat_map(|running| running.rows(&spinner, self.width)));
        if self.running.is_empty() {
            let status = format!("{activity}… {} s · Esc stops", since.elapsed().as_secs());
            rows.push(spinner.with(&status, DIM).clipped(self.width));
        }
        rows.extend(self.queued.iter().map(|(kind, text)| waiting(kind, text, self.width)));
        rows
    }

    fn remark(&mut self, mark: &str, text: &str, style: Style) {
        self.add(marked(&Line::new(mark, style), text, style, self.width));
    }

    fn add_prompt(&mut self, content: &[Content]) {
        let mut rows = Vec::new();
        for (number, block) in content.iter().enumerate() {
            let Content::Text { text } = block else { continue };
            let shown = if number == 0 { PROMPT_LINES } else { 1 };
            let lines = text.lines().take(shown);
            let start: String =
                lines.map(|it| shortened(it, PROMPT_LINE_CHARACTERS) + "\n").collect();
            if number > 0 {
                rows.push(
                    Line::new("+ ", DIM).with(start.trim(), DIM).indented().clipped(self.width),
                );
                continue;
            }
            rows = marked(&Line::new("› ", ACCENT.bold()), &start, BOLD, self.width);
            let more = text.lines().count().saturating_sub(shown);
            rows.extend((more > 0).then(|| Line::new(&format!("  … {more} more lines"), DIM)));
        }
        self.add(rows);
    }

    fn end_run(&mut self, outcome: Result<&Outcome, &RunError>) {
        self.rest();
        let void = if self.drop_reply() { " The unfinished reply is discarded." } else { "" };
        match outcome {
            Ok(Outcome::Answered(_) | Outcome::Terminated(_)) => {}
            Ok(Outcome::Aborted) => self.warn(&format!("Aborted.{void}")),
            Ok(Outcome::CutShort(_)) => self.warn("The model reached its output limit."),
            Ok(Outcome::OutOfTurns(turns)) => {
                self.warn(&format!(
                    "Stopped at the limit of {turns} turn(s). Send a prompt to go on."
                ));
            }
            Err(error) => self.fail(&format!("{error}\n{}", void.trim())),
        }
    }
}

pub fn waiting(kind: &str, text: &str, width: usize) -> Line {
    Line::new(&format!("↳ {kind}: {}", gist(text, width)), DIM).clipped(width)
}
