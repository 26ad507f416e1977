//! The functions that Mortise adds to SQLite.

use serde_json::json;

use crate::support::{Has, User};

fn with_numbers() -> User {
    let user = User::new();
    user.write("t.csv", "day,n\n1,10\n2,\n3,40\n4,20\n5,20\n6,100\n");
    user
}

#[test]
fn mathematics_takes_any_number_and_gives_null_where_there_is_no_answer() {
    let user = with_numbers();
    let answers = "SELECT floor(6.25), ceil(7), sqrt(' 6.25'), power(2, 10), mod(-7, 2), ln(1), \
                   log(100), log(2, 8), degrees(pi())";
    let expected = json!([[6.0, 7, 2.5, 1024.0, -1.0, 0.0, 2.0, 3.0, 180.0]]);
    assert_eq!(user.rows("t.csv", answers), expected);
    let none = "SELECT sqrt(-1), ln(0), log(1, 5), mod(1, 0), exp('inf'), floor('1x'), sin(NULL)";
    assert_eq!(user.rows("t.csv", none), json!([vec![(); 7]]));
}

#[test]
fn percentiles_pass_over_null_in_groups_and_in_windows() {
    let user = with_numbers();
    let groups = "SELECT median(n), percentile(n, 87.5), percentile_cont(n, 1), \
                  percentile_disc(n, 0.9), median(n) FILTER (WHERE day = 2) FROM t";
    assert_eq!(user.rows("t.csv", groups), json!([[20.0, 70.0, 100.0, 40.0, null]]));
    let moving = "SELECT median(n) OVER (ORDER BY day ROWS 2 PRECEDING) FROM t";
    assert_eq!(user.rows("t.csv", moving), json!([[10.0], [10.0], [25.0], [30.0], [20.0], [20.0]]));
}

#[test]
fn a_percentile_says_what_is_wrong_with_its_arguments() {
    let user = with_numbers();
    for (call, fault) in [
        ("median('ten')", "median() takes only finite numbers"),
        ("percentile(n, 101)", "from 0 to 100"),
        ("percentile_cont(n, day / 10.0)", "the same second argument"),
    ] {
        user.sql("t.csv", &format!("SELECT {call} FROM t")).error().has(fault);
    }
}
