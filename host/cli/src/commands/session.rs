//! `mortise session`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use mortise::{Home, Message, Session, Sessions, TreeMessage};

use crate::export;
use crate::terminal::{gist, note, one_line, print};

const GIST_CHARACTERS: usize = 70;

#[derive(Subcommand)]
pub enum SessionCommand {
    /// Show this directory's sessions, the latest first
    List,
    /// Show a session's messages and branches, with the ids that --from takes
    Tree {
        /// The latest by default
        #[arg(value_name = "FILE|ID")]
        name: Option<PathBuf>,
    },
    /// Write a session's current branch as one web page, which needs no other file
    Export {
        /// The latest by default
        #[arg(value_name = "FILE|ID")]
        name: Option<PathBuf>,
        /// Where to write it, or - for standard output; mortise-session-ID.html by default
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

pub fn run(home: &Home, command: SessionCommand) -> Result<ExitCode> {
    let sessions = Sessions::of(home, None)?;
    let peek = |name: Option<PathBuf>| {
        let session = sessions.peek(name.as_deref())?;
        session.warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
        anyhow::Ok(session)
    };
    match command {
        SessionCommand::List => {
            for session in sessions.list() {
                let time = TimeZone::system().to_datetime(Timestamp::try_from(session.modified)?);
                print(&format!(
                    "{}  {}  {}",
                    one_line(&session.id),
                    time.strftime("%F %R"),
                    gist(&session.title, GIST_CHARACTERS)
                ))?;
            }
        }
        SessionCommand::Tree { name } => tree(&peek(name)?)?,
        SessionCommand::Export { name, output } => match output.as_deref() {
            Some(path) if path == "-" => print(&export::page(&peek(name)?))?,
            path => print(&export::save(&peek(name)?, path)?.to_string_lossy())?,
        },
    }
    Ok(ExitCode::SUCCESS)
}

/// In the order of writing, with a line wherever that leaves the message above.
fn tree(session: &Session) -> Result<()> {
    let mut previous = None;
    for TreeMessage { id, parent_id, is_current, message } in session.messages() {
        if parent_id != previous {
            print(&one_line(&format!(
                "branch from {}",
                parent_id.as_deref().unwrap_or("the start")
            )))?;
        }
        let (role, calls) = match &message {
            Message::User(_) => ("user", String::new()),
            Message::Assistant(reply) => {
                ("assistant", reply.tool_calls().map(|call| format!("[{}] ", call.name)).collect())
            }
            Message::ToolResult(_) => ("result", String::new()),
        };
        let mark = if is_current { '*' } else { ' ' };
        print(&format!(
            "{mark} {}  {role:9}  {}",
            one_line(&id),
            gist(&(calls + &message.text()), GIST_CHARACTERS)
        ))?;
        previous = Some(id);
    }
    Ok(())
}
