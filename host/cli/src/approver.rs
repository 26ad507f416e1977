//! Asks for grants at the terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mortise::{Answer, Approver, Question};
use rustix::termios::{QueueSelector, tcflush};

use crate::terminal::{note, one_line};

const POLL_TIME: Duration = Duration::from_millis(20);

struct TerminalApprover;

/// `None` unless somebody can both see the question and answer it.
pub fn at_terminal() -> Option<Arc<dyn Approver>> {
    (io::stdin().is_terminal() && io::stderr().is_terminal())
        .then(|| Arc::new(TerminalApprover) as _)
}

#[async_trait]
impl Approver for TerminalApprover {
    async fn ask(&self, Question { plugin, tool, wanted, once_only }: &Question) -> Answer {
        // What was typed before the question is no answer to it.
        _ = tcflush(io::stdin(), QueueSelector::IFlush);
        note(&format!("\nThe tool {tool}, of the plugin {plugin}, asks for:"));
        for wanted in wanted {
            let warning = wanted.warning.as_ref().map(|warning| format!("  (careful: {warning})"));
            note(&format!("  {}{}", one_line(&wanted.capability), warning.unwrap_or_default()));
        }
        loop {
            let lasting = if *once_only { "" } else { ", for this [r]un, [a]lways," };
            _ = write!(io::stderr(), "Allow [o]nce{lasting} or [N]o? ");
            match next_line().await.trim().to_lowercase().as_str() {
                "o" | "once" | "y" | "yes" => return Answer::Once,
                "r" | "run" if !once_only => return Answer::Run,
                "a" | "always" if !once_only => return Answer::Always,
                "" | "n" | "no" => return Answer::No,
                _ => {}
            }
        }
    }

    fn warn(&self, message: &str) {
        note(&format!("warning: {message}"));
    }
}

/// Polls, because a thread left blocked in `read` by an abandoned question would take the answer
/// to the next one.
async fn next_line() -> String {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let stdin = io::stdin();
    while poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&Timespec::default())) == Ok(0) {
        tokio::time::sleep(POLL_TIME).await;
    }
    let mut line = [0; 256];
    let length = rustix::io::read(&stdin, &mut line).unwrap_or(0);
    String::from_utf8_lossy(&line[..length]).into_owned()
}
