//! Makes room for the adapter in a Go program's memory.
//!
//! The adapter keeps its stack and state in the program's memory, and grows that to get them. Since
//! 1.24, Go's heap takes all that lies past the program's data, whoever grew it, and so overwrites
//! them. Here the recorded end of the data is moved up, and the adapter gets the gap.

use anyhow::{Context, Result, bail, ensure};
use memchr::memmem;
use wasm_encoder::{ConstExpr, ExportKind, Function, GlobalType, MemArg, SectionId, ValType};
use wasmparser::{DataKind, Operator, Parser, Payload};

use super::module::{Sections, encoded};

const PAGE_BYTES: u64 = 64 << 10;

/// The adapter takes one page for its stack and one for its state. Go's linker leaves 15 to spare.
const GAP_BYTES: u64 = 4 * PAGE_BYTES;

/// The start of `runtime.pcHeader`: its magic number since Go 1.20, padding, and two sizes.
const HEADER: [u8; 8] = [0xf1, 0xff, 0xff, 0xff, 0, 0, 1, 8];

/// `runtime.moduledata` has the bounds of the program's data within this many words.
const RECORD_WORDS: usize = 48;

/// Whether Go's own compiler made it. TinyGo shares its memory as C does.
pub(super) fn is_its_work(module: &[u8]) -> bool {
    Parser::new(0).parse_all(module).map_while(Result::ok).any(|payload| {
        matches!(payload, Payload::CustomSection(section) if section.name() == "producers"
            && memmem::find(section.data(), b"Go cmd/compile").is_some())
    })
}

pub(super) fn make_room(module: &[u8], sections: &mut Sections<'_>) -> Result<()> {
    let program = Program::read(module)?;
    let (address, end) = program.end_of_data().context("it has no record of its data")?;
    let gap = end.next_multiple_of(PAGE_BYTES);
    ensure!(gap + GAP_BYTES <= program.memory_bytes, "its memory has no pages to spare");

    let counter = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
    let counter = [encoded(counter), encoded(ConstExpr::i32_const(i32::try_from(gap)?))].concat();
    let next_free = sections.append(SectionId::Global, &counter)?;

    // As `cabi_realloc(old, old_size, alignment, size)`. The adapter asks only for whole new pages.
    let mut allocate = Function::new([]);
    let mut code = allocate.instructions();
    code.global_get(next_free);
    code.global_get(next_free).local_get(3).i32_add().global_set(next_free).end();
    let allocate = program.add_function(sections, &[ValType::I32; 4], &[ValType::I32], allocate)?;
    let export = [encoded("cabi_realloc"), encoded(ExportKind::Func), encoded(allocate)].concat();
    sections.append(SectionId::Export, &export)?;

    let mut move_end = Function::new([]);
    let mut code = move_end.instructions();
    code.i32_const(0).i64_const(i64::try_from(gap + GAP_BYTES)?);
    code.i64_store(MemArg { offset: address, align: 3, memory_index: 0 }).end();
    let move_end = program.add_function(sections, &[], &[], move_end)?;
    sections.insert_after(SectionId::Export, SectionId::Start, encoded(move_end));
    Ok(())
}

#[derive(Default)]
struct Program {
    /// Go imports nothing but functions.
    imports: u32,
    memory_bytes: u64,
    /// Its memory at the start, as far as the last byte that is set.
    image: Vec<u8>,
}

impl Program {
    fn read(module: &[u8]) -> Result<Self> {
        let mut program = Self::default();
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::ImportSection(imports) => program.imports = imports.count(),
                Payload::MemorySection(memories) => {
                    let memory = memories.into_iter().next().context("it has no memory")??;
                    program.memory_bytes = memory.initial.saturating_mul(PAGE_BYTES);
                }
                Payload::DataSection(segments) => {
                    for segment in segments {
                        let segment = segment?;
                        let DataKind::Active { offset_expr, .. } = segment.kind else { continue };
                        let Operator::I32Const { value } =
                            offset_expr.get_operators_reader().read()?
                        else {
                            bail!("its data has no fixed address");
                        };
                        let start = usize::try_from(value)?;
                        let end = start + segment.data.len();
                        ensure!(
                            end as u64 <= program.memory_bytes,
                            "its data is outside its memory"
                        );
                        program.image.resize(program.image.len().max(end), 0);
                        program.image[start..end].copy_from_slice(segment.data);
                    }
                }
                _ => {}
            }
        }
        Ok(program)
    }

    /// The address and value of `runtime.firstmoduledata.end`. That record starts with pointers to
    /// the header and to the table just after it, and `end` is the last of its highest addresses.
    fn end_of_data(&self) -> Option<(u64, u64)> {
        let words = self.image.as_chunks::<8>().0;
        let word = |index: usize| words.get(index).map_or(0, |bytes| u64::from_le_bytes(*bytes));
        let starts_record = |&index: &usize| {
            let header = word(index);
            usize::try_from(header / 8).is_ok_and(|at| words.get(at) == Some(&HEADER))
                && (header + 1..header + 256).contains(&word(index + 1))
        };
        let record = (0..words.len()).find(starts_record)?;
        let fields = (record..record + RECORD_WORDS).map(|index| (index as u64 * 8, word(index)));
        fields.filter(|&(_, value)| value <= self.memory_bytes).max_by_key(|&(_, value)| value)
    }

    /// Returns its index.
    fn add_function(
        &self,
        sections: &mut Sections<'_>,
        parameters: &[ValType],
        results: &[ValType],
        body: Function,
    ) -> Result<u32> {
        const FUNCTION_TYPE: u8 = 0x60;
        let signature = [vec![FUNCTION_TYPE], encoded(parameters), encoded(results)].concat();
        let signature = sections.append(SectionId::Type, &signature)?;
        sections.append(SectionId::Function, &encoded(signature))?;
        Ok(self.imports + sections.append(SectionId::Code, &encoded(body))?)
    }
}
