//! Loading plugins, and the path that their calls take.

mod authoring;
mod backtraces;
mod cache;
mod calls;
mod compiling;
mod conformance;
mod download;
mod examples_rust;
mod hooks;
mod install;
mod limits;
mod loading;
mod lock;
mod nested;
mod plain;
mod programs;
mod registries;
mod reload;
mod repair;
