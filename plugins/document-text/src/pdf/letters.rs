//! Collects the letters that a page draws, and where.

use std::collections::HashSet;

use hayro_interpret::font::{Glyph, GlyphRun};
use hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro_interpret::hayro_syntax::object::{self, Dict};
use hayro_interpret::kurbo::{Affine, BezPath, Vec2};
use hayro_interpret::{
    BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, SoftMask,
};
use mortise_text::Encoding;

/// Stands for a glyph whose font does not say what it is.
pub const UNNAMED: char = char::REPLACEMENT_CHARACTER;

const MAX_LETTERS: usize = 1_000_000;
/// A glyph's units in one em.
const EM: f64 = 1000.0;

/// Its place is measured in the way that it reads, so turned and vertical text are like any other.
pub struct Letter {
    /// A ligature has several characters.
    pub text: String,
    /// Of its line on the page, in degrees.
    pub direction: i32,
    /// Along its line.
    pub start: f64,
    pub end: f64,
    /// Grows from one line to the next.
    pub baseline: f64,
    pub size: f64,
    /// For letters that have been joined, the mark of the superscript or subscript that they end in.
    pub open_mark: Option<char>,
}

#[derive(Default)]
pub struct Letters {
    pub letters: Vec<Letter>,
    pub has_images: bool,
    pub has_unnamed: bool,
    pub is_overfull: bool,
    /// Bold type and outlines are often one letter drawn twice.
    drawn: HashSet<(String, i64, i64)>,
    /// For each open span of marked content, what the PDF says that its glyphs stand for. The first
    /// glyph takes the text.
    spans: Vec<Option<String>>,
}

impl Letters {
    fn add(&mut self, glyph: &Glyph<'_>, transform: Affine, is_vertical: bool) {
        let [a, b, c, d, x, y] = transform.as_coeffs();
        let right = Vec2::new(a, b);
        let up = Vec2::new(c, d);
        let (forward, advance) = match glyph {
            _ if is_vertical => (-up, None),
            Glyph::Outline(glyph) => (right, glyph.advance_width()),
            Glyph::Type3(glyph) => (right, glyph.advance_width()),
        };
        let length = forward.length() * advance.map_or(EM, f64::from);
        let size = up.length() * EM;
        if !(size.is_normal() && (x + y + length).is_finite()) {
            return;
        }
        let text = self.text_of(glyph);
        let cell = |place: f64| (place / size * 10.0).round() as i64;
        if !self.drawn.insert((text.clone(), cell(x), cell(y))) {
            return;
        }
        let degrees = forward.angle().to_degrees();
        // The lines that OCR lays over a scan each lean a little.
        let direction = ((degrees / 15.0).round() as i32 * 15).rem_euclid(360);
        let along = Vec2::from_angle(f64::from(direction).to_radians());
        let origin = Vec2::new(x, y);
        let start = along.dot(origin);
        let baseline = along.cross(origin);
        let end = start + length;
        self.letters.push(Letter { text, direction, start, end, baseline, size, open_mark: None });
    }

    fn text_of(&mut self, glyph: &Glyph<'_>) -> String {
        if let Some(actual) = self.spans.iter_mut().flatten().next() {
            return std::mem::take(actual);
        }
        let text = match (glyph.as_unicode(), glyph) {
            (Some(BfString::Char(c)), _) => Some(c.into()),
            (Some(BfString::String(text)), _) => Some(text),
            (None, Glyph::Type3(_)) => bitmap_letter(glyph.char_code()),
            (None, Glyph::Outline(_)) => None,
        };
        let text =
            text.filter(|text| !text.contains(|c: char| c.is_control() && !c.is_whitespace()));
        self.has_unnamed |= text.is_none();
        text.unwrap_or_else(|| UNNAMED.into())
    }
}

/// TeX's bitmap fonts name no letters, but follow its T1 encoding, which is Latin-1 at these codes.
fn bitmap_letter(code: u32) -> Option<String> {
    match code {
        0x1b..=0x1f => Some(["ff", "fi", "fl", "ffi", "ffl"][code as usize - 0x1b].into()),
        0xff => Some("ß".into()),
        0x21..=0x7e | 0xc0..=0xd6 | 0xd8..=0xde | 0xe0..=0xf6 | 0xf8..=0xfe => {
            char::from_u32(code).map(String::from)
        }
        _ => None,
    }
}

impl<'a> Device<'a> for Letters {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, _: &DrawMode) {
        self.is_overfull |= self.letters.len() + run.glyphs().len() > MAX_LETTERS;
        if self.is_overfull {
            return;
        }
        let is_vertical = run.writing_mode() == WritingMode::Vertical;
        for glyph in run.glyphs() {
            self.add(glyph, props.transform * glyph.transform(), is_vertical);
        }
    }

    fn draw_image(&mut self, _: Image<'a, '_>, _: ImageDrawProps<'a>) {
        self.has_images = true;
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let actual = properties.and_then(|it| it.get::<object::String<'_>>(b"ActualText"));
        // Without a byte-order mark it is in PDF's own encoding, whose letters are Latin-1's.
        let unmarked = Encoding::for_label(b"latin1");
        let decode =
            |bytes: &[u8]| mortise_text::decode_declared(bytes, unmarked).text.into_owned();
        self.spans.push(actual.map(|text| decode(text.as_bytes())));
    }

    fn end_marked_content(&mut self) {
        self.spans.pop();
    }

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'a>, _: &DrawMode) {}

    fn push_clip_path(&mut self, _: &ClipPath) {}

    fn pop_clip(&mut self) {}

    fn push_transparency_group(
        &mut self,
        _: f32,
        _: Option<SoftMask<'a>>,
        _: BlendMode,
        _: bool,
        _: bool,
    ) {
    }

    fn pop_transparency_group(&mut self) {}
}
