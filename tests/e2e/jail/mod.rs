//! Native programs in the jail.
#![cfg(target_os = "linux")]

mod escapes;
mod exec;
mod files;
mod git;
mod git_questions;
mod git_setups;
mod jobs;
mod lifetime;
mod limits;
mod mirrors;
mod network;
mod new_repositories;
mod new_secrets;
pub mod person;
pub mod run;
mod secrets;
mod served;
mod set_up;
mod toolchains;
mod tracked;
mod unavailable;
