//! `/model` and `/thinking`.

use anyhow::{Error, Result};
use mortise_core::ThinkingLevel;

use super::Context;
use crate::driver::{Choice, Item, Reply, Response};
use crate::wording::count;
use crate::{Conversation, KnownModel};

/// The level that leaves it to the provider.
const DEFAULT: &str = "default";

pub(super) async fn set_model(context: Context<'_>, mut name: String) -> Result<Reply<'_>> {
    let Context { conversation, shared, .. } = context;
    if name.is_empty() {
        let current = conversation.handle().state().model;
        let mut models = conversation.models().list();
        models.sort_by_key(|model| model.missing_key.is_some());
        let choice = Choice {
            title: "Model:".into(),
            items: models.iter().map(item).collect(),
            selected: models.iter().position(|model| model.info == current).unwrap_or(0),
            takes_text: true,
        };
        name = match shared.choose(choice).await {
            Response::Item(place) => models[place].info.to_string(),
            Response::Text(name) => name,
            _ => return Ok(Reply::Done),
        };
    }
    conversation.set_model(&name)?;
    remember(conversation)?;
    shared.note(format!("The model is now {}.", conversation.handle().state().model));
    Ok(Reply::Done)
}

pub(super) async fn set_thinking(context: Context<'_>, name: String) -> Result<Reply<'_>> {
    let Context { conversation, shared, .. } = context;
    let level = match name.as_str() {
        "" => {
            let choice = Choice {
                title: "Thinking:".into(),
                items: level_items(),
                selected: current_place(conversation),
                takes_text: false,
            };
            let Response::Item(place) = shared.choose(choice).await else { return Ok(Reply::Done) };
            levels().nth(place).flatten()
        }
        DEFAULT => None,
        name => Some(name.parse().map_err(Error::msg)?),
    };
    conversation.set_thinking(level);
    remember(conversation)?;
    shared.note(format!("Thinking is now {}.", label(level)));
    Ok(Reply::Done)
}

pub(super) fn cycle_thinking(conversation: &mut Conversation) {
    conversation.set_thinking(levels().nth(current_place(conversation) + 1).flatten());
}

/// The name of the usable model after the current one, if there is another.
pub(super) fn next_model(conversation: &Conversation) -> Option<String> {
    let current = conversation.handle().state().model.to_string();
    let names: Vec<_> = conversation.models().usable().iter().map(ToString::to_string).collect();
    let after = names.iter().position(|name| *name == current).map_or(0, |place| place + 1);
    names.get(after).or(names.first()).filter(|name| **name != current).cloned()
}

pub(super) fn level_items() -> Vec<Item> {
    levels().map(|level| Item::new(label(level), "")).collect()
}

/// No prompt may follow to record the change. A session that has not begun is not worth a file.
fn remember(conversation: &mut Conversation) -> Result<()> {
    if conversation.session().leaf_id().is_some() {
        conversation.record_choices()?;
    }
    Ok(())
}

fn current_place(conversation: &Conversation) -> usize {
    let current = conversation.handle().state().thinking_level;
    levels().position(|level| level == current).unwrap_or(0)
}

fn levels() -> impl Iterator<Item = Option<ThinkingLevel>> {
    [None].into_iter().chain(ThinkingLevel::ALL.map(Some))
}

fn label(level: Option<ThinkingLevel>) -> &'static str {
    level.map_or(DEFAULT, ThinkingLevel::name)
}

fn item(KnownModel { info, price, missing_key, .. }: &KnownModel) -> Item {
    let facts = [
        missing_key.as_ref().map(|key| format!("needs {key}")),
        info.context_window.map(count),
        price.map(|price| format!("${} in, ${} out", price.input, price.output)),
    ];
    Item::new(info.to_string(), facts.into_iter().flatten().collect::<Vec<_>>().join(" · "))
}
