//! Tells the files whose text takes a parser. The bundled command `document-text` is that parser.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Document {
    Pdf,
    /// A ZIP archive or an old Office file. Only the parser can tell whether it holds sheets.
    Workbook,
    /// Jupyter's. It is JSON, and so can also be read as it is.
    Notebook,
}

impl Document {
    /// Takes a document on standard input and prints its text, or says on standard error why not.
    pub const COMMAND: &str = "document-text";
    pub const MAX_BYTES: usize = 64 << 20;

    /// What a file is, by its first bytes and its name.
    pub fn of(name: &Path, head: &[u8]) -> Option<Self> {
        let is_notebook = name.extension().is_some_and(|it| it.eq_ignore_ascii_case("ipynb"));
        Self::starting(head).or(is_notebook.then_some(Self::Notebook))
    }

    /// Whether a PDF or workbook is likely to have this name. Most ZIP archives are neither.
    pub fn is_binary_name(name: &Path) -> bool {
        let known = ["pdf", "xlsx", "xlsm", "xlsb", "xls", "ods"];
        name.extension().is_some_and(|it| known.iter().any(|known| it.eq_ignore_ascii_case(known)))
    }

    /// For bytes with no name, which are never taken for a notebook.
    pub fn starting(head: &[u8]) -> Option<Self> {
        // A careless server prints a mark or a blank line before the file.
        let unmarked = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head);
        if unmarked.trim_ascii_start().starts_with(b"%PDF-") {
            return Some(Self::Pdf);
        }
        let is_container = head.starts_with(b"PK\x03\x04") || head.starts_with(b"\xd0\xcf\x11\xe0");
        is_container.then_some(Self::Workbook)
    }
}
