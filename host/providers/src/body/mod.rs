//! Writes request bodies. Each takes over the bytes of the one before, so that a turn writes only
//! what is new, however long the history is.

#[cfg(test)]
mod tests;

use bytes::Bytes;
use mortise_core::{Request, ThinkingLevel, ToolChoice};
use serde::Serialize;

use crate::RemoteModel;
use crate::history::{CallIds, Place, Step};
use crate::optional::Omitted;
use crate::outgoing::Outgoing;
use crate::wire::protocol;

/// Closes the history's list, and the body.
const END: &[u8] = b"]}";

/// The end of a history can be written differently once more follows it: `messages` puts cache
/// marks on this many of the user's last turns.
pub(crate) const OPEN_TURNS: usize = 2;

/// Serves one model, for one [series](mortise_core::Model::series) of requests.
#[derive(Default)]
pub struct BodyWriter {
    last: Bytes,
    basis: Option<Basis>,
    /// How much of `last` the next body starts with, and where the history goes on from there.
    settled: (usize, Place),
    ids: CallIds,
}

/// All that decides the start of a body, and can change within a series.
#[derive(PartialEq)]
struct Basis {
    prefix: String,
    tool_choice: ToolChoice,
    thinking: Option<ThinkingLevel>,
    max_output: Option<u32>,
    has_schema: bool,
    omitted: Omitted,
}

impl BodyWriter {
    pub fn write(&mut self, model: &RemoteModel, request: Request<'_>) -> Bytes {
        self.write_without(model, request, Omitted::default())
    }

    pub(crate) fn write_without(
        &mut self,
        model: &RemoteModel,
        request: Request<'_>,
        omitted: Omitted,
    ) -> Bytes {
        let protocol = protocol(model.api);
        let outgoing = Outgoing::new(model, request, omitted);
        let basis = Some(Basis {
            prefix: request.prefix.into(),
            tool_choice: request.tool_choice.clone(),
            thinking: request.thinking,
            max_output: outgoing.max_output(),
            has_schema: outgoing.answer_schema().is_some(),
            omitted,
        });
        // This copies only if the connection still holds the last body.
        let mut body = Vec::from(std::mem::take(&mut self.last));
        if basis != self.basis {
            body = (protocol.head)(&outgoing);
            let settled = (body.len() - END.len(), Place::default());
            *self = Self { basis, settled, ..Self::default() };
        }
        body.truncate(self.settled.0);

        let mut steps = outgoing.steps(self.settled.1, &mut self.ids);
        if let Some((count, place)) = settle(&steps) {
            let open = steps.split_off(count);
            (protocol.history)(&outgoing, steps, List { body: &mut body, is_last: false });
            (steps, self.settled) = (open, (body.len(), place));
        }
        (protocol.history)(&outgoing, steps, List { body: &mut body, is_last: true });
        body.extend(END);
        self.last = body.into();
        self.last.clone()
    }
}

/// How many steps will never be written differently, and where the rest start. The cut is where a
/// turn of the user's ends, since no protocol joins anything across that.
fn settle(steps: &[Step<'_>]) -> Option<(usize, Place)> {
    let mut ends = (1..=steps.len()).rev().filter_map(|at| match (&steps[at - 1], steps.get(at)) {
        (Step::Round(round), _) if round.calls.is_empty() => None,
        (_, Some(Step::User(_))) => None,
        (_, Some(Step::Round(next))) => Some(Some((at, next.place))),
        (_, None) => Some(None),
    });
    ends.nth(OPEN_TURNS)?
}

/// The open list at the end of a body.
pub(crate) struct List<'a> {
    body: &'a mut Vec<u8>,
    /// What is added now ends the history.
    pub(crate) is_last: bool,
}

impl List<'_> {
    pub(crate) fn add(self, items: Vec<impl Serialize>) {
        for item in items {
            if !self.body.ends_with(b"[") {
                self.body.push(b',');
            }
            serde_json::to_writer(&mut *self.body, &item).expect("a body has only string keys");
        }
    }
}
