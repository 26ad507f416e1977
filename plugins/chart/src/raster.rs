//! A scene as PNG.

use std::ops::Range;

use ab_glyph::{Font, FontRef, ScaleFont, point};
use mortise_sdk::Result;

use crate::scene::{Anchor, Colour, Point, Scene, Shape};

/// Pixels to a point.
const SCALE: f64 = 2.0;

/// Also gives the characters that the font lacks.
pub fn paint(scene: &Scene) -> Result<(Vec<u8>, String)> {
    let width = (scene.width * SCALE) as usize;
    let height = (scene.height * SCALE) as usize;
    let mut canvas = Canvas {
        pixels: vec![0xff; width * height * 3],
        font: FontRef::try_from_slice(epaint_default_fonts::UBUNTU_LIGHT)?,
        missing: String::new(),
        width,
        height,
    };
    let scaled = |(x, y): Point| (x * SCALE, y * SCALE);
    for shape in &scene.shapes {
        match shape {
            Shape::Box { from, to, colour } => canvas.fill(scaled(*from), scaled(*to), *colour),
            Shape::Line { points, thickness, colour } => {
                for (at, &to) in points.iter().enumerate() {
                    let from = points[at.saturating_sub(1)];
                    canvas.stroke(scaled(from), scaled(to), thickness * SCALE / 2.0, *colour);
                }
            }
            Shape::Text { text, at, size, anchor, colour } => {
                canvas.write(text, scaled(*at), size * SCALE, *anchor, *colour);
            }
        }
    }

    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&canvas.pixels)?;
    writer.finish()?;
    Ok((bytes, canvas.missing))
}

struct Canvas {
    width: usize,
    height: usize,
    pixels: Vec<u8>,
    font: FontRef<'static>,
    missing: String,
}

/// The pixels that touch a stretch, within `limit`.
fn span(from: f64, to: f64, limit: usize) -> Range<usize> {
    (from.floor() as usize).min(limit)..(to.ceil() as usize).min(limit)
}

impl Canvas {
    /// Its edges move to whole pixels, so that they are sharp.
    fn fill(&mut self, from: Point, to: Point, colour: Colour) {
        for y in span(from.1.round(), to.1.round(), self.height) {
            for x in span(from.0.round(), to.0.round(), self.width) {
                self.pixels[(y * self.width + x) * 3..][..3].copy_from_slice(&colour);
            }
        }
    }

    /// Covers each pixel by its distance from the segment.
    fn stroke(&mut self, from: Point, to: Point, radius: f64, colour: Colour) {
        let run = to.0 - from.0;
        let rise = to.1 - from.1;
        let length_squared = (run * run + rise * rise).max(f64::MIN_POSITIVE);
        let reach = radius + 1.0;
        for y in span(from.1.min(to.1) - reach, from.1.max(to.1) + reach, self.height) {
            for x in span(from.0.min(to.0) - reach, from.0.max(to.0) + reach, self.width) {
                let right = x as f64 + 0.5 - from.0;
                let down = y as f64 + 0.5 - from.1;
                let along = ((right * run + down * rise) / length_squared).clamp(0.0, 1.0);
                let distance =
                    ((right - along * run).powi(2) + (down - along * rise).powi(2)).sqrt();
                self.blend(x, y, colour, radius + 0.5 - distance);
            }
        }
    }

    fn write(&mut self, text: &str, at: Point, size: f64, anchor: Anchor, colour: Colour) {
        let font = self.font.clone();
        // Its scale is a line's height, where a size is that of an em.
        let scale = size as f32 * font.height_unscaled() / font.units_per_em().unwrap_or(1000.0);
        let advance = |c: char| font.as_scaled(scale).h_advance(font.glyph_id(c));
        let length: f32 = text.chars().map(advance).sum();
        let mut x = at.0 as f32
            - match anchor {
                Anchor::Start => 0.0,
                Anchor::Middle => length / 2.0,
                Anchor::End => length,
            };
        for c in text.chars() {
            let id = font.glyph_id(c);
            if id.0 == 0 && !self.missing.contains(c) {
                self.missing.push(c);
            }
            let glyph = id.with_scale_and_position(scale, point(x, at.1.round() as f32));
            x += advance(c);
            let Some(outline) = font.outline_glyph(glyph) else { continue };
            let corner = outline.px_bounds().min;
            outline.draw(|right, down, coverage| {
                let x = (corner.x as isize + right as isize).cast_unsigned();
                let y = (corner.y as isize + down as isize).cast_unsigned();
                // The font is light, and this gives its edges more weight.
                self.blend(x, y, colour, f64::from(coverage) * 1.5);
            });
        }
    }

    fn blend(&mut self, x: usize, y: usize, colour: Colour, coverage: f64) {
        if coverage <= 0.0 || x >= self.width || y >= self.height {
            return;
        }
        for (old, new) in self.pixels[(y * self.width + x) * 3..].iter_mut().zip(colour) {
            *old = (f64::from(*old) + (f64::from(new) - f64::from(*old)) * coverage.min(1.0))
                .round() as u8;
        }
    }
}
