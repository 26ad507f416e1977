//! Each command as one of the driver's actions, and each reply as a response's `data`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use mortise::driver::{Action, Busy, CommandSource, Queue, Reply};
use mortise::undo::{Direction, Left};
use mortise::{Conversation, History, Input, Message, ThinkingLevel};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum RpcCommand {
    Prompt(UserInput),
    Steer(UserInput),
    FollowUp(UserInput),
    Abort,
    ClearQueue,
    Compact {
        custom_instructions: Option<String>,
    },
    GetState,
    GetCommands,
    GetMessages,
    GetLastAssistantText,
    GetAvailableModels,
    SetModel {
        provider: String,
        model_id: String,
    },
    SetThinkingLevel {
        level: ThinkingLevel,
    },
    NewSession,
    SwitchSession {
        session_path: PathBuf,
    },
    GetForkMessages,
    Fork {
        entry_id: String,
    },
    Clone,
    Undo(RestoreOptions),
    Redo(RestoreOptions),
    GetDiff {
        #[serde(default)]
        session: bool,
    },
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RestoreOptions {
    force: bool,
    dry_run: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct UserInput {
    message: String,
    images: Option<Vec<Image>>,
    streaming_behavior: Option<StreamingBehavior>,
}

/// Its type is read from its bytes.
#[derive(Deserialize)]
struct Image {
    data: String,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
enum StreamingBehavior {
    Steer,
    FollowUp,
}

/// What a command's response says, besides what the reply itself holds.
#[derive(Clone, Copy)]
pub enum View {
    Nothing,
    /// Of a prompt, which may have been a slash command.
    Disposition,
    Of(fn(&Conversation) -> Value),
}

pub fn parse(record: Value) -> Result<(Action, View)> {
    use RpcCommand::*;
    let command =
        serde_json::from_value(record).map_err(|error| anyhow!("{:.1000}", error.to_string()))?;
    let enqueue = |it: UserInput, queue| anyhow::Ok(Action::Enqueue { input: it.decode()?, queue });
    let not_cancelled = View::Of(|_| json!({ "cancelled": false }));
    Ok(match command {
        Prompt(input) => {
            let when_busy = input.streaming_behavior.map(|behavior| match behavior {
                StreamingBehavior::Steer => Queue::Steering,
                StreamingBehavior::FollowUp => Queue::FollowUp,
            });
            (Action::Submit { input: input.decode()?, when_busy }, View::Disposition)
        }
        Steer(input) => (enqueue(input, Queue::Steering)?, View::Nothing),
        FollowUp(input) => (enqueue(input, Queue::FollowUp)?, View::Nothing),
        Abort => (Action::Abort, View::Nothing),
        ClearQueue => (Action::ClearQueues, View::Nothing),
        Compact { custom_instructions } => {
            (Action::Compact { focus: custom_instructions.unwrap_or_default() }, View::Nothing)
        }
        GetState => (Action::GetState, View::Nothing),
        GetCommands => (Action::GetCommands, View::Nothing),
        GetMessages => {
            (Action::Inspect, View::Of(|it| json!({ "messages": it.session().context() })))
        }
        GetLastAssistantText => (Action::Inspect, View::Of(last_assistant_text)),
        GetAvailableModels => (Action::Inspect, View::Of(available_models)),
        GetForkMessages => (Action::Inspect, View::Of(fork_messages)),
        SetModel { provider, model_id } => {
            let model = View::Of(|it| json!(it.handle().state().model));
            (Action::SetModel(format!("{provider}/{model_id}")), model)
        }
        SetThinkingLevel { level } => (Action::SetThinking(Some(level)), View::Nothing),
        NewSession => (Action::NewSession, not_cancelled),
        SwitchSession { session_path } => (Action::Resume(session_path), not_cancelled),
        Fork { entry_id } => (Action::Fork(entry_id), View::Nothing),
        Clone => (Action::CloneSession, not_cancelled),
        Undo(options) => (restore(Direction::Undo, options), View::Nothing),
        Redo(options) => (restore(Direction::Redo, options), View::Nothing),
        GetDiff { session } => (Action::Diff { is_whole: session }, View::Nothing),
    })
}

fn restore(direction: Direction, RestoreOptions { force, dry_run }: RestoreOptions) -> Action {
    Action::Restore { direction, force, is_dry_run: dry_run }
}

/// `Null` stands for no data.
pub fn data(result: Result<Reply<'_>>, view: View) -> Result<Value> {
    let texts = |queue: Vec<Message>| queue.iter().map(Message::text).collect::<Value>();
    let mut data = match result {
        Err(error) if error.downcast_ref() == Some(&Busy::Running) => {
            bail!("{error}; a prompt can also be queued, with streamingBehavior steer or followUp")
        }
        Err(error) => return Err(error),
        Ok(Reply::Started) => return Ok(json!({ "disposition": "started" })),
        Ok(Reply::Queued) => return Ok(json!({ "disposition": "queued" })),
        Ok(Reply::Cleared { steering, follow_ups }) => {
            json!({ "steering": texts(steering), "followUp": texts(follow_ups) })
        }
        Ok(Reply::State { state, is_compacting, queued }) => {
            let mut state = serde_json::to_value(state)?;
            state["isCompacting"] = is_compacting.into();
            state["pendingMessageCount"] = queued.into();
            state
        }
        Ok(Reply::Commands(mut commands)) => {
            commands.sort_by_key(|it| it.source == CommandSource::BuiltIn);
            let commands = commands.into_iter().map(|it| {
                json!({ "name": it.name, "description": it.description, "source": it.source.name() })
            });
            json!({ "commands": commands.collect::<Value>() })
        }
        Ok(Reply::Compacted(compaction)) => json!(compaction),
        Ok(Reply::Diff(diff)) => json!({ "diff": diff }),
        Ok(Reply::Restored(proposal, text)) => {
            let files = proposal.actions().into_iter();
            let files = files.map(|it| json!({ "path": it.path, "action": it.verb.to_string() }));
            let left = proposal.left().into_iter().map(|Left { path, reason }| {
                json!({ "path": path, "reason": reason.to_string(), "canForce": reason.yields_to_force() })
            });
            json!({ "files": files.collect::<Value>(), "left": left.collect::<Value>(), "text": text })
        }
        Ok(Reply::Forked(text)) => json!({ "text": text, "cancelled": false }),
        Ok(Reply::Conversation(conversation)) if let View::Of(view) = view => view(conversation),
        Ok(Reply::Conversation(_) | Reply::Done | Reply::TakenBack) => Value::Null,
    };
    if matches!(view, View::Disposition) {
        data["disposition"] = "handled".into();
    }
    Ok(data)
}

impl UserInput {
    fn decode(self) -> Result<Input> {
        let images = (1..).zip(self.images.unwrap_or_default()).map(|(number, image)| {
            let bytes = BASE64_STANDARD.decode(image.data);
            bytes.with_context(|| format!("cannot use image {number}: `data` is not Base64"))
        });
        Ok(Input { text: self.message, images: images.collect::<Result<_>>()?, ..Input::default() })
    }
}

fn last_assistant_text(conversation: &Conversation) -> Value {
    let messages = conversation.session().context().iter().rev();
    let replies = messages.filter(|it| matches!(it, Message::Assistant(_)));
    json!({ "text": replies.map(Message::text).find(|text| !text.is_empty()) })
}

fn available_models(conversation: &Conversation) -> Value {
    let usable = conversation.models().list().into_iter().filter(|it| it.missing_key.is_none());
    json!({ "models": usable.map(|model| model.info).collect::<Vec<_>>() })
}

fn fork_messages(conversation: &Conversation) -> Value {
    let list =
        conversation.prompts().map(|it| json!({ "entryId": it.id, "text": it.message.text() }));
    json!({ "messages": list.collect::<Value>() })
}
