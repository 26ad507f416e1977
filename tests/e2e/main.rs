//! Tests through the binary, with real components, databases, servers and terminals.

mod support;
