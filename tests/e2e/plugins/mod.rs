//! Loading plugins, and the path that their calls take.

mod authoring;
mod cache;
mod calls;
mod conformance;
mod download;
mod hooks;
mod install;
mod limits;
mod loading;
mod nested;
mod reload;
mod repair;
