//! Each command as one of the driver's actions.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use mortise::driver::{Action, Queue, Switch};
use mortise::undo::Direction;
use mortise::{Input, QueueMode, ThinkingLevel};
use serde::Deserialize;
use serde_json::{Value, json};

use super::responses::View;
use super::session::Query;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum RpcCommand {
    Prompt(UserInput),
    Steer(UserInput),
    FollowUp(UserInput),
    Abort,
    ClearQueue,
    SetSteeringMode {
        mode: QueueMode,
    },
    SetFollowUpMode {
        mode: QueueMode,
    },
    SetAutoCompaction {
        enabled: bool,
    },
    SetAutoRetry {
        enabled: bool,
    },
    AbortRetry,
    Bash {
        command: String,
        exclude_from_context: Option<bool>,
    },
    AbortBash,
    Compact {
        custom_instructions: Option<String>,
    },
    GetState,
    GetCommands,
    GetMessages,
    GetLastAssistantText,
    GetSessionStats,
    GetEntries {
        since: Option<String>,
    },
    GetTree,
    ExportHtml {
        output_path: Option<PathBuf>,
    },
    SetSessionName {
        name: String,
    },
    GetAvailableModels,
    GetAvailableThinkingLevels,
    CycleModel,
    CycleThinkingLevel,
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

pub fn parse(record: Value) -> Result<(Action, View)> {
    use RpcCommand::*;
    let command =
        serde_json::from_value(record).map_err(|error| anyhow!("{:.1000}", error.to_string()))?;
    let enqueue = |it: UserInput, queue| anyhow::Ok(Action::Enqueue { input: it.decode()?, queue });
    let not_cancelled = View::State(|_| json!({ "cancelled": false }));
    let switch = |switch| (Action::Switch(switch), View::Nothing);
    let query = |query| (Action::GetSession, View::Session(query));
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
        SetSteeringMode { mode } => switch(Switch::Steering(mode)),
        SetFollowUpMode { mode } => switch(Switch::FollowUps(mode)),
        SetAutoCompaction { enabled } => switch(Switch::Compacts(enabled)),
        SetAutoRetry { enabled } => switch(Switch::Retries(enabled)),
        AbortRetry => (Action::AbortRetry, View::Nothing),
        Bash { command, exclude_from_context } => {
            let is_private = exclude_from_context.unwrap_or_default();
            (Action::Bash { command, is_private }, View::Bash)
        }
        AbortBash => (Action::AbortBash, View::Nothing),
        GetMessages => query(Query::Messages),
        GetLastAssistantText => query(Query::LastAssistantText),
        GetForkMessages => query(Query::ForkMessages),
        GetSessionStats => query(Query::Stats),
        GetEntries { since } => query(Query::Entries { since }),
        GetTree => query(Query::Tree),
        ExportHtml { output_path } => query(Query::Export(output_path)),
        SetSessionName { name } => (Action::SetName(name), View::Nothing),
        GetAvailableModels => (Action::GetModels, View::Nothing),
        GetAvailableThinkingLevels => {
            (Action::GetState, View::State(|_| json!({ "levels": ThinkingLevel::ALL })))
        }
        CycleModel => {
            let chosen = View::State(
                |it| json!({ "model": it.model, "thinkingLevel": it.thinking_level, "isScoped": false }),
            );
            (Action::CycleModel, chosen)
        }
        CycleThinkingLevel => {
            (Action::CycleThinking, View::State(|it| json!({ "level": it.thinking_level })))
        }
        SetModel { provider, model_id } => {
            let model = View::State(|it| json!(it.model));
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

impl UserInput {
    fn decode(self) -> Result<Input> {
        let images = (1..).zip(self.images.unwrap_or_default()).map(|(number, image)| {
            let bytes = BASE64_STANDARD.decode(image.data);
            bytes.with_context(|| format!("cannot use image {number}: `data` is not Base64"))
        });
        Ok(Input { text: self.message, images: images.collect::<Result<_>>()?, ..Input::default() })
    }
}
