//! For plugin authors: starting a project, building it, and checking what it registers.

mod check;
mod kit;
mod language;
mod project;
mod toolchain;

pub use check::{Finding, Severity, breadth, check};
pub use language::Language;
pub use project::Project;
pub use toolchain::toolchains;
