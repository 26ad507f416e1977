//! Each of the driver's replies as a response's `data`.

use anyhow::{Result, bail};
use mortise::driver::{BashResult, Busy, CommandSource, Reply};
use mortise::undo::Left;
use mortise::{Message, State};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use super::session::Query;
use super::wire::Data;

/// What a command's response says, besides what the reply itself holds.
pub enum View {
    Nothing,
    /// Of a prompt, which may have been a slash command.
    Disposition,
    /// Its live output goes out under the command's id.
    Bash,
    State(fn(&State) -> Value),
    Session(Query),
}

pub fn data(result: Result<Reply<'_>>, view: View) -> Result<Data> {
    let texts = |queue: Vec<Message>| queue.iter().map(Message::text).collect::<Value>();
    let reply = match result {
        Err(error) if error.downcast_ref() == Some(&Busy::Running) => {
            bail!("{error}; a prompt can also be queued, with streamingBehavior steer or followUp")
        }
        result => result?,
    };
    let mut data = match reply {
        Reply::Started => json!({ "disposition": "started" }),
        Reply::Queued => json!({ "disposition": "queued" }),
        Reply::Cleared { steering, follow_ups } => {
            json!({ "steering": texts(steering), "followUp": texts(follow_ups) })
        }
        Reply::State { state, .. } if let View::State(view) = view => view(&state),
        Reply::State { state, is_compacting, queued, switches } => {
            let mut state = serde_json::to_value(state)?;
            state["isCompacting"] = is_compacting.into();
            state["pendingMessageCount"] = queued.into();
            state["steeringMode"] = json!(switches.steering);
            state["followUpMode"] = json!(switches.follow_ups);
            state["autoCompactionEnabled"] = switches.compacts.into();
            state["autoRetryEnabled"] = switches.retries.into();
            state
        }
        Reply::Commands(mut commands) => {
            commands.sort_by_key(|it| it.source == CommandSource::BuiltIn);
            let commands = commands.into_iter().map(|it| {
                json!({ "name": it.name, "description": it.description, "source": it.source.name() })
            });
            json!({ "commands": commands.collect::<Value>() })
        }
        Reply::Models(models) => json!({ "models": models }),
        Reply::Bash(done) => bash(*done),
        Reply::Compacted(compaction) => json!(compaction),
        Reply::Diff(diff) => json!({ "diff": diff }),
        Reply::Restored(proposal, text) => {
            let files = proposal.actions().into_iter();
            let files = files.map(|it| json!({ "path": it.path, "action": it.verb.to_string() }));
            let left = proposal.left().into_iter().map(|Left { path, reason }| {
                json!({ "path": path, "reason": reason.to_string(), "canForce": reason.yields_to_force() })
            });
            json!({ "files": files.collect::<Value>(), "left": left.collect::<Value>(), "text": text })
        }
        Reply::Forked(text) => json!({ "text": text, "cancelled": false }),
        Reply::Session(session, state) if let View::Session(query) = &view => {
            return query.answer(session, &state).map(Some);
        }
        Reply::Conversation(it) if let View::State(view) = view => view(&it.handle().state()),
        // There was no other model to cycle to.
        Reply::Done if matches!(view, View::State(_)) => Value::Null,
        _ if matches!(view, View::Disposition) => json!({}),
        Reply::Conversation(_) | Reply::Session(..) | Reply::Done | Reply::TakenBack => {
            return Ok(None);
        }
    };
    if matches!(view, View::Disposition) && data["disposition"].is_null() {
        data["disposition"] = "handled".into();
    }
    Ok(Some(to_raw_value(&data)?))
}

fn bash(BashResult { result, output, is_cut, is_aborted }: BashResult) -> Value {
    let mut data = json!({
        "output": output, "cancelled": is_aborted, "truncated": is_cut, "receipt": result.receipt,
    });
    if let Some(code) = result.details.get("exitCode") {
        data["exitCode"] = code.clone();
    }
    data
}
