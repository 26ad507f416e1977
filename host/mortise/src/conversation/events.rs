//! What plugins hear between runs: of sessions, of the model, and of the end.

use anyhow::Result;
use mortise_core::{Event, RunError};
use mortise_plugins::HookEvent;
use serde::Serialize;
use serde_json::{Value, json};

use super::Conversation;

/// How a conversation comes to a place in a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Arrival {
    Start,
    New,
    Resume,
    Fork,
    /// Within the session.
    Move,
}

/// What has happened that plugins have yet to hear of.
#[derive(Default)]
pub(super) struct Unheard {
    pub(super) arrival: Option<Arrival>,
    pub(super) model_change: bool,
}

impl Conversation {
    /// Runs the plugins' `exit` hooks. Call it last; the [`driver`](crate::driver) does.
    pub async fn close(&mut self) {
        self.announce(HookEvent::Exit, json!({})).await;
    }

    /// Fails if a plugin objects to leaving this place.
    pub(crate) async fn check_switch(&mut self, reason: Arrival) -> Result<()> {
        let checked = self.handle.tools.check_switch(&json!({ "reason": reason })).await;
        self.save_if_begun();
        checked
    }

    /// Runs the hooks on what has happened since the last time.
    pub(crate) async fn catch_up(&mut self) {
        let Unheard { arrival, model_change } = std::mem::take(&mut self.unheard);
        if let Some(reason) = arrival {
            self.announce(HookEvent::SessionStart, json!({ "reason": reason })).await;
        }
        if model_change {
            let input = json!({ "model": self.model.info().to_string(), "thinking": self.settings.thinking });
            self.announce(HookEvent::ModelChange, input).await;
        }
    }

    /// Writes what plugins have changed and used, or warns that it could not.
    pub(crate) fn save_for_plugins(&mut self) {
        if let Err(error) = self.link.save(&mut self.session) {
            (self.observer)(Event::Warning(&RunError::Session(error).to_string()));
        }
        self.publish();
    }

    /// Plugins get the state of the branch that the conversation is now on, and choose tools anew.
    pub(super) fn arrive(&mut self, arrival: Arrival) {
        self.link.state.replay(self.session.state_changes());
        self.handle.tools.tool_choices().retain(|_| false);
        self.unheard.arrival = Some(arrival);
        self.publish();
    }

    async fn announce(&mut self, event: HookEvent, input: Value) {
        if self.handle.tools.hears(event) {
            self.handle.tools.announce(event, &input, None).await;
            self.save_if_begun();
        }
    }

    /// A session in which the user has done nothing is not worth a file.
    fn save_if_begun(&mut self) {
        if self.session.leaf_id().is_some() {
            self.save_for_plugins();
        }
    }
}
