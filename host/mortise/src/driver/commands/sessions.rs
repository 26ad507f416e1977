//! `/name`, `/new`, `/resume`, `/tree` and `/fork`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context as _, Result};

use super::Context;
use crate::conversation::Arrival;
use crate::driver::controller::Shared;
use crate::driver::{Choice, Item, Reply, Response, Update};
use crate::wording::{first_words, typed};
use crate::{Conversation, Session, TreeMessage};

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

pub(super) async fn name(context: Context<'_>, name: String) -> Result<Reply<'_>> {
    if !name.is_empty() {
        context.conversation.set_name(&name)?;
    }
    context.shared.note(match context.conversation.session().name() {
        Some(name) => format!("This session is named {name}."),
        None => "This session has no name.".into(),
    });
    Ok(Reply::Done)
}

pub(super) async fn new(context: Context<'_>) -> Result<Reply<'_>> {
    context.conversation.check_switch(Arrival::New).await?;
    context.conversation.start_anew();
    arrive(context, "A new session.".into(), None)
}

pub(super) async fn resume(context: Context<'_>, name: String) -> Result<Reply<'_>> {
    let mut path = PathBuf::from(&name);
    if name.is_empty() {
        let mut sessions = context.conversation.sessions().list();
        sessions.retain(|session| Some(&*session.path) != context.conversation.session().path());
        if sessions.is_empty() {
            context.shared.note("This directory has no other session.");
            return Ok(Reply::Done);
        }
        let items = sessions
            .iter()
            .map(|it| Item::new(first_words(&it.title, LABEL_CHARACTERS), age(it.modified)))
            .collect();
        let choice = Choice { title: "Resume:".into(), items, selected: 0, takes_text: false };
        let Response::Item(place) = context.shared.choose(choice).await else {
            return Ok(Reply::Done);
        };
        path = sessions.swap_remove(place).path;
    }
    context.conversation.check_switch(Arrival::Resume).await?;
    context.conversation.resume(&path)?;
    let note = format!("Resumed the session {}.", context.conversation.session().header().id);
    arrive(context, note, None)
}

pub(super) async fn tree(mut context: Context<'_>) -> Result<Reply<'_>> {
    let points = points(context.conversation.session());
    let Some(point) = choose_point(context.shared, "Go on from:", points).await else {
        return Ok(Reply::Done);
    };
    context.conversation.check_switch(Arrival::Move).await?;
    if !super::undo::move_with_files(&mut context, point.after.as_deref()).await? {
        return Ok(Reply::Done);
    }
    arrive(context, "Moved within the session. /tree still has every branch.".into(), point.prompt)
}

pub(super) async fn fork(context: Context<'_>) -> Result<Reply<'_>> {
    let mut points = points(context.conversation.session());
    points.retain(|point| point.is_current);
    let Some(point) = choose_point(context.shared, "Fork from:", points).await else {
        return Ok(Reply::Done);
    };
    context.conversation.check_switch(Arrival::Fork).await?;
    context.conversation.fork_after(point.after.as_deref())?;
    let note = format!("Forked into the session {}.", context.conversation.session().header().id);
    arrive(context, note, point.prompt)
}

/// Goes on in a new session that ends just before the prompt `id`, and returns that prompt's text.
pub(super) fn fork_before(conversation: &mut Conversation, id: &str) -> Result<String> {
    let prompt = conversation.prompts().find(|prompt| prompt.id == id);
    let prompt = prompt.context("no prompt on this branch has this id; list them first")?;
    conversation.fork_after(prompt.parent_id.as_deref())?;
    Ok(prompt.message.text())
}

async fn choose_point(shared: &Shared, title: &str, mut points: Vec<Point>) -> Option<Point> {
    if points.is_empty() {
        shared.note("This session has no messages yet.");
        return None;
    }
    let here = points.iter().rposition(|point| point.is_current).unwrap_or(0);
    let items = points.iter().enumerate().map(|(place, point)| {
        Item::new(&point.label, if place == here && point.is_current { "here" } else { "" })
    });
    let choice =
        Choice { title: title.into(), items: items.collect(), selected: here, takes_text: false };
    let Response::Item(place) = shared.choose(choice).await else { return None };
    Some(points.swap_remove(place))
}

fn arrive(mut context: Context<'_>, note: String, draft: Option<String>) -> Result<Reply<'_>> {
    context.shared.note(note);
    context.announce_switch();
    if let Some(draft) = draft {
        context.shared.emit(Update::Draft(&draft));
    }
    Ok(Reply::Done)
}

/// The prompts and the last message of each exchange, with each branch indented beneath its start.
fn points(session: &Session) -> Vec<Point> {
    let mut children: HashMap<Option<String>, Vec<TreeMessage>> = HashMap::new();
    for message in session.messages() {
        children.entry(message.parent_id.clone()).or_default().push(message);
    }
    let mut points = Vec::new();
    let mut stack = Vec::new();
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
        let ends_exchange = next.is_empty() || next.iter().any(|it| it.message.is_prompt());
        descend(&mut stack, next, depth);
        let indent =
            "│ ".repeat(depth - usize::from(is_split)) + if is_split { "├ " } else { "" };
        let (mark, text, after) = match &message {
            _ if message.is_prompt() => ("› ", typed(&message).to_owned(), parent_id),
            _ if ends_exchange => ("  ", message.text(), Some(id)),
            _ => continue,
        };
        let label = format!("{indent}{mark}{}", first_words(&text, LABEL_CHARACTERS));
        points.push(Point {
            label,
            is_current,
            after,
            prompt: message.is_prompt().then_some(text),
        });
    }
    points
}

fn age(time: SystemTime) -> String {
    match time.elapsed().unwrap_or_default().as_secs() / 60 {
        0 => "just now".into(),
        minutes @ 1..120 => format!("{minutes} min ago"),
        minutes @ 120..2880 => format!("{} hours ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}
