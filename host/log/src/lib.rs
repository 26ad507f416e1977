//! The log. Mortise's crates write to it with `tracing`'s macros.
//!
//! No event may hold a key, a header, a variable's value, a program's arguments or a URL's query. An
//! event can quote a server or a path, though, which may repeat one. So whoever comes to hold a
//! secret calls [`conceal`], and each line is searched before it is written.

mod or_log;
mod secrets;
mod subscriber;

pub use tracing::level_filters::LevelFilter;

pub use self::or_log::OrLog;
pub use self::secrets::{conceal, conceal_url};
pub use self::subscriber::{is_on, relay, start, start_for_relay};
