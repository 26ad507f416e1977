//! Makes a `wasi:cli` component of a program that was built for WASI preview 1.

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as PREVIEW1,
    WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER as ADAPTER,
};
use wasm_encoder::SectionId;
use wasmparser::{Parser, Payload};
use wit_component::ComponentEncoder;

use super::go;
use super::module::{Sections, encoded};

const INVALID: &str = "it is not a valid WebAssembly module; build or download it again";

pub(super) fn adapt(module: &[u8]) -> Result<Vec<u8>> {
    check_interface(module)?;
    let mut sections = Sections::of(module).context(INVALID)?;
    keep_exit_status(&mut sections);
    if go::is_its_work(module) {
        go::make_room(module, &mut sections).context(
            "this version of Mortise does not know the layout of its Go runtime; upgrade Mortise, \
             or build it with Go 1.26",
        )?;
    }
    let encode = || {
        ComponentEncoder::default().module(&sections.finish())?.adapter(PREVIEW1, ADAPTER)?.encode()
    };
    encode().context(INVALID)
}

fn check_interface(module: &[u8]) -> Result<()> {
    let mut has_start = false;
    for payload in Parser::new(0).parse_all(module) {
        match payload.context(INVALID)? {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import.context(INVALID)?;
                    ensure!(
                        import.module == PREVIEW1,
                        "it is a core WebAssembly module that imports `{:.100}` from `{:.100}`, \
                         which is no part of WASI; build it for wasip1 or wasip2",
                        import.name,
                        import.module
                    );
                }
            }
            Payload::ExportSection(exports) => {
                has_start = exports.into_iter().any(|it| it.is_ok_and(|it| it.name == "_start"));
            }
            _ => {}
        }
    }
    ensure!(
        has_start,
        "it is a core WebAssembly module with no `_start`, and so not a program; build a library \
         for wasm32-wasip2"
    );
    Ok(())
}

/// The adapter's `proc_exit` turns every failure into 1. WASI 0.2 has a function of the same core
/// type that keeps the status, so the program imports that instead.
fn keep_exit_status(sections: &mut Sections<'_>) {
    let Some(imports) = sections.get_mut(SectionId::Import) else { return };
    let old = [encoded(PREVIEW1), encoded("proc_exit")].concat();
    let new = [encoded("wasi:cli/exit@0.2.12"), encoded("exit-with-code")].concat();
    let mut renamed = Vec::new();
    let mut copied = 0;
    for found in memmem::find_iter(imports, &old) {
        renamed.extend_from_slice(&imports[copied..found]);
        renamed.extend_from_slice(&new);
        copied = found + old.len();
    }
    imports.splice(..copied, renamed);
}
