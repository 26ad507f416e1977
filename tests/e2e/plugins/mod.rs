//! Loading plugins, and the path that their calls take.

mod cache;
mod calls;
mod hooks;
mod loading;
