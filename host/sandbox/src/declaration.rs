//! What a file says that it offers, which can be read with no compiler.
//!
//! `mortise plugin build` puts what `init` registered in a custom section. That is the plugin's own
//! word just as `init`'s is, and passes the same checks.

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::{Parser, Payload};

use crate::Registration;
use crate::registry::{Check, Registry};

const SECTION: &str = "mortise:registrations";
const FORMAT: u32 = 1;

pub enum Declaration {
    /// A `wasi:cli` component, or a program for WASI preview 1.
    Command,
    Plugin(Vec<Registration>),
}

#[derive(Serialize, Deserialize)]
struct Section {
    version: u32,
    registrations: Vec<Registration>,
}

impl Declaration {
    /// `None` if only running the file will tell. `check` judges each registration.
    pub fn read(wasm: &[u8], check: Check) -> Result<Option<Self>> {
        let Ok(outline) = Outline::of(wasm) else { return Ok(None) };
        if !outline.is_plugin {
            return Ok(outline.is_program.then_some(Self::Command));
        }
        let section = outline.section.and_then(|json| serde_json::from_slice::<Section>(json).ok());
        let Some(section) = section.filter(|it| it.version == FORMAT) else { return Ok(None) };
        let mut registry = Registry::new(check);
        let added = section.registrations.into_iter().try_for_each(|one| registry.add(one));
        let accepted = added.and(registry.accepted).map_err(|cause| anyhow!(cause))?;
        Ok((!accepted.is_empty()).then_some(Self::Plugin(accepted)))
    }

    /// Adds the section at the end, which leaves the component's machine code as it was.
    pub fn append(wasm: &mut Vec<u8>, registrations: Vec<Registration>) -> Result<()> {
        let json = serde_json::to_vec(&Section { version: FORMAT, registrations })?;
        CustomSection { name: SECTION.into(), data: json.into() }.append_to_component(wasm);
        Ok(())
    }
}

/// The file's own sections, without those of the modules and components in it.
#[derive(Default)]
struct Outline<'a> {
    section: Option<&'a [u8]>,
    is_plugin: bool,
    is_program: bool,
}

impl<'a> Outline<'a> {
    fn of(wasm: &'a [u8]) -> wasmparser::Result<Self> {
        let mut outline = Self::default();
        let mut depth = 0;
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                _ if depth > 1 => {}
                Payload::CustomSection(it) if it.name() == SECTION => {
                    outline.section = Some(it.data())
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        outline.is_program |= export?.name == "_start";
                    }
                }
                Payload::ComponentExportSection(exports) => {
                    for export in exports {
                        let name = export?.name.name;
                        outline.is_plugin |= name.starts_with("mortise:");
                        outline.is_program |= name.starts_with("wasi:cli/run@0.2.");
                    }
                }
                _ => {}
            }
        }
        Ok(outline)
    }
}
