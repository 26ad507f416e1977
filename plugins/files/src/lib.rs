//! The file tools, one to a module.

mod document;
mod edit;
mod encoding;
mod find;
mod glob;
mod grep;
mod ignored;
mod line_breaks;
mod listing;
mod look_alike;
mod ls;
mod page;
mod read;
mod survey;
mod target;
mod unseen;
mod walk;
mod write;
