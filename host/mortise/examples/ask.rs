//! Runs one prompt with the user's model, plugins and rules, and streams the answer.
//!
//! `cargo run --example ask -- 'What is in this directory?'`

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result};
use mortise::{Config, Conversation, Delta, Event, Home, Message, SessionChoice, Setup};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    mortise::compile_if_asked();
    let prompt = std::env::args().nth(1).context("give a prompt")?;
    let home = Home::locate()?;
    let config = Config::load(&home)?;
    let setup = Setup { session: SessionChoice::Unsaved, ..Setup::default() };

    let mut agent = Conversation::open(&home, &config, setup, Arc::new(show), &|_| {}).await?;
    agent.prompt(Message::user(prompt)).await?;
    println!();
    Ok(())
}

fn show(event: Event<'_>) {
    match event {
        Event::MessageUpdate(Delta::Text { text, .. }) => {
            // A model's text must not be able to command the terminal.
            print!("{}", text.replace(|c: char| c.is_control() && c != '\n', " "));
            _ = std::io::stdout().flush();
        }
        Event::ToolExecutionStart(call) => eprintln!("calling {:?}", call.name),
        _ => {}
    }
}
