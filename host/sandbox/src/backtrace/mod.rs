//! Where a plugin crashed, in its author's source. Its file is read for this only after a crash.

pub(crate) mod lines;

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use mortise_log::OrLog;
use serde::{Deserialize, Serialize};
use wasmtime::{FrameInfo, WasmBacktrace};

use crate::compiler::{CompileLimits, Job};

/// A panic alone is a dozen frames deep.
pub(crate) const CAPTURED_FRAMES: usize = 100;
const SHOWN_FRAMES: usize = 16;
const MAX_CHARACTERS: usize = 200;

/// The result waits for the lines.
const LOCATING: CompileLimits = CompileLimits { seconds: 5, mib: 1024 };

/// Parts of the paths of the standard libraries, of packages, and of the SDK.
const RUNTIME_PATHS: [&str; 9] = [
    "/rustc/",
    "/rust/deps/",
    "/rustlib/",
    "/registry/src/",
    "wasisdk:",
    "wasi-libc",
    "wasi-sysroot",
    "/.mortise/",
    "/sdk/rust/",
];

/// How the names of the same start.
const RUNTIME_NAMES: [&str; 14] = [
    "std::",
    "core::",
    "alloc::",
    "dlmalloc::",
    "panic_abort::",
    "wit_bindgen",
    "wasi_snapshot_preview1",
    "mortise_sdk::",
    "exports_mortise_",
    "rust_panic",
    "rust_begin_unwind",
    "signature_mismatch:",
    "__",
    "_start",
];

/// Such a plugin's frames are its interpreter's, which prints the author's itself.
const INTERPRETER_NAMES: [&str; 6] =
    ["_PyEval_", "componentize_py", "wit_dylib", "js::", "JS::", "JS_Call"];

/// Gives the bytes that a plugin was compiled from.
pub type Original = Arc<dyn Fn() -> Result<Vec<u8>> + Send + Sync>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Frame {
    function: String,
    file: Option<String>,
    line: Option<u32>,
}

impl Frame {
    fn new(symbol: &str, file: Option<&str>, line: Option<u32>) -> Self {
        let function = addr2line::demangle_auto(symbol.into(), None);
        Self { function: one_line(&function), file: file.map(one_line), line }
    }

    fn is_authors(&self) -> bool {
        let name = self.function.trim_start_matches(['<', '&']);
        let is_named_as_runtime = matches!(name, "" | "abort" | "exit" | "_Exit")
            // An export, as `package:name/interface#function`.
            || (name.contains('#') && !name.contains('{'))
            || RUNTIME_NAMES.iter().any(|start| name.starts_with(start));
        let is_in_runtime = |file: &String| RUNTIME_PATHS.iter().any(|part| file.contains(part));
        !is_named_as_runtime && !self.file.as_ref().is_some_and(is_in_runtime)
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{} ({file}:{line})", self.function),
            (Some(file), None) => write!(f, "{} ({file})", self.function),
            (None, _) => f.write_str(&self.function),
        }
    }
}

/// One line for each of the author's frames, innermost first. It blocks while the file is read.
pub(crate) fn describe(error: &wasmtime::Error, original: &Original) -> Vec<String> {
    let captured = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
    let name = |frame: &FrameInfo| Frame::new(frame.func_name().unwrap_or_default(), None, None);
    let named: Vec<_> = captured.iter().map(name).collect();
    let is_interpreter =
        |frame: &Frame| INTERPRETER_NAMES.iter().any(|start| frame.function.starts_with(start));
    // In a stripped file, only the glue that was added afterwards has names.
    let is_stripped = named.iter().filter(|it| it.function.is_empty()).count() * 2 >= named.len();
    if is_stripped || named.iter().any(is_interpreter) {
        return Vec::new();
    }

    let located = locate(captured, original).or_debug("find a crash's lines").unwrap_or_default();
    let mut frames = Vec::new();
    for (mut inlined, named) in located.into_iter().zip(&named) {
        // Clang's line tables name only the functions that have others inlined into them.
        if let Some(outermost) = inlined.last_mut().filter(|frame| frame.function.is_empty()) {
            outermost.function.clone_from(&named.function);
        }
        frames.extend(inlined);
    }
    frames.retain(|frame| frame.file.is_some() && frame.is_authors());
    if frames.is_empty() {
        frames = named.into_iter().filter(Frame::is_authors).collect();
    }
    let mut lines: Vec<_> = (frames.chunk_by(PartialEq::eq))
        .map(|run| match run {
            [only] => format!("at {only}"),
            _ => format!("at {}, repeatedly", run[0]),
        })
        .collect();
    if lines.len() > SHOWN_FRAMES {
        lines.truncate(SHOWN_FRAMES);
        lines.push("and more".into());
    }
    lines
}

fn locate(captured: &[FrameInfo], original: &Original) -> Result<Vec<Vec<Frame>>> {
    let offsets = captured.iter().map(|frame| frame.module_offset().unwrap_or(0)).collect();
    Ok(serde_json::from_slice(&Job::Locate(offsets).run(&original()?, LOCATING)?)?)
}

fn one_line(text: &str) -> String {
    text.chars().filter(|c| !c.is_control()).take(MAX_CHARACTERS).collect()
}
