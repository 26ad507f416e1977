//! Where everything in a picture goes.

use crate::Kind;
use crate::axis::{Axis, spell};
use crate::data::{Data, MAX_SERIES, shortened, width};
use crate::scene::{Anchor, Colour, Point, Scene, Shape};

const WIDTH: f64 = 800.0;
const PLOT_HEIGHT: f64 = 340.0;
const MARGIN: f64 = 24.0;
const GAP: f64 = 8.0;
const TITLE_SIZE: f64 = 18.0;
const TEXT_SIZE: f64 = 12.0;
const LINE_HEIGHT: f64 = 20.0;
/// A character's width over its size. It errs on the wide side, since an SVG's font is the viewer's.
const CHARACTER_WIDTH: f64 = 0.6;
const MAX_LABEL_CELLS: usize = 32;
/// A line with more points than this has no dots on them.
const MAX_DOTS: usize = 40;

const INK: Colour = [0x1a, 0x1a, 0x1a];
const FAINT_INK: Colour = [0x55, 0x55, 0x55];
const GRID: Colour = [0xe4, 0xe4, 0xe4];
const BASELINE: Colour = [0x88, 0x88, 0x88];
/// Okabe and Ito's, which colour-blind readers can tell apart, with grey for their yellow.
const COLOURS: [Colour; MAX_SERIES] = [
    [0x00, 0x72, 0xb2],
    [0xe6, 0x9f, 0x00],
    [0x00, 0x9e, 0x73],
    [0xd5, 0x5e, 0x00],
    [0x56, 0xb4, 0xe9],
    [0xcc, 0x79, 0xa7],
    [0x00, 0x00, 0x00],
    [0x99, 0x99, 0x99],
];

pub fn lay_out(data: &Data) -> Scene {
    let mut page = Page { data, axis: Axis::of(data), shapes: Vec::new() };
    let top = page.heading();
    let slot = (WIDTH - MARGIN - page.left_of_upright()) / data.labels.len() as f64;
    let fits_beneath = data.labels.iter().all(|label| extent(label) + GAP / 2.0 <= slot);
    let bottom = match data.kind {
        Kind::Line => page.lines(top),
        Kind::Bar if fits_beneath => page.upright_bars(top),
        Kind::Bar => page.level_bars(top),
    };
    let height = (bottom + MARGIN).ceil();
    Scene { title: data.title.clone(), width: WIDTH, height, shapes: page.shapes }
}

fn extent(text: &str) -> f64 {
    width(text) as f64 * TEXT_SIZE * CHARACTER_WIDTH
}

/// The baseline of text whose middle is at `y`.
fn centred(y: f64) -> f64 {
    y + TEXT_SIZE * 0.35
}

/// Each method that draws a part returns how far down it reached.
struct Page<'a> {
    data: &'a Data,
    axis: Axis,
    shapes: Vec<Shape>,
}

impl Page<'_> {
    fn heading(&mut self) -> f64 {
        let cells = ((WIDTH - 2.0 * MARGIN) / (TITLE_SIZE * CHARACTER_WIDTH)) as usize;
        let mut y = MARGIN + TITLE_SIZE * 0.8;
        self.shapes.push(Shape::Text {
            text: shortened(&self.data.title, cells),
            at: (MARGIN, y),
            size: TITLE_SIZE,
            anchor: Anchor::Start,
            colour: INK,
        });
        if self.data.series.len() > 1 {
            let mut x = WIDTH;
            y += GAP / 2.0;
            for (series, colour) in self.data.series.iter().zip(COLOURS) {
                let name = shortened(&series.name, MAX_LABEL_CELLS);
                if x + 2.0 * GAP + extent(&name) > WIDTH - MARGIN {
                    x = MARGIN;
                    y += LINE_HEIGHT;
                }
                self.shapes.push(Shape::Box {
                    from: (x, y - 10.0),
                    to: (x + 11.0, y + 1.0),
                    colour,
                });
                self.text(&name, (x + 2.0 * GAP, y), Anchor::Start, INK);
                x += 4.0 * GAP + extent(&name);
            }
        }
        y + MARGIN + GAP / 2.0
    }

    fn lines(&mut self, top: f64) -> f64 {
        let Data { labels, places, series, .. } = self.data;
        let labels: Vec<_> = labels.iter().map(|it| shortened(it, MAX_LABEL_CELLS)).collect();
        let widest = labels.iter().map(|label| extent(label)).fold(0.0, f64::max);
        let left = (self.upright_axis(top) + 2.0 * GAP).max(GAP + widest / 2.0);
        let right = WIDTH - (MARGIN + 2.0 * GAP).max(GAP + widest / 2.0);
        let across = |place: f64| left + place * (right - left);

        let bottom = top + PLOT_HEIGHT;
        let mut free_from = f64::MIN;
        for (label, &place) in labels.iter().zip(places) {
            let x = across(place);
            if x >= free_from {
                self.rule((x, bottom), (x, bottom + GAP / 2.0), BASELINE);
                self.text(label, (x, bottom + LINE_HEIGHT), Anchor::Middle, INK);
                free_from = x + widest + 2.0 * GAP;
            }
        }
        for (series, colour) in series.iter().zip(COLOURS) {
            let point = |(value, &place): (&Option<f64>, &f64)| {
                value.map(|value| (across(place), self.height_of(value, top)))
            };
            let points: Vec<_> = series.values.iter().zip(places).map(point).collect();
            for run in points.split(Option::is_none).filter(|run| !run.is_empty()) {
                let run: Vec<Point> = run.iter().flatten().copied().collect();
                if points.len() <= MAX_DOTS || run.len() == 1 {
                    let dot = |&point| Shape::Line { points: vec![point], thickness: 6.0, colour };
                    self.shapes.extend(run.iter().map(dot));
                }
                let thickness = if points.len() <= 10 * MAX_DOTS { 2.0 } else { 1.0 };
                self.shapes.push(Shape::Line { points: run, thickness, colour });
            }
        }
        self.subject(bottom)
    }

    fn upright_bars(&mut self, top: f64) -> f64 {
        let Data { labels, series, .. } = self.data;
        let left = self.upright_axis(top);
        let slot = (WIDTH - MARGIN - left) / labels.len() as f64;
        let thickness = (slot * 0.75 / series.len() as f64).min(96.0);
        let has_figures =
            self.data.values().all(|value| extent(&spell(value)) <= thickness + GAP / 2.0);
        let zero = self.height_of(0.0, top);
        let bottom = top + PLOT_HEIGHT;
        // The figure of a negative bar stands beneath it.
        let below =
            if has_figures && self.axis.ticks[0] < 0.0 { bottom + TEXT_SIZE } else { bottom };
        for (at, label) in labels.iter().enumerate() {
            let middle = left + slot * (at as f64 + 0.5);
            self.text(label, (middle, below + LINE_HEIGHT), Anchor::Middle, INK);
            for (which, (one, colour)) in series.iter().zip(COLOURS).enumerate() {
                let Some(value) = one.values[at] else { continue };
                let x = middle + thickness * (which as f64 - series.len() as f64 / 2.0);
                let end = self.height_of(value, top);
                let from = (x, end.min(zero));
                self.shapes.push(Shape::Box { from, to: (x + thickness, end.max(zero)), colour });
                if has_figures {
                    let y = if value < 0.0 { end + TEXT_SIZE + 2.0 } else { end - 5.0 };
                    self.text(&spell(value), (x + thickness / 2.0, y), Anchor::Middle, INK);
                }
            }
        }
        self.subject(below)
    }

    /// For labels that are too long or too many to stand side by side.
    fn level_bars(&mut self, top: f64) -> f64 {
        let Data { labels, series, .. } = self.data;
        let labels: Vec<_> = labels.iter().map(|it| shortened(it, MAX_LABEL_CELLS)).collect();
        let edge = MARGIN + labels.iter().map(|label| extent(label)).fold(0.0, f64::max);
        let room_for_figures = |is_negative: bool| {
            let values = self.data.values().filter(|&value| (value < 0.0) == is_negative);
            values.map(|value| extent(&spell(value)) + GAP).fold(0.0, f64::max)
        };
        let left = edge + GAP + room_for_figures(true);
        let right = WIDTH - MARGIN - room_for_figures(false);
        let across = |axis: &Axis, value| left + axis.place(value) * (right - left);
        let thickness = if series.len() == 1 { 18.0 } else { 14.0 };
        let slot = thickness * series.len() as f64 + GAP;
        let bottom = top + slot * labels.len() as f64;

        let mut free_from = f64::MIN;
        for tick in self.axis.ticks.clone() {
            let x = across(&self.axis, tick);
            self.rule((x, top), (x, bottom), if tick == 0.0 { BASELINE } else { GRID });
            let label = self.axis.label(tick);
            if x - extent(&label) / 2.0 >= free_from {
                self.text(&label, (x, bottom + LINE_HEIGHT), Anchor::Middle, FAINT_INK);
                free_from = x + extent(&label) / 2.0 + GAP;
            }
        }
        let zero = across(&self.axis, 0.0);
        for (at, label) in labels.iter().enumerate() {
            let start = top + slot * at as f64;
            self.text(label, (edge, centred(start + slot / 2.0)), Anchor::End, INK);
            for (which, (one, colour)) in series.iter().zip(COLOURS).enumerate() {
                let Some(value) = one.values[at] else { continue };
                let y = start + GAP / 2.0 + thickness * which as f64;
                let end = across(&self.axis, value);
                let from = (end.min(zero), y);
                self.shapes.push(Shape::Box { from, to: (end.max(zero), y + thickness), colour });
                let (x, anchor) =
                    if value < 0.0 { (end - 5.0, Anchor::End) } else { (end + 5.0, Anchor::Start) };
                self.text(&spell(value), (x, centred(y + thickness / 2.0)), anchor, INK);
            }
        }
        bottom + LINE_HEIGHT
    }

    /// Returns where the plot starts, to its right.
    fn upright_axis(&mut self, top: f64) -> f64 {
        let left = self.left_of_upright();
        for tick in self.axis.ticks.clone() {
            let y = self.height_of(tick, top);
            self.rule((left, y), (WIDTH - MARGIN, y), if tick == 0.0 { BASELINE } else { GRID });
            self.text(&self.axis.label(tick), (left - GAP, centred(y)), Anchor::End, FAINT_INK);
        }
        left
    }

    fn left_of_upright(&self) -> f64 {
        let labels = self.axis.ticks.iter().map(|&tick| extent(&self.axis.label(tick)));
        MARGIN + labels.fold(0.0, f64::max) + GAP
    }

    fn height_of(&self, value: f64, top: f64) -> f64 {
        top + PLOT_HEIGHT * (1.0 - self.axis.place(value))
    }

    fn subject(&mut self, bottom: f64) -> f64 {
        let y = bottom + 2.0 * LINE_HEIGHT + GAP / 2.0;
        let subject = shortened(&self.data.subject, 2 * MAX_LABEL_CELLS);
        self.text(&subject, (WIDTH / 2.0, y), Anchor::Middle, FAINT_INK);
        y
    }

    /// Level or upright.
    fn rule(&mut self, from: Point, to: Point, colour: Colour) {
        let from = (from.0 - 0.5, from.1 - 0.5);
        self.shapes.push(Shape::Box { from, to: (to.0 + 0.5, to.1 + 0.5), colour });
    }

    fn text(&mut self, text: &str, at: Point, anchor: Anchor, colour: Colour) {
        self.shapes.push(Shape::Text {
            text: text.to_owned(),
            at,
            size: TEXT_SIZE,
            anchor,
            colour,
        });
    }
}
