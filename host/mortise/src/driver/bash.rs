//! A command from a program, which may be passing on anybody's text. Unlike the user's own
//! `!command`, it is a call of the `bash` tool like any other.

use std::sync::Arc;

use anyhow::{Result, bail};
use mortise_core::{Caller, Event, Scheduler, ToolCall};
use parking_lot::Mutex;
use serde_json::json;

use super::commands::Context;
use super::shell::{keep_end, told};
use super::{BashResult, Busy, Driver, Reply, Update};

/// The most that the tool allows, since whoever sent the command can abort it.
const TIMEOUT_SECONDS: u64 = 3500;

/// The end of the output.
#[derive(Default)]
struct Tail {
    bytes: Vec<u8>,
    is_cut: bool,
}

impl Driver {
    pub(super) async fn bash<'a>(
        &mut self,
        context: Context<'a>,
        command: &str,
        is_private: bool,
    ) -> Result<Reply<'a>> {
        let arguments = json!({ "command": command, "timeout": TIMEOUT_SECONDS });
        let call = ToolCall::parse("bash", "bash", &arguments.to_string());
        let tail = Arc::new(Mutex::new(Tail::default()));
        let observer = {
            let shared = Arc::clone(&self.shared);
            let tail = Arc::clone(&tail);
            Arc::new(move |event: Event<'_>| {
                if let Event::ToolExecutionUpdate { text, parent_id: None, .. } = event {
                    let mut tail = tail.lock();
                    tail.is_cut |= keep_end(&mut tail.bytes, text.as_bytes());
                }
                shared.follow(event);
                shared.emit(Update::Shell(event));
            })
        };
        let scheduler = Scheduler::in_order();
        let caller = Caller { scheduler, observer, cancel: Default::default(), position: None };

        let mut pending = context.conversation.mortise().tools().dispatch(call, &caller);
        let finished = self.while_busy(Busy::WithBash, &mut pending).await;
        let is_aborted = finished.is_none();
        let result = match finished {
            Some(result) => result,
            None => {
                caller.cancel.cancel();
                pending.await
            }
        };
        let code = result.details["exitCode"].as_i64();
        if code.is_none() && result.is_error && !is_aborted {
            bail!("{}", result.text());
        }
        if !is_private {
            context.attachments.push(told(command, code, &result.text()));
        }
        let tail = tail.lock();
        let output = String::from_utf8_lossy(&tail.bytes).into_owned();
        let done = BashResult { result, output, is_cut: tail.is_cut, is_aborted };
        Ok(Reply::Bash(Box::new(done)))
    }
}
