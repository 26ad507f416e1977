//! `subagent` and `ask_user`. Every first request holds their words, so those are few.

mod ask_user;
mod subagent;
