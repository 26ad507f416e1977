//! Loading plugins, and the path that their calls take.

mod authoring;
mod cache;
mod calls;
mod conformance;
mod hooks;
mod install;
mod loading;
mod reload;
