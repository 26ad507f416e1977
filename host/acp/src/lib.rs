//! Serves editors over the Agent Client Protocol, at version 1.
