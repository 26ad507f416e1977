//! Puts questions about grants to the client, as pi's `select` dialogs.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use async_trait::async_trait;
use mortise::{Answer, Approver, Event, Question, Wanted};
use mortise_tui::statement::spelt_out;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::wire::Output;
use crate::commands::print::remark;

type Choice = (&'static str, Answer);

/// The safe one first, since dialogs start on it. The first two are always on offer.
const CHOICES: [Choice; 4] =
    [("no", Answer::No), ("once", Answer::Once), ("run", Answer::Run), ("always", Answer::Always)];

#[derive(Deserialize)]
struct Response {
    id: String,
    value: Option<String>,
    #[serde(default)]
    cancelled: bool,
}

pub struct Questions {
    output: Arc<Output>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    asked: u64,
    open: Option<Open>,
    /// Input has ended, so no answer can come.
    is_closed: bool,
}

struct Open {
    id: String,
    choices: &'static [Choice],
    answer: oneshot::Sender<Answer>,
}

impl Questions {
    pub fn new(output: Arc<Output>) -> Self {
        Self { output, state: Mutex::default() }
    }

    /// After an error, the question is still open.
    pub fn answer(&self, record: Value) -> Result<()> {
        let Response { id, value, cancelled } = serde_json::from_value(record)?;
        let mut state = self.lock();
        let open = state.open.as_ref().filter(|open| open.id == id && !open.answer.is_closed());
        let choices = open.context("no question with this id is open")?.choices;
        let value = if cancelled { "no" } else { value.as_deref().unwrap_or_default() };
        let choice = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value));
        let &(_, answer) =
            choice.with_context(|| format!("`value` is one of {}", names(choices).join(", ")))?;
        _ = state.open.take().map(|open| open.answer.send(answer));
        Ok(())
    }

    /// Answers no, now and from now on.
    pub fn close(&self) {
        *self.lock() = State { is_closed: true, ..State::default() };
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Approver for Questions {
    async fn ask(&self, question: &Question) -> Answer {
        let Question { plugin, tool, call, wanted, once_only } = question;
        let choices = if *once_only { &CHOICES[..2] } else { &CHOICES };
        let (sender, answer) = oneshot::channel();
        let id = {
            let mut state = self.lock();
            if state.is_closed {
                return Answer::No;
            }
            state.asked += 1;
            let id = format!("permission-{}", state.asked);
            state.open = Some(Open { id: id.clone(), choices, answer: sender });
            id
        };
        let list = wanted.iter().map(describe).collect::<Vec<_>>().join(", ");
        let wanted =
            wanted.iter().map(|it| json!({ "capability": it.capability, "warning": it.warning }));
        let mut title = format!("The tool {tool}, of the plugin {plugin}, asks for {list}");
        let mut permission =
            json!({ "plugin": plugin, "tool": tool, "wanted": wanted.collect::<Vec<_>>() });
        // A client that knows only pi's dialogs shows nothing but the title.
        if let Some(call) = call {
            title += &format!(", in the call {} {}", call.name, json!(call.arguments));
            permission["toolCallId"] = json!(call.id);
            permission["args"] = json!(call.arguments);
        }
        self.output.send(&json!({
            "type": "extension_ui_request", "id": id, "method": "select", "options": names(choices),
            "title": spelt_out(&title), "permission": permission,
        }));
        answer.await.unwrap_or(Answer::No)
    }

    fn warn(&self, message: &str) {
        remark(Event::Warning(message));
    }
}

fn names(choices: &[Choice]) -> Vec<&'static str> {
    choices.iter().map(|&(name, _)| name).collect()
}

fn describe(Wanted { capability, warning }: &Wanted) -> String {
    match warning {
        Some(warning) => format!("{capability} (careful: {warning})"),
        None => capability.clone(),
    }
}
