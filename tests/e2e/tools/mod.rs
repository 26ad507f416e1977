//! The bundled tools.

mod agent;
mod change;
mod documents;
mod encodings;
mod fetch;
mod ignored;
mod lost_work;
mod names;
mod pdf_layout;
mod read;
mod sales;
mod search;
mod shared_search;
mod sql;
mod time;

pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}
