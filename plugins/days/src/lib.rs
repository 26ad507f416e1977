//! Reads dates as people and spreadsheets write them.
