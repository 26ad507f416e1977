//! What the model is told: the history, its view for this turn, and the layers of the prompt.

mod briefing;
mod compaction;
mod context;
mod format;
mod log;
mod mend;
pub mod prompt;
mod replay;
mod scan;
mod session;
mod shelf;
mod tree;

pub use briefing::{Briefing, Section};
pub use compaction::CompactionSettings;
pub use format::Header;
pub use session::{Choices, Session, SessionWindow, StoredEntry, ToSummarise, TreeMessage};
pub use shelf::{Listing, Shelf, Stray};
