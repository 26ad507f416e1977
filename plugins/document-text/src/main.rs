//! `document-text [FILE]` prints the text of a PDF, a spreadsheet or a notebook.
//!
//! It is a command so that it is compiled only when a document is first read. It prints as it goes,
//! so a reader that wants the first pages does not wait for the rest.

mod notebook;
mod pdf;
mod workbook;

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use mortise_text::Document;

const USAGE: &str = "usage: document-text [FILE]
Prints the text of a PDF, a spreadsheet or a Jupyter notebook.";

fn main() -> ExitCode {
    let mut out = BufWriter::with_capacity(32 << 10, io::stdout().lock());
    let outcome = run(&mut out);
    match outcome.and(out.flush().map_err(Into::into)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(out: &mut impl Write) -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let bytes = match &arguments[..] {
        [] => read(io::stdin())?,
        [path] if !path.starts_with('-') => {
            // WASI's C library starts every program in `/`.
            let directory = wasip2::cli::environment::initial_cwd().unwrap_or_default();
            let file = File::open(Path::new(&directory).join(path));
            read(file.with_context(|| format!("cannot open {path}"))?)?
        }
        _ => bail!("{USAGE}"),
    };
    match Document::starting(&bytes) {
        Some(Document::Pdf) => pdf::print(bytes, out),
        Some(Document::Workbook) => workbook::print(&bytes, out),
        Some(Document::Notebook) | None => notebook::print(&bytes, out),
    }
}

fn read(source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(Document::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= Document::MAX_BYTES,
        "it is over the limit of {} MiB for a document. Split it.",
        Document::MAX_BYTES >> 20
    );
    Ok(bytes)
}
