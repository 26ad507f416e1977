//! The `bash` tool.

mod corpus;
mod generated;
mod reference;
mod tool;

const NO_EXEC: &[&str] = &["--deny", "exec:*"];
