//! The interactive terminal. It renders the driver's updates, and sends it actions and answers.
//!
//! `ui` waits for the user, `updates` and `transcript` turn what happens into rows, and `screen`
//! draws those.

mod app;
mod archive;
mod bell;
mod completion;
mod editor;
mod keyboard;
mod line;
mod markdown;
mod menu;
pub mod outlet;
mod picker;
mod question;
mod screen;
mod search;
mod signals;
pub mod statement;
mod status;
pub mod text;
mod theme;
mod transcript;
mod tty;
mod ui;
mod updates;

pub use crate::app::run;
pub use crate::transcript::NestedCalls;
