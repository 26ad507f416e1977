//! What each command means.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use mortise::{Conversation, Handle, History, Input, Message, ThinkingLevel, TreeMessage};
use serde::Deserialize;
use serde_json::{Value, json};

use super::wire::Output;

/// Each change to the queues sends all that they hold.
const MAX_QUEUED: usize = 256;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Command {
    Prompt(Said),
    Steer(Said),
    FollowUp(Said),
    Abort,
    ClearQueue,
    Compact { custom_instructions: Option<String> },
    GetState,
    GetCommands,
    GetMessages,
    GetLastAssistantText,
    GetAvailableModels,
    SetModel { provider: String, model_id: String },
    SetThinkingLevel { level: ThinkingLevel },
    NewSession,
    SwitchSession { session_path: PathBuf },
    GetForkMessages,
    Fork { entry_id: String },
    Clone,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Said {
    message: String,
    images: Option<Vec<Image>>,
    streaming_behavior: Option<Queue>,
    /// Set by [`Command::compose`].
    #[serde(skip)]
    composed: Option<Message>,
}

/// Its type is read from its bytes.
#[derive(Deserialize)]
struct Image {
    data: String,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Queue {
    Steer,
    FollowUp,
}

pub enum Agent<'a> {
    Idle(&'a mut Conversation),
    Busy(Work),
}

#[derive(Clone, Copy)]
pub enum Work {
    Prompt,
    Compaction,
}

/// What is left to do about a command.
pub enum Action {
    Respond(Value),
    Abort,
    Start(Box<Message>),
    Compact(String),
}

impl<'a> Agent<'a> {
    fn idle(self) -> Result<&'a mut Conversation> {
        match self {
            Self::Idle(conversation) => Ok(conversation),
            Self::Busy(work) => Err(work.refusal()),
        }
    }
}

impl Work {
    pub fn refusal(self) -> anyhow::Error {
        anyhow!(match self {
            Self::Prompt => {
                "the agent is busy. Wait for agent_settled, or abort; a prompt can also be queued, \
                 with streamingBehavior steer or followUp"
            }
            Self::Compaction => "the agent is compacting. Wait for that response, or abort",
        })
    }
}

impl Command {
    pub fn parse(record: Value) -> Result<Self> {
        serde_json::from_value(record).map_err(|error| anyhow!("{:.1000}", error.to_string()))
    }

    /// Makes the message that it carries, if any. Images are scaled on another thread.
    pub async fn compose(mut self, handle: &Handle) -> Result<Self> {
        if let Self::Prompt(said) | Self::Steer(said) | Self::FollowUp(said) = &mut self {
            said.composed = Some(handle.compose_patiently(said.take_input()?).await?);
        }
        Ok(self)
    }

    pub fn take(self, agent: Agent<'_>, handle: &Handle, output: &Output) -> Result<Action> {
        let (steering, follow_ups) = output.queued();
        Ok(Action::Respond(match self {
            Self::Prompt(said) => match (said.streaming_behavior, agent) {
                (Some(queue), Agent::Busy(Work::Prompt)) => said.queue(queue, handle, output)?,
                _ => return Ok(Action::Start(said.into_message().into())),
            },
            Self::Steer(said) => said.queue(Queue::Steer, handle, output)?,
            Self::FollowUp(said) => said.queue(Queue::FollowUp, handle, output)?,
            Self::Abort => return Ok(Action::Abort),
            Self::ClearQueue => {
                let texts: Vec<_> = handle.take_queued().iter().map(Message::text).collect();
                json!({ "steering": texts[..steering], "followUp": texts[steering..] })
            }
            Self::Compact { custom_instructions } => {
                return Ok(Action::Compact(custom_instructions.unwrap_or_default()));
            }
            Self::GetState => {
                let mut state = serde_json::to_value(handle.state())?;
                state["isCompacting"] = matches!(agent, Agent::Busy(Work::Compaction)).into();
                state["pendingMessageCount"] = (steering + follow_ups).into();
                state
            }
            Self::GetCommands => {
                let commands = handle.commands().into_iter().map(|it| {
                    let source = if it.name.starts_with("skill:") { "skill" } else { "prompt" };
                    json!({ "name": it.name, "description": it.description, "source": source })
                });
                json!({ "commands": commands.collect::<Value>() })
            }
            Self::GetMessages => json!({ "messages": agent.idle()?.session().context() }),
            Self::GetLastAssistantText => {
                let messages = agent.idle()?.session().context().iter().rev();
                let replies = messages.filter(|it| matches!(it, Message::Assistant(_)));
                json!({ "text": replies.map(Message::text).find(|text| !text.is_empty()) })
            }
            Self::GetAvailableModels => {
                let models = agent.idle()?.models().list().into_iter();
                let usable = models.filter(|model| model.missing_key.is_none());
                json!({ "models": usable.map(|model| model.info).collect::<Vec<_>>() })
            }
            Self::SetModel { provider, model_id } => {
                agent.idle()?.set_model(&format!("{provider}/{model_id}"))?;
                json!(handle.state().model)
            }
            Self::SetThinkingLevel { level } => {
                agent.idle()?.set_thinking(Some(level));
                Value::Null
            }
            Self::NewSession => {
                agent.idle()?.start_anew();
                json!({ "cancelled": false })
            }
            Self::SwitchSession { session_path } => {
                agent.idle()?.resume(&session_path)?;
                json!({ "cancelled": false })
            }
            Self::GetForkMessages => {
                let prompts = prompts(agent.idle()?);
                let list = prompts.map(|it| json!({ "entryId": it.id, "text": it.message.text() }));
                json!({ "messages": list.collect::<Value>() })
            }
            Self::Fork { entry_id } => {
                json!({ "text": fork(agent.idle()?, &entry_id)?, "cancelled": false })
            }
            Self::Clone => {
                agent.idle()?.fork()?;
                json!({ "cancelled": false })
            }
        }))
    }
}

impl Said {
    fn take_input(&mut self) -> Result<Input> {
        let images = (1..).zip(self.images.take().unwrap_or_default()).map(|(number, image)| {
            let bytes = BASE64_STANDARD.decode(image.data);
            bytes.with_context(|| format!("cannot use image {number}: `data` is not Base64"))
        });
        let images = images.collect::<Result<_>>()?;
        Ok(Input { text: std::mem::take(&mut self.message), images, ..Input::default() })
    }

    fn into_message(self) -> Message {
        self.composed.expect("the inbox composes each command")
    }

    fn queue(self, queue: Queue, handle: &Handle, output: &Output) -> Result<Value> {
        let (steering, follow_ups) = output.queued();
        ensure!(
            steering + follow_ups < MAX_QUEUED,
            "{MAX_QUEUED} messages are already queued; wait for some to enter, or send clear_queue"
        );
        match queue {
            Queue::Steer => handle.steer(self.into_message()),
            Queue::FollowUp => handle.follow_up(self.into_message()),
        }
        Ok(json!({ "disposition": "queued" }))
    }
}

/// The user's messages on the current branch.
fn prompts(conversation: &Conversation) -> impl Iterator<Item = TreeMessage> {
    let messages = conversation.session().messages();
    messages.filter(|it| it.is_current && matches!(it.message, Message::User(_)))
}

/// Goes on in a new session that ends just before the prompt `id`, and returns that prompt's text.
fn fork(conversation: &mut Conversation, id: &str) -> Result<String> {
    let prompt = prompts(conversation).find(|prompt| prompt.id == id);
    let prompt = prompt.context("no prompt has this id; get_fork_messages lists them")?;
    let leaf = conversation.session().leaf_id().map(String::from);
    conversation.branch(prompt.parent_id.as_deref())?;
    conversation.fork().inspect_err(|_| _ = conversation.branch(leaf.as_deref()))?;
    Ok(prompt.message.text())
}
