//! The interactive terminal. It renders a conversation's events, and has no agent logic.
//!
//! `app` does what the user asks, `ui` waits for them, `transcript` turns events into rows, and
//! `screen` draws those.

mod app;
mod commands;
mod completion;
mod composing;
mod editor;
mod keyboard;
mod line;
mod markdown;
mod menu;
pub mod outlet;
mod question;
mod screen;
mod shell;
mod signals;
pub mod statement;
mod status;
pub mod text;
mod theme;
mod transcript;
mod tty;
mod ui;

pub use crate::app::run;
