//! Events on standard output, for `--mode json` and `--mode rpc`.

use std::collections::{HashMap, HashSet};

use mortise::driver::Output;
use mortise::{Event, JsonEvents, ToolCall, json_line};
use mortise_tui::outlet::stdout;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::terminal::plain_text;

const GAP: &str = "\n[Some live output is left out here, because it was not being read.]\n";

#[derive(Default)]
pub struct JsonOutput(Mutex<State>);

#[derive(Default)]
struct State {
    events: JsonEvents,
    /// The calls whose latest live output was left out.
    skipping: HashSet<String>,
    /// The nested calls under way whose start was left out.
    unseen: HashSet<String>,
    /// The parents of the other nested calls under way.
    parents: HashMap<String, String>,
    /// The latest live output of a `bash` command was left out.
    is_skipping_bash: bool,
    notices: u64,
}

impl JsonOutput {
    /// A tool never waits for the reader, so what it does while it runs is all that can be left out:
    /// its live output, and the calls that it makes, each of them whole.
    pub fn send(&self, event: Event<'_>) {
        match event {
            Event::Notice { plugin, text } => {
                self.tell(json!({ "method": "notify", "message": format!("{plugin}: {text}") }));
            }
            Event::Status { plugin, text } => {
                self.tell(
                    json!({ "method": "setStatus", "statusKey": plugin, "statusText": text }),
                );
            }
            event => self.send_of_agent(event),
        }
    }

    fn send_of_agent(&self, event: Event<'_>) {
        let mut state = self.0.lock();
        match event {
            Event::ToolExecutionStart(ToolCall { id, parent: Some(parent), .. })
                if state.unseen.contains(parent) || stdout().is_swamped() =>
            {
                state.unseen.insert(id.clone());
                return state.mark_gap(parent);
            }
            Event::ToolExecutionUpdate { call_id, .. }
                if state.unseen.contains(call_id) || stdout().is_swamped() =>
            {
                return state.mark_gap(call_id);
            }
            Event::ToolExecutionEnd { call, .. } if state.unseen.remove(&call.id) => return,
            Event::ToolExecutionStart(ToolCall { id, parent: Some(parent), .. }) => {
                state.skipping.remove(parent);
                state.parents.insert(id.clone(), parent.clone());
            }
            Event::ToolExecutionUpdate { call_id, .. } => _ = state.skipping.remove(call_id),
            Event::ToolExecutionEnd { call, .. } => {
                state.skipping.remove(&call.id);
                state.parents.remove(&call.id);
            }
            _ => {}
        }
        stdout().write(&state.events.lines(event));
    }

    /// The live output of the `bash` command with this id.
    pub fn send_bash_output(&self, id: Option<&Value>, text: &str) {
        let is_swamped = stdout().is_swamped();
        let was_skipping = std::mem::replace(&mut self.0.lock().is_skipping_bash, is_swamped);
        if !(is_swamped && was_skipping) {
            let delta = if is_swamped { GAP } else { text };
            let record = json!({ "type": "bash_execution_update", "id": id, "delta": delta });
            stdout().write(&json_line(&record));
        }
    }

    /// What a slash command shows.
    pub fn notify(&self, output: &Output) {
        self.tell(json!({ "method": "notify", "message": plain_text(output) }));
    }

    /// One of pi's requests that need no answer.
    pub fn tell(&self, mut fields: Value) {
        let mut state = self.0.lock();
        state.notices += 1;
        fields["type"] = "extension_ui_request".into();
        fields["id"] = format!("notice-{}", state.notices).into();
        stdout().write(&json_line(&fields));
    }
}

impl State {
    /// Says in a call's live output, once for each gap, that some of what it did is left out.
    fn mark_gap(&mut self, call_id: &str) {
        if !self.unseen.contains(call_id) && self.skipping.insert(call_id.into()) {
            let parent_id = self.parents.get(call_id).map(String::as_str);
            let gap = Event::ToolExecutionUpdate { call_id, parent_id, text: GAP };
            stdout().write(&self.events.lines(gap));
        }
    }
}
