//! Assembles a reply from output items. A finished item is the authority on what it holds.

use mortise_core::{ModelError, StopReason};
use serde_json::{Map, Value};

use crate::draft::{Draft, Kind};
use crate::wire::{Reader, parse};
use crate::{bill, failure};

/// One for each part of the draft.
#[derive(Default)]
pub(super) struct Reply(Vec<Item>);

struct Item {
    index: Option<u64>,
    /// Servers refer to a call by its item's id or by its call id.
    ids: Vec<String>,
    is_done: bool,
}

impl Reader for Reply {
    fn read(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        let event: Value = parse(data)?;
        if let Some(error) = event.get("error").filter(|error| !error.is_null()) {
            return Err(failure::of_event(error));
        }
        let (index, name) = (event["output_index"].as_u64(), text(&event["type"]));
        let mut part = |kind, draft: &mut Draft<'_>| self.part(kind, index, &event, draft);
        match name.strip_prefix("response.").unwrap_or(name) {
            "output_text.delta" | "refusal.delta" => {
                let part = part(Kind::Text, draft)?;
                draft.extend(part, text(&event["delta"]));
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                let part = part(Kind::Thinking, draft)?;
                draft.extend(part, text(&event["delta"]));
            }
            "reasoning_summary_part.added" if event["summary_index"] != 0 => {
                let part = part(Kind::Thinking, draft)?;
                draft.extend(part, "\n\n");
            }
            "function_call_arguments.delta" => {
                let part = part(Kind::Call, draft)?;
                draft.extend(part, text(&event["delta"]));
            }
            "function_call_arguments.done" => {
                let part = part(Kind::Call, draft)?;
                draft.settle(part, text(&event["arguments"]));
            }
            "output_item.added" => self.item(index, &event["item"], false, draft)?,
            "output_item.done" => self.item(index, &event["item"], true, draft)?,
            "completed" | "incomplete" | "failed" => self.end(name, &event["response"], draft)?,
            "error" => return Err(failure::of_event(&event)),
            _ => {}
        }
        draft.is_within_block = self.0.last().is_some_and(|item| !item.is_done);
        Ok(())
    }
}

impl Reply {
    /// Finds or opens the part that `about`, an event or an item, is about. Any of the ways to
    /// refer to one may be missing, and some proxies change the ids from event to event.
    fn part(
        &mut self,
        kind: Kind,
        index: Option<u64>,
        about: &Value,
        draft: &mut Draft<'_>,
    ) -> Result<usize, ModelError> {
        let ids = ["item_id", "id", "call_id"].map(|key| text(&about[key]));
        let ids = ids.iter().filter(|id| !id.is_empty());
        let call_id = text(&about["call_id"]);
        let known = self.0.iter().zip(&draft.parts).rposition(|(item, part)| {
            let is_same = match (index, item.index) {
                _ if ids.clone().any(|id| item.ids.iter().any(|known| known == id)) => true,
                (Some(index), Some(known)) => {
                    index == known && (call_id.is_empty() || !item.is_done)
                }
                _ => !item.is_done && (ids.clone().count() == 0 || item.ids.is_empty()),
            };
            part.kind == kind && is_same
        });
        if let Some(part) = known {
            return Ok(part);
        }
        self.0.push(Item { index, ids: ids.map(|&id| id.into()).collect(), is_done: false });
        match kind {
            Kind::Call => draft.open_call(Some(call_id.into()), Some(text(&about["name"]).into())),
            _ => draft.open(kind),
        }
    }

    fn item(
        &mut self,
        index: Option<u64>,
        item: &Value,
        is_done: bool,
        draft: &mut Draft<'_>,
    ) -> Result<(), ModelError> {
        let (kind, kept): (_, &[&str]) = match text(&item["type"]) {
            "message" => (Kind::Text, &["id", "phase"]),
            "reasoning" => (
                Kind::Thinking,
                &["type", "id", "summary", "content", "encrypted_content", "status"],
            ),
            "function_call" => (Kind::Call, &["id"]),
            _ => return Ok(()),
        };
        let at = self.part(kind, index, item, draft)?;
        let part = &mut draft.parts[at];
        for (field, key) in [(&mut part.id, "call_id"), (&mut part.name, "name")] {
            if !text(&item[key]).is_empty() {
                *field = text(&item[key]).into();
            }
        }
        if !is_done {
            return Ok(());
        }
        self.0[at].is_done = true;
        let kept = kept.iter().filter(|&&key| !item[key].is_null());
        let kept: Map<_, _> = kept.map(|&key| (key.into(), item[key].clone())).collect();
        part.signature = (!kept.is_empty()).then(|| kept.into());
        let whole = match kind {
            Kind::Call => text(&item["arguments"]).into(),
            Kind::Text => texts(&item["content"]).concat(),
            Kind::Thinking => {
                [texts(&item["summary"]), texts(&item["content"])].concat().join("\n\n")
            }
        };
        draft.settle(at, &whole);
        Ok(())
    }

    fn end(
        &mut self,
        name: &str,
        response: &Value,
        draft: &mut Draft<'_>,
    ) -> Result<(), ModelError> {
        if !response["error"].is_null() {
            return Err(failure::of_event(&response["error"]));
        }
        let reason = text(&response["incomplete_details"]["reason"]);
        let stop_reason = match (name, reason) {
            ("response.failed", _) => return Err(failure::of_event(&"".into())),
            (_, "content_filter") => return Err(failure::stopped("content filter")),
            ("response.completed", "") => StopReason::Stop,
            _ => StopReason::Length,
        };
        // Some servers say nothing of an item until now.
        if self.0.iter().all(|item| !item.is_done) {
            for (index, item) in (0..).zip(response["output"].as_array().into_iter().flatten()) {
                self.item(Some(index), item, true, draft)?;
            }
        }
        let usage = &response["usage"];
        let details = &usage["input_tokens_details"];
        draft.usage.cache_write = details["cache_write_tokens"].as_u64().unwrap_or(0);
        draft.usage.cost = bill::billed(usage);
        draft.count(
            usage["input_tokens"].as_u64(),
            details["cached_tokens"].as_u64(),
            usage["output_tokens"].as_u64(),
        );
        (draft.stop_reason, draft.is_closed) = (Some(stop_reason), true);
        Ok(())
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn texts(list: &Value) -> Vec<&str> {
    let pieces = list.as_array().into_iter().flatten();
    pieces.filter_map(|piece| piece["text"].as_str().or(piece["refusal"].as_str())).collect()
}
