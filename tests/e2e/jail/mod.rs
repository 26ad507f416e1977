//! Native programs in the jail.
#![cfg(target_os = "linux")]

mod escapes;
mod exec;
mod files;
mod git;
mod lifetime;
mod network;
mod person;
mod run;
mod secrets;
mod toolchains;
