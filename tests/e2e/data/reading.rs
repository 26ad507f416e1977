//! CSV, TSV and JSON Lines, as people and programs save them.

use serde_json::{Value, json};

use super::ORDERS;
use crate::support::{Has, User};
use crate::tools::utf16;

const ALL: &str = "SELECT * FROM t";

fn with(contents: impl AsRef<[u8]>) -> User {
    let user = User::new().with(&["--deny", "exec:*"]);
    user.write("t.csv", contents);
    user
}

/// The result for one column `v` of these values, beside a column of names.
fn column(separator: char, values: &[&str]) -> Value {
    let rows: String = values.iter().map(|value| format!("x{separator}\"{value}\"\n")).collect();
    with(format!("name{separator}v\n{rows}")).sql("t.csv", "SELECT v FROM t").json()
}

fn values(result: &Value) -> Value {
    result["rows"].as_array().unwrap().iter().map(|row| row[0].clone()).collect()
}

#[test]
fn the_same_orders_read_alike_in_every_dress() {
    let semicolons = ORDERS.replace(',', ";");
    let (names, rows) = ORDERS.split_once('\n').unwrap();
    let dresses = [
        format!("\u{feff}{}", ORDERS.replace('\n', "\r\n")),
        ORDERS.replace('\n', "\r"),
        ORDERS.trim_end().into(),
        ORDERS.replace(',', "\t"),
        ORDERS.replace(',', "|"),
        ORDERS.replace(',', ", "),
        ORDERS.replace('\n', ",\n"),
        ORDERS.replace("TEA", " TEA ").replace(",2026-06-30", ", \"2026-06-30\""),
        format!("sep=;\n{semicolons}"),
        format!("Orders, June;;\n;;\n{semicolons};;\n;;\n"),
        format!("# Exported: 2026-07-02\nShop,Tea House\nRows,3\n\n{ORDERS}\n\nEnd of report\n"),
        format!("```csv\n{ORDERS}```\n"),
        format!("Product,Sale,Sale\n{ORDERS}"),
        format!("{names}\n,pcs,\n   \n{rows}"),
        format!("{ORDERS}Total,14,\n"),
        ORDERS.replace("TEA,9", &format!("{names}\nTEA,9")),
        ORDERS.replace(",2026-06-01", ",01.06.2026").replace(",2026-06-30", ",30.06.2026"),
        ORDERS.replace(",2026-06-01", ",6/1/2026").replace(",2026-06-30", ",6/30/26"),
        ORDERS.replace("2026-06-01", "1 Jun 2026").replace("2026-06-30", "\"June 30th, 2026\""),
        ORDERS.replace("2026-06-01", "2026年6月1日").replace("2026-06-30", "2026/6/30"),
    ];
    for dress in dresses.into_iter().map(String::into_bytes).chain([utf16(ORDERS)]) {
        let expected = json!({
            "columns": ["sku", "qty", "date"],
            "rows": [["007", 2, "2026-06-01"], ["TEA", 3, "2026-06-30"], ["TEA", 9, "2026-07-01"]],
        });
        let found = with(&dress).sql("t.csv", ALL).json();
        assert_eq!(found, expected, "{}", String::from_utf8_lossy(&dress));
    }
}

#[test]
fn the_schema_says_how_the_file_was_read() {
    let user = with(
        b"Auftr\xe4ge 2026;;;\r\n;;;\r\nDatum;Artikel;St\xfcckzahl;Preis\r\n\
          30.06.2026 9:05;0815;1.200;1.234,50 \x80\r\n01.07.2026 14:00;4711;3;0,99 \x80\r\nSumme;;1.203;\r\n",
    );
    assert_eq!(
        user.rows("t.csv", "SELECT Datum, Artikel, Stückzahl, Preis FROM t"),
        json!([
            ["2026-06-30 09:05:00", "0815", 1200, 1234.5],
            ["2026-07-01 14:00:00", "4711", 3, 0.99]
        ])
    );
    user.schema("t.csv")
        .has("windows-1252 text separated by semicolons. Rows: 2.")
        .has("above the table: `Aufträge 2026`")
        .has("The names are from line 3.")
        .has("as totals: `Summe | 1.203` on line 6")
        .has("read day first")
        .has("codes, kept as text for `0815` on line 4")
        .has("\"Preis\" REAL -- read with a decimal comma; in €");
}

#[test]
fn a_column_is_typed_by_all_of_its_values() {
    let cases = [
        (',', &["1,234.5", "(2.00)", "-$3", "1.5E+2"][..], json!([1234.5, -2.0, -3.0, 150.0])),
        (';', &["1\u{a0}234,5", "−2", "0,5"], json!([1234.5, -2.0, 0.5])),
        (',', &["1,000円", "2,500円"], json!([1000, 2500])),
        (',', &["150.000 ₫", "99.000 ₫"], json!([150_000, 99_000])),
        (',', &["1.234,50 EUR", "2 €", "200,00-"], json!([1234.5, 2.0, -200.0])),
        (',', &["CHF 1'234.50", "CHF 12.–"], json!([1234.5, 12.0])),
        (',', &["₹1,23,456.00", "Rs. 5"], json!([123_456.0, 5.0])),
        (',', &["US$1,234.50", "US$(2.00)"], json!([1234.5, -2.0])),
        (',', &["RM10.50", "RM3"], json!([10.5, 3.0])),
        (',', &["100.00 CR", "40.00 DR"], json!([100.0, -40.0])),
        (',', &["12.3%", "20 %"], json!([0.123, 0.2])),
        (',', &["AB123", "10XL", "R2"], json!(["AB123", "10XL", "R2"])),
        (',', &["R1", "R2"], json!(["R1", "R2"])),
        (',', &["15 juin 2026", "1 de agosto de 2026"], json!(["2026-06-15", "2026-08-01"])),
        (',', &["Jun 30, 2026 11:10:11 PM PDT"], json!(["2026-06-30 23:10:11"])),
        (',', &["1.200", "3"], json!([1.2, 3.0])),
        (',', &["1", "n/a", "#DIV/0!", ""], json!([1, null, null, null])),
        (',', &["1", "2", "12E3"], json!(["1", "2", "12E3"])),
        (',', &["1", "2", "+4915112345"], json!(["1", "2", "+4915112345"])),
        (',', &["1", "2", "1234567890123456789"], json!(["1", "2", "1234567890123456789"])),
        (',', &["192.168.100.200", "555 123 456"], json!(["192.168.100.200", "555 123 456"])),
        (',', &["NA", "Mu\u{308}sli", "a,\r\n\"\"b\"\""], json!(["NA", "Müsli", "a,\n\"b\""])),
        (
            ',',
            &["2026-06-30 23:30:00 -0500", "6/30/2026 12:05 AM", "2026-06-30T01:02:03.5Z"],
            json!(["2026-06-30 23:30:00-05:00", "2026-06-30 00:05:00", "2026-06-30 01:02:03.5Z"]),
        ),
    ];
    for (separator, written, expected) in cases {
        let result = column(separator, written);
        assert_eq!((values(&result), result.get("warnings")), (expected, None), "{written:?}");
    }
    let broken = format!("a,b\n{}x,1,2\n", "x,1\n".repeat(5000));
    with(broken).sql("t.csv", ALL).error().has("line 5002 has 3 fields");
    let late = format!("sku,qty\n{}007,1.5\n", "12,1\n".repeat(5000));
    let ends = "SELECT sku, qty FROM t WHERE rowid IN (1, 5001)";
    assert_eq!(with(late).rows("t.csv", ends), json!([["12", 1.0], ["007", 1.5]]));
}

#[test]
fn what_is_in_doubt_stays_as_written_and_a_query_of_it_is_warned() {
    for (separator, written, cause) in [
        (',', ["1,200", "3"], "thousands from decimals in `1,200` on line 2"),
        (';', ["1.200", "3"], "thousands from decimals in `1.200` on line 2"),
        (',', ["1,5", "2.5"], "mixes decimal commas"),
        (',', ["$1", "€2"], "another unit"),
        (',', ["€1.200", "€3"], "thousands from decimals"),
        (',', ["15", "20%"], "percentages with plain numbers"),
        (',', ["5.00", "2.00 CR"], "could mean plus or minus"),
        (',', ["Bs 12.50", "Bs 3.00"], "form of `Bs 12.50` on line 2"),
        (',', ["1 kg", "500 g"], "do not add up"),
        (',', ["15 czerwca 2026", "1 lipca 2026"], "cannot be read as dates"),
        (',', ["01/02/2026", "03/04/2026"], "day first or month first"),
        (',', ["13/01/2026", "01/13/2026"], "no one order"),
        (',', ["30.06.26", "29.06.26"], "day first or year first"),
    ] {
        let result = column(separator, &written);
        assert_eq!(values(&result), json!(written));
        result["warnings"][0].as_str().unwrap().has(cause);
    }
    let user = with("sku,qty\na,1\nb,2\nc,about 3\n");
    user.sql("t.csv", "SELECT sum(qty) FROM t").ok().has("`about 3` on line 4");
    assert_eq!(user.rows("t.csv", "SELECT count(sku) FROM t"), json!([[3]]));

    with("a,b,c\nx,1,2\ny,3\n").sql("t.csv", "SELECT count(*) FROM t").ok().has("too few fields");
}

#[test]
fn no_row_of_data_is_taken_for_a_title_or_a_total() {
    for (text, columns, count) in [
        ("a,1,2026-06-01\nb,2,2026-06-02\n", json!(["column_1", "column_2", "column_3"]), 2),
        ("sku,2025,2026\na,1,2\n", json!(["sku", "2025", "2026"]), 1),
        (",name,city\nx,Ada,London\ny,Bo,Oslo\n", json!(["column_1", "name", "city"]), 2),
        ("name,city\nAda,London\n\nBo,Oslo\n", json!(["name", "city"]), 2),
        ("firm,sales\nShell,5\nTotal,7\n", json!(["firm", "sales"]), 2),
        ("sku,qty\na,none yet\nb,1\nc,2\n", json!(["sku", "qty"]), 3),
        ("mail\na@b.c\nd@e.f;g@h.i\nj@k.l\nm@n.o\n", json!(["mail"]), 4),
        ("a,A,\"b\n c\"\n", json!(["a", "A_2", "b c"]), 0),
    ] {
        let found = with(text).sql("t.csv", ALL).json();
        assert_eq!((&found["columns"], found["rows"].as_array().unwrap().len()), (&columns, count));
    }
}

#[test]
fn a_quote_in_a_tab_separated_file_can_be_text() {
    for title in ["\"Best\" mug", "\"Tall mug", "12\" plate"] {
        let user = with(format!("title\tqty\n{title}\t1\n5\" cup\t2\n"));
        assert_eq!(user.rows("t.csv", ALL), json!([[title, 1], ["5\" cup", 2]]));
    }
}

#[test]
fn a_file_that_cannot_be_read_is_refused_with_its_cause() {
    let endless = format!("a,b\n1,\"{}", "x".repeat(9 << 20));
    let wide = format!("{}\n", ["a"; 2001].join(","));
    for (contents, cause) in [
        (&b""[..], "it is empty"),
        (b"\n,,\n", "it has no rows"),
        (b"sku,qty\r\na,1\r\n\r\nb,c,2\r\n", "line 4 has 3 fields where the names have 2"),
        (b"sku,note\na,x\nb,\"open\nc,y\n", "a quote in the row at line 3 is never closed"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x02", "not a SQLite, CSV"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "save it as XLSX"),
        (b"<!DOCTYPE html><p>Sign in", "a web page"),
        (b"{\"a\":1}\n{\"a\":\n", "line 2 is not one whole JSON object"),
        (endless.as_bytes(), "the row at line 2 is over the limit of 8 MiB"),
        (wide.as_bytes(), "over 2000 columns"),
    ] {
        with(contents).sql("t.csv", ALL).error().has("cannot read t.csv").has(cause);
    }
}

#[test]
fn json_lines_have_a_column_for_each_key() {
    let user = User::new();
    user.write(
        "events.jsonl",
        "{\"id\":9007199254740993,\"sku\":\"007\",\"paid\":true}\n\n{\"sku\":\"TEA\",\"tags\":[\"a\"],\"price\":2.5,\"id\":null}",
    );
    assert_eq!(
        user.sql("events.jsonl", "SELECT *, tags ->> 0 AS tag FROM events").json(),
        json!({
            "columns": ["id", "sku", "paid", "tags", "price", "tag"],
            "rows": [[9_007_199_254_740_993_i64, "007", 1, null, null, null], [null, "TEA", null, "[\"a\"]", 2.5, "a"]],
        })
    );
}

#[test]
fn codes_are_not_merged_as_numbers() {
    let user = with("Seller SKU,item,ean\n123,1001.1,4006381333931\n456,1001.10,4.00638E+12\n");
    let codes = user.rows("t.csv", r#"SELECT "Seller SKU", item FROM t"#);
    assert_eq!(codes, json!([["123", "1001.1"], ["456", "1001.10"]]));
    user.sql("t.csv", "SELECT ean FROM t").ok().has("a spreadsheet has dropped");

    user.write("shop/sold.csv", "sku,shelf,qty\n0123,0123,1\n123,123,10\n");
    user.write("shop/costs.csv", "sku,shelf,cost\n123,123,2\n");
    let joined = |on: &str| format!("SELECT sum(qty) FROM sold JOIN costs {on}");
    assert_eq!(user.rows("shop", &joined("USING (sku)")), json!([[10]]));
    user.sql("shop", &joined("USING (shelf)")).ok().has("CAST the numbers AS TEXT");
    let cast = joined("ON sold.shelf = CAST(costs.shelf AS TEXT)");
    assert_eq!(user.rows("shop", &cast), json!([[10]]));
}

#[test]
fn a_wrong_guess_at_a_query_is_told_what_to_write() {
    let user = with(ORDERS);
    user.sql("t.csv", "SELECT units FROM t").error().has("The columns of t are: sku, qty, date.");
    for query in [".tables", "describe t"] {
        user.sql("t.csv", query).error().has("use .schema");
    }
    let over = |least: Value| {
        let query = "SELECT sku FROM t GROUP BY 1 HAVING sum(qty) > $1";
        user.call("sql", json!({ "database": "t.csv", "query": query, "params": [least] })).ok()
    };
    over("5".into()).has("pass 5 without quotes");
    over(5.into()).has("TEA").lacks("warnings");
}
