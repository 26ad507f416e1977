//! A picture as plain shapes, in points from its top left corner, on white.

pub type Colour = [u8; 3];
pub type Point = (f64, f64);

pub struct Scene {
    pub title: String,
    pub width: f64,
    pub height: f64,
    pub shapes: Vec<Shape>,
}

pub enum Shape {
    Box {
        from: Point,
        to: Point,
        colour: Colour,
    },
    /// With round ends. One of a single point is a dot.
    Line {
        points: Vec<Point>,
        thickness: f64,
        colour: Colour,
    },
    /// `at` is on its baseline.
    Text {
        text: String,
        at: Point,
        size: f64,
        anchor: Anchor,
        colour: Colour,
    },
}

#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
}
