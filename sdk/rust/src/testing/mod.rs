//! Fakes of the host, for a plugin's own tests under `cargo test`. None of this is in a wasm build.
//!
//! ```
//! #[test]
//! fn counts_stars() -> Result<()> {
//!     let host = Host::start();
//!     host.on_http(|_| Response::json(&json!({ "stargazers_count": 7 })));
//!     assert_eq!(host.call("stars", &json!({ "repo": "a/b" }))?.text, "7");
//!     assert_eq!(host.requests()[0].url, "https://api.github.com/repos/a/b");
//!     Ok(())
//! }
//! ```
//!
//! Tools, hooks and commands are plain functions, so a test can also call them directly. State
//! starts empty in each scope: fill it and read it through [`state`](crate::state). Files are the
//! real ones. Needs are not checked, and neither are arguments against their schema. An import
//! with no fake, such as a draft, panics with its name.

#[cfg(feature = "http")]
pub(crate) mod http;
pub(crate) mod imports;
mod scene;

use std::marker::PhantomData;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use serde_json::Value;

#[cfg(feature = "http")]
pub use self::http::{Request, Response};
use self::scene::{Scene, scene};
use crate::bindings::tools::{Block, Guest};
use crate::conversation::{Command, Description, Message, Tool};
use crate::export::Plugin;
use crate::model::AgentOptions;
use crate::process::Finished;
use crate::sql::{self, Rows};
use crate::tools::{Picture, Reply};

/// The fake host of this thread, and so of one test. Whatever it has not been told to answer fails.
pub struct Host(PhantomData<Rc<()>>);

/// What the user does with a question.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Confirm(bool),
    /// The place of an option.
    Choose(usize),
    Input(String),
    Cancel,
    TimeOut,
}

/// What [`conversation`](crate::conversation) reads.
#[derive(Clone, Debug, Default)]
pub struct Conversation {
    pub description: Description,
    pub messages: Vec<Message>,
    pub system_prompt: String,
    pub tools: Vec<Tool>,
    pub commands: Vec<Command>,
}

/// One use of [`steer`](crate::steer).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Steering {
    Send(String),
    FollowUp(String),
    ChooseTools(Vec<String>),
    ChooseAllTools,
    RunCommand(String),
    Draft(String),
}

/// One use of [`model`](crate::model).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Task {
    Ask { prompt: String, instructions: String },
    Agent { prompt: String, options: AgentOptions },
}

impl Host {
    /// Forgets all that this thread's fakes were told, and all state.
    pub fn start() -> Self {
        scene(|scene| *scene = Scene::default());
        Self(PhantomData)
    }

    /// Runs one of the plugin's tools from its JSON, as Mortise would. A failure is an `Err`.
    pub fn call(&self, tool: &str, arguments: &impl Serialize) -> Result<Reply> {
        let output = Plugin::execute("test".into(), tool.into(), serde_json::to_string(arguments)?);
        let output = output.map_err(|failure| anyhow!(failure.message))?;
        let mut texts = Vec::new();
        let mut images = Vec::new();
        for block in output.content {
            match block {
                Block::Text(text) => texts.push(text),
                Block::Image(it) => {
                    images.push(Picture { media_type: it.media_type, data: it.data })
                }
            }
        }
        Ok(Reply { text: texts.join("\n"), images, details: output.details, is_error: false })
    }

    /// Answers each request, and each redirect of one.
    #[cfg(feature = "http")]
    pub fn on_http(&self, respond: impl Fn(&Request) -> Response + 'static) {
        scene(|scene| scene.http = Some(Rc::new(respond)));
    }

    /// Answers each statement, with its parameters, on the database or file of this name.
    pub fn on_sql(
        &self,
        database: &str,
        answer: impl Fn(&str, &[sql::Value]) -> Result<Rows> + 'static,
    ) {
        scene(|scene| scene.databases.insert(database.into(), Rc::new(answer)));
    }

    /// Answers each question and sub-agent.
    pub fn on_model(&self, answer: impl Fn(&Task) -> Result<String> + 'static) {
        scene(|scene| scene.model = Some(Rc::new(answer)));
    }

    /// Offers another tool, which answers with its text.
    pub fn on_tool(&self, name: &str, answer: impl Fn(&Value) -> Result<String> + 'static) {
        scene(|scene| scene.tools.insert(name.into(), Rc::new(answer)));
    }

    /// Stands in for a program that [`process::run`](crate::process::run) starts.
    pub fn on_program(&self, name: &str, run: impl Fn(&[&str]) -> Finished + 'static) {
        scene(|scene| scene.programs.insert(name.into(), Rc::new(run)));
    }

    /// Queues the user's answers. Once they run out, nobody is there.
    pub fn answer(&self, answers: impl IntoIterator<Item = Answer>) {
        let answers: Vec<_> = answers.into_iter().collect();
        scene(|scene| scene.answers.extend(answers));
    }

    pub fn set_conversation(&self, conversation: Conversation) {
        scene(|scene| scene.conversation = conversation);
    }

    /// Has [`request`](crate::request) and [`check`](crate::check) fail for this very text.
    pub fn deny(&self, capability: &str) {
        scene(|scene| scene.denied.push(capability.into()));
    }

    /// Those sent so far. Secrets are still placeholders.
    #[cfg(feature = "http")]
    pub fn requests(&self) -> Vec<Request> {
        scene(|scene| scene.requests.clone())
    }

    /// Those put to the user so far.
    pub fn questions(&self) -> Vec<String> {
        scene(|scene| scene.questions.clone())
    }

    pub fn notices(&self) -> Vec<String> {
        scene(|scene| scene.notices.clone())
    }

    pub fn status(&self) -> Option<String> {
        scene(|scene| scene.status.clone())
    }

    pub fn progress(&self) -> String {
        scene(|scene| scene.progress.clone())
    }

    pub fn steering(&self) -> Vec<Steering> {
        scene(|scene| scene.steering.clone())
    }
}

/// A query's result, for [`Host::on_sql`].
///
/// ```
/// host.on_sql("shop", |_, _| Ok(rows(&["sku", "sold"], &[params!["A-1", 5]])));
/// ```
pub fn rows(columns: &[&str], rows: &[&[sql::Value]]) -> Rows {
    let rows = rows.iter().map(|row| row.to_vec()).collect();
    Rows { columns: crate::owned(columns), rows, truncated: false }
}

pub(crate) fn run_program(program: &str, arguments: &[&str]) -> Result<Finished> {
    let run = scene(|scene| scene.programs.get(program).cloned());
    let run =
        run.with_context(|| format!("the test has no program `{program}`; use Host::on_program"))?;
    Ok(run(arguments))
}
