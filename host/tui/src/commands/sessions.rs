//! `/compact`, `/new`, `/resume`, `/tree` and `/fork`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use mortise::{Message, Session, TreeMessage};

use crate::app::{App, until_stopped};
use crate::menu::Item;
use crate::text::gist;
use crate::transcript::typed;

const LABEL_CHARACTERS: usize = 200;

/// A message that the conversation can go on from.
struct Point {
    label: String,
    is_current: bool,
    /// The entry to go on after.
    after: Option<String>,
    /// A prompt is not kept but put in the editor, to be sent differently.
    prompt: Option<String>,
}

impl App {
    pub(super) async fn compact(&mut self, focus: &str) {
        let done = until_stopped(&mut self.ui, self.conversation.compact(focus)).await;
        self.ui.transcript.change(|transcript| match done {
            Some(Ok(_)) => {}
            Some(Err(error)) => transcript.fail(&error.to_string()),
            None => transcript.warn("Aborted."),
        });
    }

    pub(super) fn start_anew(&mut self) {
        self.conversation.start_anew();
        self.arrive("A new session.");
    }

    pub(super) async fn resume(&mut self, name: &str) -> Result<()> {
        let mut path = PathBuf::from(name);
        if name.is_empty() {
            let mut sessions = self.conversation.sessions().list();
            sessions.retain(|session| Some(&*session.path) != self.conversation.session().path());
            if sessions.is_empty() {
                self.ui.note("This directory has no other session.");
                return Ok(());
            }
            let items = sessions
                .iter()
                .map(|it| Item::new(gist(&it.title, LABEL_CHARACTERS), age(it.modified)));
            let Some(place) = self.ui.pick("Resume:", items.collect(), 0).await else {
                return Ok(());
            };
            path = sessions.swap_remove(place).path;
        }
        self.conversation.resume(&path)?;
        self.arrive(&format!("Resumed the session {}.", self.handle.state().session_id));
        Ok(())
    }

    pub(super) async fn go_back(&mut self) -> Result<()> {
        let points = points(self.conversation.session());
        let Some(point) = self.pick_point("Go on from:", points).await else { return Ok(()) };
        self.conversation.branch(point.after.as_deref())?;
        self.arrive("Moved within the session. /tree still has every branch.");
        point.prompt.inspect(|prompt| self.ui.editor.give_back(prompt));
        Ok(())
    }

    pub(super) async fn fork(&mut self) -> Result<()> {
        let mut points = points(self.conversation.session());
        points.retain(|point| point.is_current);
        let Some(point) = self.pick_point("Fork from:", points).await else { return Ok(()) };
        self.conversation.branch(point.after.as_deref())?;
        self.conversation.fork()?;
        self.arrive(&format!("Forked into the session {}.", self.handle.state().session_id));
        point.prompt.inspect(|prompt| self.ui.editor.give_back(prompt));
        Ok(())
    }

    async fn pick_point(&mut self, title: &'static str, mut points: Vec<Point>) -> Option<Point> {
        if points.is_empty() {
            self.ui.note("This session has no messages yet.");
            return None;
        }
        let here = points.iter().rposition(|point| point.is_current).unwrap_or(0);
        let items = points.iter().enumerate().map(|(place, point)| {
            Item::new(&point.label, if place == here && point.is_current { "here" } else { "" })
        });
        Some(points.swap_remove(self.ui.pick(title, items.collect(), here).await?))
    }

    fn arrive(&mut self, note: &str) {
        self.attachments.clear();
        self.ui.note(note);
        self.replay();
    }
}

/// The prompts and the last message of each exchange, with each branch indented beneath its start.
fn points(session: &Session) -> Vec<Point> {
    let mut children: HashMap<Option<String>, Vec<TreeMessage>> = HashMap::new();
    for message in session.messages() {
        children.entry(message.parent_id.clone()).or_default().push(message);
    }
    let (mut points, mut stack) = (Vec::new(), Vec::new());
    let descend = |stack: &mut Vec<_>, next: Vec<TreeMessage>, depth: usize| {
        let is_split = next.len() > 1;
        stack
            .extend(next.into_iter().rev().map(|it| (it, depth + usize::from(is_split), is_split)));
    };
    descend(&mut stack, children.remove(&None).unwrap_or_default(), 0);
    while let Some((TreeMessage { id, parent_id, is_current, message }, depth, is_split)) =
        stack.pop()
    {
        let next = children.remove(&Some(id.clone())).unwrap_or_default();
        let ends_exchange = next.is_empty() || next.iter().any(|it| is_prompt(&it.message));
        descend(&mut stack, next, depth);
        let indent =
            "│ ".repeat(depth - usize::from(is_split)) + if is_split { "├ " } else { "" };
        let (mark, text, after) = match &message {
            Message::User(_) => ("› ", typed(&message).to_owned(), parent_id),
            _ if ends_exchange => ("  ", message.text(), Some(id)),
            _ => continue,
        };
        let label = format!("{indent}{mark}{}", gist(&text, LABEL_CHARACTERS));
        points.push(Point {
            label,
            is_current,
            after,
            prompt: is_prompt(&message).then_some(text),
        });
    }
    points
}

fn is_prompt(message: &Message) -> bool {
    matches!(message, Message::User(_))
}

fn age(time: SystemTime) -> String {
    match time.elapsed().unwrap_or_default().as_secs() / 60 {
        0 => "just now".into(),
        minutes @ 1..120 => format!("{minutes} min ago"),
        minutes @ 120..2880 => format!("{} hours ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}
