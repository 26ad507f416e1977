//! Reads exports into SQLite, and writes rows as exports.
