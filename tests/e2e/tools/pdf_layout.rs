//! Where a PDF's letters stand decides which column and which number they belong to.

use serde_json::json;

use super::documents::pdf;
use crate::support::User;

/// Helvetica's digits have this width at 10 points, as do most of its small letters.
const LETTER: f64 = 5.56;
const LEFT: f64 = 0.0;
const CENTRE: f64 = 0.5;
const RIGHT: f64 = 1.0;

fn read(drawing: &str) -> String {
    let user = User::new();
    user.write("a.pdf", pdf(&format!("b'{drawing}'"), 1));
    let text = user.call("read", json!({ "path": "a.pdf" })).ok();
    text.replace("[Page 1 of 1]\n", "")
}

/// Draws tab-separated `lines` in columns of 80 points.
fn table(lines: &str, headings: f64, values: f64) -> String {
    let mut drawing = String::new();
    for (row, line) in (0..).zip(lines.lines()) {
        let alignment = if row == 0 { headings } else { values };
        for (column, cell) in (0..).zip(line.split('\t')) {
            let room = (65.0 - LETTER * cell.len() as f64).max(0.0);
            let x = f64::from(80 * column) + alignment * room;
            drawing += &format!("BT /F 10 Tf {x} {} Td ({cell}) Tj ET ", 190 - 14 * row);
        }
    }
    drawing
}

#[test]
fn an_empty_cell_keeps_its_place_however_the_columns_are_aligned() {
    let lines = "good\tnone\tdue\tdone\n001\t\t100\n002\t\t\t7\n\t\t25\t3000\n\t\t\t4\n";
    for headings in [LEFT, CENTRE, RIGHT] {
        for values in [LEFT, CENTRE, RIGHT] {
            // Without the empty column, no heading is as near to another's values as to its own.
            let lines = lines.replace("001\t\t", "001\t5\t");
            assert_eq!(read(&table(&lines, headings, values)), lines, "{headings} {values}");
        }
        assert_eq!(read(&table(lines, headings, headings)), lines);
    }
}

#[test]
fn a_table_keeps_its_columns_past_a_line_that_crosses_them() {
    let lines = "good\tnone\tdue\tdone\n001\t5\t100
A line of prose that runs across the columns.\n002\t\t\t7\n003\t\t\t8\n";
    assert_eq!(read(&table(lines, RIGHT, RIGHT)), lines);
}

#[test]
fn debits_and_credits_stay_apart_with_no_headings() {
    let lines = "001\t\t1.50\n002\t2.50\n003\t3.50\n";
    assert_eq!(read(&table(lines, RIGHT, RIGHT)), lines);
}

#[test]
fn small_type_does_not_join_a_number() {
    let whole = |text: &str| format!("/F 12 Tf 0 Ts ({text}) Tj ");
    let small = |rise: i32, text: &str| format!("/F 7 Tf {rise} Ts ({text}) Tj ");
    let lines = [
        whole("19") + &small(4, "99") + &whole(" each"),
        whole("10") + &small(6, "-3") + &whole("5"),
        small(4, "1") + &whole("1200") + &small(4, "*"),
        whole("101") + &small(-2, "2") + &whole(" H") + &small(-2, "2") + &whole("O"),
    ];
    let drawing = format!("BT 20 TL 20 180 Td {} ET", lines.join("T* "));
    assert_eq!(read(&drawing), "19^99 each\n10^-3 5\n^1 1200*\n101_2 H2O\n");
    // The mark is drawn before the rest of its line.
    let apart = "BT /F 7 Tf 47 104 Td (1) Tj ET BT /F 12 Tf 20 100 Td (1200) Tj ET";
    assert_eq!(read(apart), "1200^1\n");
}
