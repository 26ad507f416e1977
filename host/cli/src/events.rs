//! Events on standard output, for `--mode json` and `--mode rpc`.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use mortise::{Event, JsonEvents};
use mortise_tui::outlet::stdout;

const GAP: &str = "\n[Some live output is left out here, because it was not being read.]\n";

#[derive(Default)]
pub struct JsonOutput(Mutex<State>);

#[derive(Default)]
struct State {
    events: JsonEvents,
    /// The calls whose latest live output was left out.
    skipping: HashSet<String>,
}

impl JsonOutput {
    /// A tool never waits for the reader, so live output is all that can be left out.
    pub fn send(&self, mut event: Event<'_>) {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match event {
            Event::ToolExecutionUpdate { call_id, parent_id, .. } if stdout().is_swamped() => {
                if !state.skipping.insert(call_id.into()) {
                    return;
                }
                event = Event::ToolExecutionUpdate { call_id, parent_id, text: GAP };
            }
            Event::ToolExecutionUpdate { call_id, .. } => _ = state.skipping.remove(call_id),
            Event::ToolExecutionEnd { call, .. } => _ = state.skipping.remove(&call.id),
            _ => {}
        }
        stdout().write(&state.events.lines(event));
    }
}
