//! The file tools, one to a module.

mod document;
mod edit;
mod find;
mod glob;
mod grep;
mod ignored;
mod line_breaks;
mod listing;
mod ls;
mod read;
mod target;
mod unseen;
mod walk;
mod write;
