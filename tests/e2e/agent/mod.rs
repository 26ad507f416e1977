//! Models, the loop, sessions and prompts.
//!
//! A test whose name starts like `s1_` or `t3_` replays one of the faults that `docs/models.md` and
//! `docs/sessions.md` list.

mod compaction;
mod conversation;
mod crash;
mod failures;
mod limits;
mod mock;
mod pipes;
mod print;
mod prompts;
mod providers;
mod requests;
mod sessions;
mod streams;
mod thinking;
mod wire;
