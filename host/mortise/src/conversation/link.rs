//! The conversation as plugins meet it: what they can read of it, and ask of it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use mortise_agent::Settings;
use mortise_core::{Content, Message, Model, Observer, SessionState, Usage, UserMessage};
use mortise_sandbox::{AgentTools, Part, Queue, Steering, Task};
use mortise_session::{CompactionSettings, Session};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::Handle;

const MAX_MESSAGE_BYTES: usize = 256 << 10;
/// Of messages in the queues, and of requests.
const MAX_WAITING: usize = 64;

/// None of these gives a tool more, or takes back what was done.
const COMMANDS: &str =
    "/compact [FOCUS], /model NAME, /thinking LEVEL, /name NAME, /new, /plan and /quit";

pub(crate) struct Link {
    pub(super) handle: Handle,
    pub(super) observer: Observer,
    pub(super) current: Mutex<Current>,
    /// That of the latest run.
    pub(super) system_prompt: Mutex<String>,
    pub(super) state: SessionState,
    /// What plugins have used of the model, and the session does not have yet.
    pub(super) unsaved_usage: Mutex<Usage>,
    /// `None` with no driver, since only that could carry them out.
    requests: Mutex<Option<Vec<Request>>>,
    has_sent: AtomicBool,
}

/// What the conversation goes on with, and so what a sub-agent starts from.
#[derive(Clone)]
pub(super) struct Current {
    pub(super) model: Arc<dyn Model>,
    pub(super) settings: Settings,
    pub(super) compaction: CompactionSettings,
}

impl Current {
    pub(super) fn of(model: &Arc<dyn Model>, settings: &Settings, session: &Session) -> Self {
        Self {
            model: Arc::clone(model),
            settings: settings.clone(),
            compaction: session.compaction,
        }
    }
}

/// What a plugin wants done once the agent is idle.
pub(crate) enum Request {
    Command { plugin: String, line: String },
    Draft(String),
}

impl Link {
    pub(super) fn new(handle: Handle, observer: Observer, current: Current) -> Arc<Self> {
        let link = Arc::new(Self {
            handle,
            observer,
            current: current.into(),
            system_prompt: Mutex::default(),
            state: SessionState::default(),
            unsaved_usage: Mutex::default(),
            requests: Mutex::default(),
            has_sent: false.into(),
        });
        link.handle.tools.resources().conversation.get_or_init(|| Arc::<Self>::downgrade(&link));
        link
    }

    /// Plugins can make requests from the first time that this is called.
    pub(crate) fn take_requests(&self) -> Vec<Request> {
        self.requests.lock().replace(Vec::new()).unwrap_or_default()
    }

    /// Whether a plugin has queued a message since the last time.
    pub(crate) fn take_has_sent(&self) -> bool {
        self.has_sent.swap(false, Relaxed)
    }

    /// Writes what plugins have changed and used since the last time.
    pub(super) fn save(&self, session: &mut Session) -> io::Result<()> {
        self.state.save(|change| session.add_state_change(change))?;
        let mut usage = self.unsaved_usage.lock();
        if *usage != Usage::default() {
            session.add_plugin_usage(*usage)?;
            *usage = Usage::default();
        }
        Ok(())
    }

    fn send(&self, plugin: &str, text: &str, queue: Queue) -> Result<()> {
        ensure!(!text.trim().is_empty(), "the message is empty");
        ensure!(
            self.handle.control.waiting() < MAX_WAITING,
            "{MAX_WAITING} messages are already queued"
        );
        // Neither the model nor the user may take it for the user's own.
        let content = vec![Content::text(format!("[From the plugin {plugin}] {text}"))];
        let message = Message::User(UserMessage { content, plugin: Some(plugin.into()) });
        match queue {
            Queue::Steering => self.handle.steer(message),
            Queue::FollowUp => self.handle.follow_up(message),
        }
        self.has_sent.store(true, Relaxed);
        Ok(())
    }

    fn request(&self, request: Request) -> Result<()> {
        let mut requests = self.requests.lock();
        let Some(requests) = &mut *requests else {
            bail!("this program has no commands or editor")
        };
        ensure!(
            requests.len() < MAX_WAITING,
            "{MAX_WAITING} commands and drafts are already waiting"
        );
        requests.push(request);
        Ok(())
    }

    fn choose_tools(&self, plugin: &str, names: Option<Vec<String>>) -> Result<()> {
        let catalog = self.handle.tools.catalog();
        for name in names.iter().flatten() {
            let known = catalog.tools.iter().chain(catalog.reachable());
            ensure!(
                { known }.any(|it| it.spec.name == *name),
                "there is no tool named `{name:.100}`"
            );
        }
        self.handle.tools.tool_choices().set(plugin, names);
        Ok(())
    }
}

/// `line` with one space after its name, if a plugin may have it run.
fn permitted_command(line: &str) -> Result<String> {
    let line = line.trim();
    let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let is_permitted = match (name, argument.trim()) {
        ("/compact", _) | ("/new" | "/plan" | "/quit", "") => true,
        // A script would be read with the user's rights.
        ("/model", model) if model.starts_with("script:") => false,
        ("/model" | "/thinking" | "/name", argument) => !argument.is_empty(),
        _ => false,
    };
    ensure!(is_permitted, "a plugin cannot run `{line:.100}`, but only {COMMANDS}");
    Ok(format!("{name} {}", argument.trim()))
}

#[async_trait]
impl mortise_sandbox::Conversation for Link {
    fn read(&self, part: Part) -> Result<String> {
        self.view(part)
    }

    fn steer(&self, plugin: &str, steering: Steering) -> Result<()> {
        if let Steering::Send(text, _) | Steering::RunCommand(text) | Steering::Draft(text) =
            &steering
        {
            ensure!(text.len() <= MAX_MESSAGE_BYTES, "it is over {} KiB", MAX_MESSAGE_BYTES >> 10);
        }
        match steering {
            Steering::Send(text, queue) => self.send(plugin, &text, queue),
            Steering::ChooseTools(names) => self.choose_tools(plugin, names),
            Steering::RunCommand(line) => self.request(Request::Command {
                plugin: plugin.into(),
                line: permitted_command(&line)?,
            }),
            // One Enter would otherwise run it as the user's own command.
            Steering::Draft(text) if text.starts_with(['!', '/']) => {
                self.request(Request::Draft(format!(" {text}")))
            }
            Steering::Draft(text) => self.request(Request::Draft(text)),
        }
    }

    fn state(&self) -> &SessionState {
        &self.state
    }

    async fn run(&self, task: Task, tools: AgentTools, stop: CancellationToken) -> Result<String> {
        self.run_sub_agent(task, tools, stop).await
    }
}
