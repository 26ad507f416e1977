//! Asks for grants at the terminal.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mortise::{Answer, Approver, Question};
use mortise_tui::outlet;
use mortise_tui::statement::{self, Part};
use rustix::termios::{QueueSelector, tcflush, tcgetwinsize};

use crate::terminal::{note, say};

const POLL_TIME: Duration = Duration::from_millis(20);

struct TerminalApprover;

/// `None` unless somebody can both see the question and answer it.
pub fn at_terminal() -> Option<Arc<dyn Approver>> {
    (io::stdin().is_terminal() && io::stderr().is_terminal())
        .then(|| Arc::new(TerminalApprover) as _)
}

#[async_trait]
impl Approver for TerminalApprover {
    async fn ask(&self, question: &Question) -> Answer {
        let once_only = question.once_only;
        let lines = statement::of(question).into_iter().map(|(part, text)| match part {
            Part::Heading => text,
            Part::Argument | Part::Capability => format!("  {text}"),
            Part::Line => format!("  │ {text}"),
            Part::Warning => format!("    {text}"),
        });
        let statement = lines.collect::<Vec<_>>().join("\n");
        say(&format!("\n{statement}\n"));
        warn_if_scrolled(&statement);
        let lasting = if once_only { "" } else { ", for this [r]un, [a]lways," };
        loop {
            match prompt(&format!("Allow [o]nce{lasting} or [N]o? ")).await.as_str() {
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

/// Says so if the start of `text`, which was just printed, will be off the screen at the prompt.
pub fn warn_if_scrolled(text: &str) {
    let size = tcgetwinsize(io::stderr()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    let (columns, rows) = size.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into()));
    if statement::height(text, columns) >= rows {
        say("This is taller than the screen. Scroll up, and read it from its start.\n");
    }
}

/// Asks, and gives the answer in lower case. What was typed before the question reached the
/// terminal is no answer to it.
pub async fn prompt(question: &str) -> String {
    _ = outlet::stderr().flush().await;
    _ = tcflush(io::stdin(), QueueSelector::IFlush);
    say(question);
    next_line().await.trim().to_lowercase()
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
