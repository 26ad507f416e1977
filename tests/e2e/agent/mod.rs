//! Models, the loop, sessions and prompts.
//!
//! A test whose name starts like `s1_` or `t3_` replays one of the faults that `docs/requests.md` and
//! `docs/sessions.md` list.

mod agent_files;
mod answers;
mod attachments;
mod caching;
mod catalogue;
mod compaction;
mod conversation;
mod cost;
mod crash;
mod failures;
mod images;
mod instructions;
mod keys;
mod limits;
mod mending;
mod mock;
mod optional;
mod overflow;
mod pipes;
mod print;
mod prompts;
mod providers;
mod requests;
mod sessions;
mod streams;
mod strict;
mod thinking;
mod windows;
mod wire;
