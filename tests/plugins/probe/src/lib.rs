//! A plugin that declares broadly and tries whatever a test tells it to.

mod calls;
mod crew;
mod files;
mod misbehave;
mod reach;
mod serve;
