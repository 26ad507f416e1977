//! Rows that total others.

use serde_json::json;

use crate::support::{Has, User};

/// Thirty rows, with 465 units.
fn lines() -> String {
    (1..=30).map(|at| format!("S{at},{at},{}\n", f64::from(at) * 2.5)).collect()
}

fn with(rows: &str) -> User {
    let user = User::new();
    user.write("t.csv", format!("sku,qty,amount\n{rows}"));
    user
}

const UNITS: &str = "SELECT sum(qty) FROM t";

#[test]
fn a_total_that_adds_up_is_left_out_whatever_its_label_or_place() {
    let lines = lines();
    for label in ["", "Total (30 items)", "Eindtotaal", "Общий итог", "Kaikki"] {
        for rows in [format!("{lines}{label},465,1162.5\n"), format!("{label},465,1162.5\n{lines}")]
        {
            let user = with(&rows);
            assert_eq!(user.rows("t.csv", UNITS), json!([[465]]), "{rows}");
            user.schema("t.csv").has("Left out as totals").has("465 | 1162.5");
        }
    }
    for (rows, units) in [
        ("A,5,\nB,4,\nSubtotal,9,\nA,1,\nB,2,\nSubtotal,3,\n", 12),
        ("A,5,\nMay Total,5,\nA,10,\nB,20,\nC,3,\nJune Total,33,\nGrand Total,38,\n", 38),
        ("A,1,3.33\nB,1,3.33\nC,1,3.33\nTotal,3,10.00\n", 3),
        (&format!("Total,465,1162.5\n{lines}Total,465,1162.5\n"), 465),
    ] {
        assert_eq!(with(rows).rows("t.csv", UNITS), json!([[units]]), "{rows}");
    }
}

#[test]
fn chance_and_a_product_called_total_are_data() {
    for (rows, units) in [
        ("A,1,\nB,1,\nC,2,\nD,4,\n", 8),
        ("A,1,5\nTotal Gym,7,9\nTotal,2,3\nB,2,4\n", 12),
        ("A,2,\nColgate Total,2,\nB,5,\nC,1,\n", 10),
    ] {
        assert_eq!(with(rows).rows("t.csv", UNITS), json!([[units]]), "{rows}");
    }
}

#[test]
fn a_row_that_may_be_a_total_is_counted_and_named() {
    for (rows, units, named) in [
        ("A,1,10\nB,2,40\nTotal,9,200\n", "[[12]]", "`Total | 9 | 200` on line 4"),
        ("A,1,\nB,2,\nTotal Gym,3,\n", "[[6]]", "`Total Gym | 3` on line 4"),
        ("A,9,\nB,8,\nC,7,\nMaj,24,\nA,6,\nB,7,\nC,8,\nJuni,21,\nD,1,\n", "[[91]]", "`Juni | 21`"),
    ] {
        with(rows).sql("t.csv", UNITS).ok().has(units).has("look like totals").has(named);
    }
}
