//! A scene as SVG.

use crate::scene::{Anchor, Colour, Scene, Shape};

pub fn write(Scene { title, width, height, shapes }: &Scene) -> String {
    let shapes: String = shapes.iter().map(|shape| element(shape) + "\n").collect();
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="img" font-family="Helvetica, Arial, sans-serif" stroke-linecap="round" stroke-linejoin="round">
<title>{}</title>
<rect width="{width}" height="{height}" fill="#ffffff"/>
{shapes}</svg>
"##,
        escaped(title)
    )
}

fn element(shape: &Shape) -> String {
    match shape {
        Shape::Box { from: (x, y), to, colour } => format!(
            r#"<rect x="{x:.1}" y="{y:.1}" width="{:.1}" height="{:.1}" fill="{}"/>"#,
            to.0 - x,
            to.1 - y,
            hex(*colour)
        ),
        Shape::Line { points, thickness, colour } => {
            let colour = hex(*colour);
            if let [(x, y)] = points[..] {
                let radius = thickness / 2.0;
                return format!(
                    r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius}" fill="{colour}"/>"#
                );
            }
            let points: Vec<_> = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
            format!(
                r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="{thickness}"/>"#,
                points.join(" ")
            )
        }
        Shape::Text { text, at: (x, y), size, anchor, colour } => {
            let anchor = match anchor {
                Anchor::Start => "start",
                Anchor::Middle => "middle",
                Anchor::End => "end",
            };
            format!(
                r#"<text x="{x:.1}" y="{y:.1}" font-size="{size}" text-anchor="{anchor}" fill="{}">{}</text>"#,
                hex(*colour),
                escaped(text)
            )
        }
    }
}

fn hex([red, green, blue]: Colour) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
