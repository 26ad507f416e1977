//! Refuses JSON that would take far more memory once parsed than its length suggests.

use anyhow::{Result, ensure};

/// Two bytes of text, as in `0,`, can become a few hundred in memory.
const MAX_VALUES: usize = 1_000_000;

/// Counts the items of arrays and the members of objects, without parsing.
pub fn check_json_width(json: &[u8]) -> Result<()> {
    if json.len() <= MAX_VALUES {
        return Ok(());
    }
    let (mut bytes, mut values, mut is_quoted) = (json.iter(), 0, false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => _ = bytes.next(),
            b',' | b'[' | b'{' if !is_quoted => values += 1,
            _ => {}
        }
        ensure!(values <= MAX_VALUES, "it holds over {MAX_VALUES} JSON values; send it in parts");
    }
    Ok(())
}
