//! The capability grammar and every decision made on it. Nothing here does I/O: decisions are
//! about paths that [`resolve`] has made absolute and free of symbolic links.
//!
//! A tool has a right when it declared it, the most specific matching rule allows it (a tie
//! denies), and no default protection stands in the way.

mod address;
mod capability;
mod host;
mod path;
mod policy;
mod protection;
mod resolve;
mod rule;
mod scratch;

pub use address::{NoPublicAddress, is_public, public_addresses};
pub use capability::{Capability, Name, ParseError, is_name};
pub use host::{HostPattern, Hosts};
pub use path::Tree;
pub use policy::{Permit, Phase, Policy, Refusal};
pub use protection::{ENV_EXAMPLES, GIT_CONTROLS, Protection, Protections, is_env_file};
pub use resolve::{Disk, resolve};
pub use rule::{Effect, Rule, UserRule};
pub use scratch::{ScratchMap, TMP, entry_of_tmp};
