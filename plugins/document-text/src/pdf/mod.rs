//! A PDF as the text of its pages. hayro runs each page's drawing, and this keeps the letters.

mod layout;
mod letters;
mod phrase;
mod table;

use std::fmt::Write as _;
use std::io::Write;

use anyhow::{Result, anyhow, ensure};
use hayro_interpret::hayro_syntax::{DecryptionError, LoadPdfError, Pdf};
use hayro_interpret::kurbo::Rect;
use hayro_interpret::{
    Context, InterpreterCache, InterpreterSettings, TransformExt, interpret_page,
};

use self::letters::Letters;
use self::table::Tables;

/// For the drawing instructions of all pages. The call's memory limit stops a larger stream sooner.
const MAX_EXPANDED_BYTES: usize = 128 << 20;

pub fn print(bytes: Vec<u8>, out: &mut impl Write) -> Result<()> {
    let pdf = Pdf::new(bytes).map_err(|error| anyhow!(explain(error)))?;
    let pages = pdf.pages();
    ensure!(!pages.is_empty(), explain(LoadPdfError::Invalid));
    let cache = InterpreterCache::new();
    // Held back until a page has text, since a PDF with none is an error.
    let mut pending = String::new();
    let mut has_text = false;
    let mut has_images = false;
    let mut has_unnamed = false;
    let mut expanded = 0;
    let mut tables = Tables::default();
    for (number, page) in (1..).zip(pages.iter()) {
        expanded += page.page_stream().map_or(0, <[u8]>::len);
        ensure!(
            expanded <= MAX_EXPANDED_BYTES,
            "its pages expand past the limit of {} MiB. Split it.",
            MAX_EXPANDED_BYTES >> 20
        );
        let (width, height) = page.render_dimensions();
        let mut context = Context::new(
            page.initial_transform(true).to_kurbo(),
            Rect::new(0.0, 0.0, width.into(), height.into()),
            &cache,
            pdf.xref(),
            InterpreterSettings::default(),
        );
        let mut drawn = Letters::default();
        interpret_page(page, &mut context, &mut drawn);
        ensure!(!drawn.is_overfull, "page {number} expands past the limit of a million letters.");
        has_images |= drawn.has_images;
        has_unnamed |= drawn.has_unnamed;

        let gap = if number > 1 { "\n" } else { "" };
        writeln!(pending, "{gap}[Page {number} of {}]", pages.len())?;
        let text = layout::text(drawn.letters, &mut tables);
        if text.chars().any(|c| c != letters::UNNAMED && !c.is_whitespace()) {
            has_text = true;
            pending.push_str(&text);
        } else if drawn.has_images {
            pending.push_str("[It has images and no text, as a scan does.]\n");
        }
        if drawn.has_unnamed {
            pending
                .push_str("[A font here does not say which letters it draws, so they are lost.]\n");
        }
        if has_text {
            out.write_all(std::mem::take(&mut pending).as_bytes())?;
        }
    }
    ensure!(
        has_text,
        match (has_unnamed, has_images) {
            (true, _) =>
                "its fonts do not say which letters they draw. Run OCR on it, as with ocrmypdf --force-ocr.",
            (_, true) =>
                "it has images and no text, so it is probably a scan. Run OCR on it, as with ocrmypdf, or turn its pages into images, as with pdftoppm -png.",
            _ =>
                "it has no text: its pages are blank or drawn as shapes. Turn them into images, as with pdftoppm -png.",
        }
    );
    Ok(())
}

fn explain(error: LoadPdfError) -> &'static str {
    match error {
        LoadPdfError::Decryption(DecryptionError::PasswordProtected) => {
            "it is encrypted, and needs a password. Save a copy that has none, as with qpdf --decrypt."
        }
        LoadPdfError::Decryption(_) => {
            "it is encrypted in a way that cannot be read. Save a copy that is not encrypted."
        }
        LoadPdfError::Invalid => "it is a damaged PDF. Save or download it again.",
    }
}
