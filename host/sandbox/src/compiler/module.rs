//! A core module as a list of sections, for small changes that leave its code as it is.

use std::borrow::Cow;

use anyhow::{Context, Result};
use wasm_encoder::{Encode, RawSection, SectionId};
use wasmparser::{BinaryReader, Parser};

pub(super) struct Sections<'a>(Vec<(u8, Cow<'a, [u8]>)>);

impl<'a> Sections<'a> {
    pub(super) fn of(module: &'a [u8]) -> Result<Self> {
        let mut sections = Vec::new();
        for payload in Parser::new(0).parse_all(module) {
            if let Some((id, range)) = payload?.as_section() {
                sections.push((id, module.get(range).context("it is cut short")?.into()));
            }
        }
        Ok(Self(sections))
    }

    pub(super) fn get_mut(&mut self, id: SectionId) -> Option<&mut Vec<u8>> {
        let (_, contents) = self.0.iter_mut().find(|(found, _)| *found == id as u8)?;
        Some(contents.to_mut())
    }

    /// Adds an entry to a section, and returns how many were there before.
    pub(super) fn append(&mut self, id: SectionId, entry: &[u8]) -> Result<u32> {
        let contents = self.get_mut(id).with_context(|| format!("it has no {id:?} section"))?;
        let mut reader = BinaryReader::new(contents, 0);
        let count = reader.read_var_u32()?;
        let count_bytes = reader.current_position();
        contents.splice(..count_bytes, encoded(count.saturating_add(1)));
        contents.extend_from_slice(entry);
        Ok(count)
    }

    pub(super) fn insert_after(&mut self, before: SectionId, id: SectionId, contents: Vec<u8>) {
        let place = self.0.iter().position(|(found, _)| *found == before as u8);
        self.0.insert(place.map_or(0, |place| place + 1), (id as u8, contents.into()));
    }

    pub(super) fn finish(&self) -> Vec<u8> {
        let mut module = wasm_encoder::Module::new();
        for (id, data) in &self.0 {
            module.section(&RawSection { id: *id, data });
        }
        module.finish()
    }
}

pub(super) fn encoded(value: impl Encode) -> Vec<u8> {
    let mut bytes = Vec::new();
    value.encode(&mut bytes);
    bytes
}
