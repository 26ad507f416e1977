//! Events as JSON Lines, under pi's names.

use jiff::Timestamp;
use mortise_core::{
    AssistantMessage, Block, CompactionReason, Content, Delta, Event, Message, Outcome, RunError,
    Totals, Usage, json_line,
};
use serde_json::{Value, json};

/// Remembers the run's messages, which the records for the end of a turn and of a run repeat.
///
/// ```
/// let mut events = mortise::JsonEvents::default();
/// assert_eq!(events.lines(mortise::Event::AgentStart), "{\"type\":\"agent_start\"}\n");
/// ```
#[derive(Default)]
pub struct JsonEvents {
    messages: Vec<Value>,
    /// The place among them of the latest reply.
    reply: usize,
    /// The blocks of the streaming reply that have had their start record.
    started: Vec<usize>,
    /// The id and tool name of each running call.
    running: Vec<(String, String)>,
    totals: Totals,
}

impl JsonEvents {
    /// The lines, each with its LF, that stand for `event`. A warning, a notice and a status have none.
    pub fn lines(&mut self, event: Event<'_>) -> String {
        self.records(event).iter().map(json_line).collect()
    }

    fn records(&mut self, event: Event<'_>) -> Vec<Value> {
        self.totals.add(event);
        let record = match event {
            Event::AgentStart => {
                self.totals = Totals::default();
                json!({ "type": "agent_start" })
            }
            Event::AgentEnd(result) => return self.end(result),
            Event::TurnStart => json!({ "type": "turn_start" }),
            Event::TurnEnd => {
                let (reply, results) = self.messages[self.reply..].split_first().unzip();
                json!({ "type": "turn_end", "message": reply, "toolResults": results })
            }
            Event::ReplyStart => {
                self.started.clear();
                let mut message = stamped(&Message::Assistant(AssistantMessage::default()));
                message["stopReason"] = "pending".into();
                json!({ "type": "message_start", "message": message })
            }
            Event::MessageUpdate(delta) => return self.delta(delta),
            Event::MessageEnd(message) => return self.message(message),
            Event::ToolExecutionStart(call) => {
                self.running.push((call.id.clone(), call.name.clone()));
                let record = json!({
                    "type": "tool_execution_start",
                    "toolCallId": call.id, "toolName": call.name, "args": call.arguments,
                });
                with_parent(record, call.parent.as_deref())
            }
            Event::ToolExecutionUpdate { call_id, parent_id, text } => with_parent(
                json!({
                    "type": "tool_execution_update",
                    "toolCallId": call_id,
                    "toolName": self.running.iter().find(|(id, _)| id == call_id).map(|(_, name)| name),
                    "partialResult": { "content": [Content::text(text)] },
                }),
                parent_id,
            ),
            Event::ToolExecutionEnd { call, result, duration } => {
                self.running.retain(|(id, _)| *id != call.id);
                let record = json!({
                    "type": "tool_execution_end",
                    "toolCallId": call.id, "toolName": call.name, "result": result,
                    "isError": result.is_error, "durationMs": duration.as_secs_f64() * 1000.0,
                });
                with_parent(record, call.parent.as_deref())
            }
            Event::QueueUpdate { steering, follow_ups } => {
                let texts = |queue: &[Message]| queue.iter().map(Message::text).collect::<Value>();
                json!({ "type": "queue_update", "steering": texts(steering), "followUp": texts(follow_ups) })
            }
            Event::CompactionStart(reason) => {
                json!({ "type": "compaction_start", "reason": reason })
            }
            Event::CompactionEnd { reason, result } => {
                let aborted = matches!(result, Err(RunError::Aborted));
                without_nulls(json!({
                    "type": "compaction_end", "reason": reason, "result": result.ok(), "aborted": aborted,
                    "willRetry": result.is_ok() && reason == CompactionReason::Overflow,
                    "errorMessage": result.err().filter(|_| !aborted).map(ToString::to_string),
                }))
            }
            Event::AutoRetryStart { attempt, max_attempts, delay, error } => json!({
                "type": "auto_retry_start", "attempt": attempt, "maxAttempts": max_attempts,
                "delayMs": delay.as_millis() as u64, "errorMessage": error.message,
            }),
            Event::AutoRetryEnd { attempt, error } => without_nulls(json!({
                "type": "auto_retry_end", "success": error.is_none(), "attempt": attempt,
                "finalError": error.map(ToString::to_string),
            })),
            Event::Usage(_) | Event::Warning(_) | Event::Notice { .. } | Event::Status { .. } => {
                return Vec::new();
            }
        };
        vec![record]
    }

    fn delta(&mut self, delta: Delta<'_>) -> Vec<Value> {
        let (kind, index, text) = match delta {
            Delta::Text { index, text } => ("text", index, text),
            Delta::Thinking { index, text } => ("thinking", index, text),
            Delta::Arguments { index, text } => ("toolcall", index, text),
            Delta::CallStart { index, id, name } => {
                self.started.push(index);
                return vec![update(
                    "toolcall",
                    "start",
                    index,
                    json!({ "id": id, "toolName": name }),
                )];
            }
        };
        let mut records = Vec::new();
        // The block in hand is nearly always the last one.
        if !self.started.iter().rev().any(|&started| started == index) {
            self.started.push(index);
            records.push(update(kind, "start", index, json!({})));
        }
        records.push(update(kind, "delta", index, json!({ "delta": text })));
        records
    }

    fn message(&mut self, message: &Message) -> Vec<Value> {
        let shown = stamped(message);
        let mut records = vec![];
        match message {
            Message::Assistant(reply) => {
                self.reply = self.messages.len();
                records.extend(self.started.drain(..).filter_map(|index| {
                    let (kind, fields) = match reply.content.get(index)? {
                        Block::Text { text, .. } => ("text", json!({ "content": text })),
                        Block::Thinking { thinking, .. } => {
                            ("thinking", json!({ "content": thinking }))
                        }
                        call => ("toolcall", json!({ "toolCall": call })),
                    };
                    let mut record = update(kind, "end", index, fields);
                    record["usage"] = shown["usage"].clone();
                    Some(record)
                }))
            }
            _ => records.push(json!({ "type": "message_start", "message": shown })),
        }
        records.push(json!({ "type": "message_end", "message": shown }));
        self.messages.push(shown);
        records
    }

    fn end(&mut self, result: Result<&Outcome, &RunError>) -> Vec<Value> {
        let outcome = Outcome::name(result);
        self.reply = 0;
        let Totals { usage, denials } = std::mem::take(&mut self.totals);
        let end = json!({
            "type": "agent_end", "messages": std::mem::take(&mut self.messages), "willRetry": false,
            "outcome": outcome, "errorMessage": result.err().map(ToString::to_string),
            "usage": usage_json(&usage), "denials": denials,
        });
        vec![
            without_nulls(end),
            json!({ "type": "agent_settled", "aborted": outcome == "aborted" }),
        ]
    }
}

/// A message as events give it, with the time at which it was written in milliseconds since 1970.
pub fn message_json(message: &Message, timestamp: i64) -> Value {
    let mut json = json!(message);
    if let Message::Assistant(reply) = message {
        json["usage"] = usage_json(&reply.usage);
    }
    json["timestamp"] = timestamp.into();
    json
}

fn stamped(message: &Message) -> Value {
    message_json(message, Timestamp::now().as_millisecond())
}

fn usage_json(usage: &Usage) -> Value {
    let mut json = json!(usage);
    json["totalTokens"] = usage.prompt().saturating_add(usage.output).into();
    json
}

/// A reply's usage is known only at its end.
fn update(kind: &str, stage: &str, index: usize, mut fields: Value) -> Value {
    fields["type"] = format!("{kind}_{stage}").into();
    fields["contentIndex"] = index.into();
    let usage = usage_json(&Usage::default());
    json!({ "type": "message_update", "assistantMessageEvent": fields, "usage": usage })
}

fn with_parent(mut record: Value, parent_id: Option<&str>) -> Value {
    if let Some(id) = parent_id {
        record["parentToolCallId"] = id.into();
    }
    record
}

fn without_nulls(mut record: Value) -> Value {
    record
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, value| !value.is_null()));
    record
}
