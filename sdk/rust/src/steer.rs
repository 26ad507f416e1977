//! Changing the conversation's course. Needs `steer`.

use anyhow::{Error, Result};

use crate::bindings::steering::{self, Queue};

/// Queues a message of up to 256 KiB for the model, to enter once the current batch of calls is
/// done. It says what plugin it is from.
///
/// From a command or an [`Input`](crate::hook::Input) hook it starts a run if there is none.
/// Otherwise it waits for the next.
pub fn send(text: &str) -> Result<()> {
    steering::send(text, Queue::Steering).map_err(Error::msg)
}

/// Like [`send`], but the message enters when the agent would otherwise stop.
pub fn follow_up(text: &str) -> Result<()> {
    steering::send(text, Queue::FollowUp).map_err(Error::msg)
}

/// Leaves only these tools on offer, until the conversation moves to another session or branch.
pub fn choose_tools(names: &[impl AsRef<str>]) -> Result<()> {
    steering::choose_tools(Some(&crate::owned(names))).map_err(Error::msg)
}

/// Takes back this plugin's [`choose_tools`].
pub fn choose_all_tools() -> Result<()> {
    steering::choose_tools(None).map_err(Error::msg)
}

/// Has one of these run once the agent is idle: `/compact [FOCUS]`, `/model NAME`,
/// `/thinking LEVEL`, `/name NAME`, `/new`, `/plan` or `/quit`.
pub fn run_command(line: &str) -> Result<()> {
    steering::run_command(line).map_err(Error::msg)
}

/// Puts text in the user's editor, once the agent is idle and the commands before it have run.
pub fn draft(text: &str) -> Result<()> {
    steering::draft(text).map_err(Error::msg)
}
