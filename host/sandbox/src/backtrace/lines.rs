//! From offsets in a component to places in its source, by the DWARF that its modules carry.

use std::collections::HashMap;
use std::ops::Range;

use addr2line::Context;
use addr2line::gimli::{self, Dwarf, EndianSlice, LittleEndian};
use anyhow::Result;
use wasmparser::{Parser, Payload};

use super::Frame;

/// More functions than this are not inlined into one another in earnest.
const MAX_INLINED: usize = 64;

/// For each offset, its function and those that it was inlined into, or nothing if it is unknown.
pub(crate) fn locate(component: &[u8], offsets: &[usize]) -> Result<Vec<Vec<Frame>>> {
    let mut found = vec![Vec::new(); offsets.len()];
    let mut offsets = offsets.to_vec();
    let mut code = 0..0;
    let mut sections = HashMap::new();
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::Version { .. } => sections.clear(),
            Payload::CodeSectionStart { range, .. } => code = range,
            // A trap on entry is reported before the first instruction, where no line starts.
            Payload::CodeSectionEntry(body) => {
                for offset in offsets.iter_mut().filter(|offset| body.range().contains(*offset)) {
                    *offset = body.get_operators_reader()?.original_position().max(*offset);
                }
            }
            Payload::CustomSection(section) => _ = sections.insert(section.name(), section.data()),
            Payload::End(_) => {
                locate_in(&sections, std::mem::take(&mut code), &offsets, &mut found)?;
            }
            _ => {}
        }
    }
    Ok(found)
}

/// Fills in the offsets that lie in one module's `code`, from which DWARF counts its addresses.
fn locate_in(
    sections: &HashMap<&str, &[u8]>,
    code: Range<usize>,
    offsets: &[usize],
    found: &mut [Vec<Frame>],
) -> Result<(), gimli::Error> {
    if !offsets.iter().any(|offset| code.contains(offset)) {
        return Ok(());
    }
    let context = Context::from_dwarf(Dwarf::load(|id| {
        let bytes = sections.get(id.name()).copied().unwrap_or_default();
        Ok::<_, gimli::Error>(EndianSlice::new(bytes, LittleEndian))
    })?)?;
    for (offset, found) in offsets.iter().zip(found).filter(|(offset, _)| code.contains(*offset)) {
        let mut frames = context.find_frames((offset - code.start) as u64).skip_all_loads()?;
        while let Some(frame) = frames.next()?
            && found.len() < MAX_INLINED
        {
            let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            let file = frame.location.as_ref().and_then(|location| location.file);
            let line = frame.location.as_ref().and_then(|location| location.line);
            found.push(Frame::new(&name.unwrap_or_default(), file, line));
        }
    }
    Ok(())
}
