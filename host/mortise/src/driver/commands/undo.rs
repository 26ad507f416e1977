//! `/diff`, `/undo` and `/redo`.

use anyhow::{Context as _, Result, bail};

use super::Context;
use crate::driver::controller::Shared;
use crate::driver::{Choice, Item, Kind, Output, Reply, Response, Table, Update};
use crate::undo::{Direction, Proposal};
use crate::wording::typed;
use crate::{Conversation, UsageError};

/// Of each of a proposal's two lists.
const MAX_ROWS: usize = 40;

pub(super) async fn diff(context: Context<'_>, span: String) -> Result<Reply<'_>> {
    let is_whole = has_word("diff", &span, "session")?;
    match context.conversation.diff(is_whole).await? {
        diff if !diff.is_empty() => context.shared.emit(Update::Output(Output::Diff(diff))),
        _ if is_whole => context.shared.note("This session has changed no file."),
        _ => context.shared.note("The last prompt changed no file. /diff session shows more."),
    }
    Ok(Reply::Done)
}

pub(super) async fn restore(
    mut context: Context<'_>,
    direction: Direction,
    how: String,
) -> Result<Reply<'_>> {
    let name = direction.name();
    let force = has_word(name, &how, "force")?;
    let (proposal, prompt) = propose(context.conversation, direction, force).await?;
    let shared = context.shared;
    let asks = shared.front_end.kind != Kind::Program && shared.front_end.can_answer;
    if asks && !proposal.is_empty() {
        show(shared, &format!("This {name} would"), &proposal);
        let items = vec![Item::new(format!("Yes, {name}"), ""), Item::new("No", "")];
        let choice = Choice { title: "Go ahead?".into(), items, selected: 0, takes_text: false };
        if shared.choose(choice).await != Response::Item(0) {
            return Ok(Reply::Done);
        }
    }
    let done = context.conversation.carry_out(proposal).await?;
    context.announce_switch();
    show(shared, "Files", &done);
    shared.note(match direction {
        Direction::Undo => "Undone. /redo brings it back.",
        Direction::Redo => "Redone.",
    });
    if done.left().iter().any(|left| left.reason.yields_to_force()) {
        shared.note(format!("/{name} force also overwrites what was left, and keeps a copy."));
    }
    if let Some(prompt) = prompt.filter(|_| shared.front_end.kind == Kind::Keyboard) {
        shared.emit(Update::Draft(&prompt));
    }
    Ok(Reply::Done)
}

pub(super) async fn restore_unasked(
    mut context: Context<'_>,
    direction: Direction,
    force: bool,
    is_dry_run: bool,
) -> Result<Reply<'_>> {
    let (mut proposal, prompt) = propose(context.conversation, direction, force).await?;
    if !is_dry_run {
        proposal = context.conversation.carry_out(proposal).await?;
        context.announce_switch();
    }
    Ok(Reply::Restored(proposal.into(), prompt))
}

/// Moves to just after the entry `id`, and offers to take the files along. False if the user backs out.
pub(super) async fn move_with_files(context: &mut Context<'_>, id: Option<&str>) -> Result<bool> {
    let Context { conversation, shared, .. } = context;
    let proposal = match conversation.has_undo() {
        true => Some(conversation.propose_move(id).await?).filter(|it| !it.is_empty()),
        false => None,
    };
    let Some(proposal) = proposal else { return conversation.branch(id).map(|()| true) };
    show(shared, "To put the files as they were there would", &proposal);
    let items = vec![
        Item::new("The conversation and the files", ""),
        Item::new("Only the conversation", ""),
    ];
    let choice = Choice { title: "Move:".into(), items, selected: 0, takes_text: false };
    match shared.choose(choice).await {
        Response::Item(0) => show(shared, "Files", &conversation.carry_out(proposal).await?),
        Response::Item(_) => conversation.branch(id)?,
        _ => return Ok(false),
    }
    Ok(true)
}

/// With the text of the prompt that it takes back, if it does.
async fn propose(
    conversation: &Conversation,
    direction: Direction,
    force: bool,
) -> Result<(Proposal, Option<String>)> {
    let proposal = conversation.propose(direction, force).await?;
    let proposal =
        proposal.with_context(|| format!("this session has nothing to {}", direction.name()))?;
    let takes_prompt = direction == Direction::Undo && proposal.moves(conversation.session());
    let prompt = takes_prompt.then(|| conversation.prompts().last()).flatten();
    Ok((proposal, prompt.map(|it| typed(&it.message).to_owned())))
}

fn show(shared: &Shared, title: &str, proposal: &Proposal) {
    let actions = proposal.actions().into_iter().map(|it| Item::new(it.verb.to_string(), it.path));
    let left = proposal
        .left()
        .into_iter()
        .map(|it| Item::new("leave", format!("{}: {}", it.path, it.reason)));
    let items: Vec<_> = first_rows(actions).chain(first_rows(left)).collect();
    if !items.is_empty() {
        shared.emit(Update::Output(Output::Table(Table { title: title.into(), items })));
    }
}

fn first_rows(rows: impl ExactSizeIterator<Item = Item>) -> impl Iterator<Item = Item> {
    let rest = rows.len().saturating_sub(MAX_ROWS);
    rows.take(MAX_ROWS).chain((rest > 0).then(|| Item::new("…", format!("and {rest} more"))))
}

/// Whether a command's argument is its one word, as it is or as a flag.
fn has_word(command: &str, argument: &str, word: &str) -> Result<bool> {
    match argument.trim_start_matches('-') {
        "" => Ok(false),
        given if given.eq_ignore_ascii_case(word) => Ok(true),
        _ => bail!(UsageError(format!("/{command} takes `{word}`, or nothing"))),
    }
}
