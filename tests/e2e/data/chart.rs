//! `chart`.

use serde_json::{Value, json};

use crate::support::{Called, Has, User};

const SALES: &str =
    "month,shop,units\n2026-01,<A&B>,10\n2026-02,<A&B>,40\n2026-05,<A&B>,20\n2026-01,Web,-5\n";
const BLUE: [u8; 3] = [0x00, 0x72, 0xb2];

fn user() -> User {
    let user = User::new().with(&["--db", "sales=sales.csv"]);
    user.write("sales.csv", SALES);
    user
}

fn chart(user: &User, query: &str, mut more: Value) -> Called {
    more["database"] = "sales".into();
    more["query"] = query.into();
    user.call("chart", more)
}

#[test]
fn it_is_offered_only_with_a_database() {
    let user = User::new();
    user.write("sales.csv", SALES);
    chart(&user, "SELECT 1, 1", json!({})).error().has("--db NAME=FILE");
}

#[test]
fn bars_are_as_long_as_their_values_in_text_and_in_pixels() {
    let user = user();
    let query = "SELECT month, units FROM sales WHERE units > 0";
    assert_eq!(
        chart(&user, query, json!({ "saveTo": "out.png" })).ok(),
        format!(
            "units by month\n2026-01 │{} 10\n2026-02 │{} 40\n2026-05 │{} 20\nSaved out.png.",
            "█".repeat(9),
            "█".repeat(36),
            "█".repeat(18)
        )
    );
    let picture = image::open(user.path("out.png")).unwrap().into_rgb8();
    let height_at =
        |x| (0..picture.height()).filter(|&y| picture.get_pixel(x, y).0 == BLUE).count();
    let mut heights: Vec<_> = (0..picture.width()).map(height_at).filter(|&it| it > 0).collect();
    heights.dedup();
    assert_eq!(heights, [170, 680, 340]);

    let by_year = "SELECT 'a', 2025, 1 UNION ALL SELECT 'a', 2026, 2";
    chart(&user, by_year, json!({})).ok().has(&format!("  2026 │{} 2", "█".repeat(36)));
    chart(&user, "SELECT '茶', 1", json!({ "saveTo": "out.png" })).ok().has("An SVG shows them");
}

#[test]
fn a_line_for_each_series_has_its_dates_as_far_apart_as_they_are() {
    let user = user();
    let query = "SELECT * FROM sales ORDER BY month DESC";
    chart(&user, query, json!({ "kind": "line", "title": "Units\u{1b}[2J", "saveTo": "out.svg" }))
        .ok()
        .has("<A&B>: highest 40 (2026-02), lowest 10 (2026-01)")
        .has("Web: highest -5")
        .lacks("\u{1b}");
    let svg = user.read("out.svg");
    svg.has("&lt;A&amp;B&gt;").lacks("<A&B>").lacks("\u{1b}");
    let points = svg.split("points=\"").nth(1).unwrap().split('"').next().unwrap();
    let across: Vec<f64> =
        points.split(' ').map(|point| point.split(',').next().unwrap().parse().unwrap()).collect();
    assert!(((across[2] - across[1]) / (across[1] - across[0]) - 3.0).abs() < 0.01, "{points}");
}

#[test]
fn what_cannot_be_drawn_is_an_error() {
    let user = user();
    let counted = |to| {
        format!(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {to}) SELECT i, i FROM n"
        )
    };
    for (query, cause) in [
        ("SELECT units FROM sales", "a column of labels"),
        ("SELECT units, shop FROM sales", "shop holds `<A&B>`"),
        ("SELECT month, units FROM sales WHERE 0", "no rows"),
        ("SELECT month, NULL FROM sales", "every value is NULL"),
        ("SELECT 'a', 1e999", "not a number"),
        ("SELECT 'a', shop, units FROM sales", "two values"),
        ("SELECT 'a', 1, 2, 3, 4, 5, 6, 7, 8, 9", "up to 8 series"),
        (&counted(61), "too many for bars"),
        (&counted(10_001), "Aggregate"),
    ] {
        chart(&user, query, json!({ "saveTo": "out.svg" })).error().has(cause);
    }
    chart(&user, "SELECT 1, 1", json!({ "saveTo": "out.gif" })).error().has(".svg or .png");
    assert!(!user.path("out.svg").exists());
}
