//! The part of the system prompt that changes by itself while a session lasts.
//!
//! A provider's cache and a model's signed thinking hold only while a request starts with all of
//! the one before. So the system prompt keeps its first briefing, and changes enter as messages.

use serde::{Deserialize, Serialize};

use crate::context::Context;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Briefing {
    pub date: String,
    pub instructions: Vec<Section>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Section {
    /// What it is, in words that can end a sentence.
    pub name: String,
    pub text: String,
}

impl Briefing {
    pub fn today(&self) -> String {
        format!("Today: {}", self.date)
    }

    /// What to tell a model that knows `old`, if anything.
    pub(crate) fn news(&self, old: &Self) -> Option<String> {
        let date = (self.date != old.date).then(|| self.today());
        let changed = self.instructions.iter().filter(|&it| !old.instructions.contains(it));
        let is_gone = |old: &&Section| self.instructions.iter().all(|it| it.name != old.name);
        let gone = old.instructions.iter().filter(is_gone);
        let news: Vec<_> = (date.into_iter())
            .chain(changed.map(|section| section.text.clone()))
            .chain(gone.map(|section| format!("Disregard {}.", section.name)))
            .collect();
        (!news.is_empty()).then(|| {
            format!(
                "<update>\nThis replaces what you were told of the same things before.\n\n{}\n</update>",
                news.join("\n\n")
            )
        })
    }
}

/// The briefings of one branch.
pub(crate) struct Briefings {
    /// The one in the system prompt.
    pub(crate) first: Briefing,
    pub(crate) latest: Briefing,
}

impl Briefings {
    /// Tells the model what has changed. `node` is the new briefing's entry.
    pub(crate) fn update(&mut self, briefing: Briefing, context: &mut Context, node: usize) {
        if let Some(news) = briefing.news(&self.latest) {
            context.push_note(news, node);
        }
        self.latest = briefing;
    }
}
