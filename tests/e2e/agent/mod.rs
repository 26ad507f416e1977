//! Models, the loop, sessions and prompts.
