//! How deep and how wide JSON from outside may be.

use serde_json::Value;

/// JSON parsers stop at about twice this, and a value must still be readable inside a session entry.
pub const MAX_JSON_DEPTH: usize = 64;

/// Two bytes of text, as in `0,`, can become a few hundred in memory.
pub const MAX_JSON_VALUES: usize = 1_000_000;

/// How many arrays and objects deep `value` goes.
pub fn json_depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(json_depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(json_depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[derive(Debug, thiserror::Error)]
#[error("it holds over {MAX_JSON_VALUES} JSON values; send it in parts")]
pub struct TooWide;

/// Refuses JSON that would take far more memory once parsed than its length suggests.
pub fn check_json_width(json: &[u8]) -> Result<(), TooWide> {
    let is_wide = json.len() > MAX_JSON_VALUES && JsonShape::of(json).values > MAX_JSON_VALUES;
    if is_wide { Err(TooWide) } else { Ok(()) }
}

/// Follows JSON text as it arrives, without parsing it or looking at any byte twice.
#[derive(Default)]
pub struct JsonShape {
    /// Within arrays and objects. An empty one counts as holding one.
    pub values: usize,
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl JsonShape {
    pub fn of(json: &[u8]) -> Self {
        let mut shape = Self::default();
        shape.add(json);
        shape
    }

    pub fn add(&mut self, json: &[u8]) {
        for &byte in json {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => self.is_escaped = byte == b'\\',
                b'[' | b'{' => (self.depth, self.values) = (self.depth + 1, self.values + 1),
                b']' | b'}' => self.depth = self.depth.saturating_sub(1),
                b',' => self.values += 1,
                _ => {}
            }
        }
    }

    /// An array or object has been opened, and closed again.
    pub fn is_whole(&self) -> bool {
        self.values > 0 && self.depth == 0
    }
}
