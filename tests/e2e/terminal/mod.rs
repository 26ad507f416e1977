//! The interactive terminal, as tmux shows it.

mod commands;
mod conversation;
mod day;
mod editor;
mod exits;
mod first_run;
mod history;
mod limits;
mod log;
mod nested;
mod plugins;
mod questions;
mod rendering;
mod setup;
pub mod support;
mod undo;
mod waiting;
