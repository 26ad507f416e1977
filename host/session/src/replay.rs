//! Works out, from the entries of one branch, what the model is to see and what the user chose.

use std::collections::BTreeSet;
use std::io;

use mortise_core::StateChange;
use serde::de::DeserializeOwned;

use crate::briefing::Briefings;
use crate::context::Context;
use crate::format::{Briefed, Kind, Mended, ModelChange, Summary, ThinkingChange};
use crate::log::Log;
use crate::tree::{Node, Tree};
use crate::{Briefing, Choices, compaction};

pub(crate) struct Branch<'a> {
    log: &'a Log,
    tree: &'a Tree,
    /// From the root.
    nodes: Vec<usize>,
}

impl<'a> Branch<'a> {
    pub(crate) fn to(leaf: Option<usize>, tree: &'a Tree, log: &'a Log) -> Self {
        Self { log, tree, nodes: tree.branch(leaf) }
    }

    pub(crate) fn choices(&self) -> Choices {
        let thinking = self.latest_first::<ThinkingChange>(Kind::ThinkingChange).next();
        Choices {
            model: self.model_at(usize::MAX),
            thinking: thinking.and_then(|(_, change)| change.thinking_level),
        }
    }

    /// Oldest first.
    pub(crate) fn state_changes(&self) -> Vec<StateChange> {
        let is_change = |&at: &usize| self.tree.nodes[at].kind == Kind::PluginState;
        self.read(self.nodes.iter().copied().filter(is_change)).map(|(_, it)| it).collect()
    }

    /// The latest model that has answered, on any branch, or that has not been asked yet.
    pub(crate) fn standing_model(&self) -> Option<(String, String)> {
        let nodes = &self.tree.nodes;
        let mut in_force: Vec<Option<usize>> = Vec::with_capacity(nodes.len());
        let mut answered = BTreeSet::new();
        for (at, Node { kind, parent, .. }) in nodes.iter().enumerate() {
            let inherited = parent.and_then(|parent| in_force[parent]);
            in_force.push(if *kind == Kind::ModelChange { Some(at) } else { inherited });
            answered.extend(inherited.filter(|_| *kind == Kind::Assistant));
        }
        let name = |(_, change): (usize, ModelChange)| (change.provider, change.model_id);
        let proven: Vec<_> = self.read(answered.into_iter()).map(name).collect();
        let latest_prompt = self.nodes.iter().copied().rfind(|&at| nodes[at].kind == Kind::User);
        let changes = self.latest_first(Kind::ModelChange);
        let mut models = changes.map(|change| (Some(change.0) > latest_prompt, name(change)));
        models.find(|(is_untried, model)| *is_untried || proven.contains(model)).map(|it| it.1)
    }

    /// Reads only what the latest compaction kept.
    pub(crate) fn context(
        &self,
        warnings: &mut Vec<String>,
    ) -> io::Result<(Context, Option<Briefings>)> {
        let compaction = self.latest_first::<Summary>(Kind::Compaction).next();
        let compacted_at = compaction.as_ref().map_or(0, |&(at, _)| at);
        let result_bytes = compaction.as_ref().and_then(|(_, summary)| summary.result_bytes);
        let keeps_new_images = compaction.as_ref().is_some_and(|(_, it)| it.keeps_new_images);
        let is_reply = |at: usize| self.tree.nodes[at].kind == Kind::Assistant;
        let last_seen = self.nodes.iter().copied().rfind(|&at| at < compacted_at && is_reply(at));
        // If damage has taken the first kept entry off the branch, all is kept rather than a guess.
        let first = compaction.as_ref().and_then(|(at, summary)| {
            let mut before = self.nodes.iter().copied().filter(|kept| kept <= at);
            before.rfind(|&kept| self.tree.nodes[kept].id == summary.first_kept_entry_id)
        });
        let first = first.unwrap_or(0);

        let mut changes = self.briefings();
        let mut briefings =
            changes.pop().map(|(_, first)| Briefings { latest: first.clone(), first });
        let mut news = None;
        if let Some(known) = &mut briefings {
            while let Some((_, briefing)) = changes.pop_if(|(at, _)| *at < first) {
                known.latest = briefing;
            }
            news = known.latest.news(&known.first);
        }
        let mut context = compaction.map_or_else(Context::default, |(at, summary)| {
            Context::after(self.tree.nodes[at].id.clone(), summary.summary, news)
        });

        let mut reader = self.log.reader();
        for &at in self.nodes.iter().filter(|&&at| at >= first) {
            let Node { id, kind, span, .. } = &self.tree.nodes[at];
            let mut leave_out =
                |error| warnings.push(format!("the entry {id} is left out: {error}"));
            match kind {
                _ if kind.is_message() => match kind.message_for_model(reader.line(span)?) {
                    Ok(message) if at >= compacted_at => context.push_measured(message, at),
                    // Its usage counts what has since been summarised.
                    Ok(mut message) => {
                        if let Some(bytes) = result_bytes {
                            let keeps_images = keeps_new_images && Some(at) > last_seen;
                            compaction::shorten(&mut message, bytes, keeps_images);
                        }
                        context.push(message, at);
                    }
                    Err(error) => leave_out(error),
                },
                Kind::Mend => match serde_json::from_str(reader.line(span)?) {
                    Ok(Mended { mut left_out }) => {
                        if left_out.iter().any(|mend| mend.is_of_images()) {
                            context.depends_on_model = true;
                            let is_same = self.model_at(at) == self.model_at(usize::MAX);
                            left_out.retain(|mend| is_same || !mend.is_of_images());
                        }
                        context.mend(&left_out);
                    }
                    Err(error) => leave_out(error),
                },
                Kind::Refusal => context.is_refused = at >= compacted_at,
                Kind::Briefing => {
                    if let Some(known) = &mut briefings
                        && let Some((_, briefing)) = changes.pop_if(|(next, _)| *next == at)
                    {
                        known.update(briefing, &mut context, at);
                    }
                }
                _ => {}
            }
        }
        Ok((context, briefings))
    }

    /// The provider and id of the model that was in use at the entry `node`.
    fn model_at(&self, node: usize) -> Option<(String, String)> {
        let mut changes = self.latest_first::<ModelChange>(Kind::ModelChange);
        changes.find(|&(at, _)| at < node).map(|(_, change)| (change.provider, change.model_id))
    }

    /// From the latest back to the one in the system prompt.
    fn briefings(&self) -> Vec<(usize, Briefing)> {
        let mut briefings = Vec::new();
        for (at, Briefed { is_first, briefing }) in self.latest_first(Kind::Briefing) {
            briefings.push((at, briefing));
            if is_first {
                break;
            }
        }
        briefings
    }

    fn latest_first<T: DeserializeOwned>(&self, kind: Kind) -> impl Iterator<Item = (usize, T)> {
        self.read(
            self.nodes.iter().copied().rev().filter(move |&at| self.tree.nodes[at].kind == kind),
        )
    }

    fn read<T: DeserializeOwned>(
        &self,
        nodes: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = (usize, T)> {
        let mut reader = self.log.reader();
        nodes.filter_map(move |at| {
            Some((at, serde_json::from_str(reader.line(&self.tree.nodes[at].span).ok()?).ok()?))
        })
    }
}
