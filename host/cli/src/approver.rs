//! Asks questions at a plain terminal, a line at a time.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mortise::driver::{Choice, Controller, Dialog, DialogKind, PermissionRequest, Response};
use mortise::{Answer, Approver, Inquiry, InquiryReply, Question, ToolCall};
use mortise_tui::outlet;
use mortise_tui::statement::{self, Part};
use rustix::termios::{QueueSelector, tcflush, tcgetwinsize};
use tokio::sync::watch;

use crate::terminal::{note, one_line, say};

const POLL_TIME: Duration = Duration::from_millis(20);

/// For commands that call tools with no driver.
struct TerminalApprover {
    /// The call that the user is making by hand, which any other is beneath.
    root: Option<Arc<ToolCall>>,
}

/// `None` unless somebody can both see the question and answer it.
pub fn at_terminal(root: Option<&ToolCall>) -> Option<Arc<dyn Approver>> {
    (io::stdin().is_terminal() && io::stderr().is_terminal())
        .then(|| Arc::new(TerminalApprover { root: root.cloned().map(Arc::new) }) as _)
}

#[async_trait]
impl Approver for TerminalApprover {
    async fn ask(&self, question: &Question) -> Answer {
        let is_nested = question.call.as_ref().is_some_and(|call| call.parent.is_some());
        let callers = self.root.iter().filter(|_| is_nested).cloned().collect();
        permit(&PermissionRequest { question: question.clone(), callers }).await
    }

    async fn inquire(&self, inquiry: &Inquiry) -> Option<InquiryReply> {
        choose(&inquiry.into()).await.into_reply()
    }

    fn warn(&self, message: &str) {
        note(&format!("warning: {message}"));
    }
}

/// Asks whichever of the driver's dialogs is `open`, for as long as that can change.
pub async fn answer_dialogs(mut open: watch::Receiver<Option<Dialog>>, controller: &Controller) {
    loop {
        let dialog = open.borrow_and_update().clone();
        let answering = async {
            if let Some(Dialog { id, kind }) = dialog {
                let response = match kind {
                    DialogKind::Permission(request) => Response::Permission(permit(&request).await),
                    DialogKind::Choice(choice) | DialogKind::Inquiry(choice) => {
                        choose(&choice).await
                    }
                };
                if let Err(error) = controller.respond(id, response) {
                    note(&format!("warning: {error}"));
                }
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            changed = open.changed() => if changed.is_err() { return },
            () = answering => {}
        }
    }
}

async fn permit(request: &PermissionRequest) -> Answer {
    let lines = statement::of(request).into_iter().map(|(part, text)| match part {
        Part::Heading | Part::Remark => text,
        Part::Argument | Part::Capability => format!("  {text}"),
        Part::Line => format!("  │ {text}"),
        Part::Warning => format!("    {text}"),
    });
    let statement = lines.collect::<Vec<_>>().join("\n");
    say(&format!("\n{statement}\n"));
    warn_if_scrolled(&statement);
    let offered = request.question.answers();
    for answer in &offered {
        match answer {
            Answer::DirectoryForRun | Answer::DirectoryAlways | Answer::Empty => {
                say(&format!("  {}: {}\n", name(answer), statement::wording(answer).0));
            }
            Answer::NoBecause(_) => say("  no WHY: Deny, and tell the model why\n"),
            _ => {}
        }
    }
    let lasting = if request.question.once_only { "" } else { ", for this [r]un, [a]lways," };
    loop {
        let typed = ask_line(&format!("Allow [o]nce{lasting} or [N]o? ")).await;
        let (word, reason) = typed.split_once([' ', ',']).unwrap_or((&typed, ""));
        let word = match (word.to_lowercase().as_str(), reason.trim()) {
            ("" | "n" | "no", "") => return Answer::No,
            ("n" | "no", reason) if request.question.call.is_some() => {
                return Answer::NoBecause(reason.into());
            }
            ("o" | "y" | "yes", "") => "once".into(),
            ("r", "") => "run".into(),
            ("a", "") => "always".into(),
            (word, "") => word.to_owned(),
            _ => continue,
        };
        if let Some(answer) = offered.iter().find(|answer| name(answer) == word) {
            return answer.clone();
        }
    }
}

/// What a person types for an answer, and a client sends.
pub fn name(answer: &Answer) -> &'static str {
    match answer {
        Answer::No => "no",
        Answer::NoBecause(_) => "no-because",
        Answer::Once => "once",
        Answer::Run => "run",
        Answer::Always => "always",
        Answer::DirectoryForRun => "directory-run",
        Answer::DirectoryAlways => "directory-always",
        Answer::Empty => "empty",
    }
}

async fn choose(Choice { title, items, takes_text, .. }: &Choice) -> Response {
    for (number, item) in (1..).zip(items) {
        say(&(one_line(format!("{number:4}. {}  {}", item.label, item.detail).trim_end()) + "\n"));
    }
    loop {
        let typed = ask_line(&format!("? {} ", one_line(title))).await;
        match typed.parse::<usize>() {
            _ if typed.is_empty() && !items.is_empty() => return Response::Cancel,
            Ok(number) if (1..=items.len()).contains(&number) => return Response::Item(number - 1),
            _ if *takes_text => return Response::Text(typed),
            _ => say("Give a number from the list, or nothing to cancel.\n"),
        }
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

/// Asks, and gives the answer in lower case.
pub async fn prompt(question: &str) -> String {
    ask_line(question).await.to_lowercase()
}

/// What was typed before the question reached the terminal is no answer to it.
async fn ask_line(question: &str) -> String {
    _ = outlet::stderr().flush().await;
    _ = tcflush(io::stdin(), QueueSelector::IFlush);
    say(question);
    next_line().await.trim().into()
}

/// Polls, because a thread left blocked in `read` by an abandoned question would take the answer
/// to the next one.
async fn next_line() -> String {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let stdin = io::stdin();
    while poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&Timespec::default())) == Ok(0) {
        tokio::time::sleep(POLL_TIME).await;
    }
    let mut line = [0; 4096];
    let length = rustix::io::read(&stdin, &mut line).unwrap_or(0);
    String::from_utf8_lossy(&line[..length]).into_owned()
}
