//! XLSX.

use std::fs;

use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook, Worksheet, XlsxError};
use serde_json::json;

use crate::support::{Has, User};

fn shop() -> User {
    let mut workbook = Workbook::new();
    workbook.add_worksheet().set_name("Read me").unwrap().write(0, 0, "Made by the till").unwrap();
    workbook.add_worksheet();
    let sheet = workbook.add_worksheet().set_name("June 2026").unwrap();
    sheet.write(0, 1, "Order report").unwrap();
    sheet.write_row(2, 1, ["SKU", "Qty", "Price", "Date"]).unwrap();
    let moments = ["2026-06-01", "2026-06-30 23:59:00", "2026-07-01"];
    for (row, moment) in [3, 4, 6].into_iter().zip(moments) {
        let moment = ExcelDateTime::parse_from_str(moment).unwrap();
        sheet.write_with_format(row, 1, row, &Format::new().set_num_format("000")).unwrap();
        sheet.write(row, 2, Formula::new("=1+1").set_result("2")).unwrap();
        sheet.write(row, 3, f64::from(row) / 2.0).unwrap();
        sheet.write_with_format(row, 4, moment, &Format::new().set_num_format("d/m/yy")).unwrap();
    }
    sheet.write(7, 1, "Total").unwrap().write(7, 2, 6).unwrap();
    let user = User::new().with(&["--deny", "exec:*"]);
    user.write("shop.xlsx", workbook.save_to_buffer().unwrap());
    user
}

#[test]
fn each_sheet_is_a_table_of_what_its_cells_show() {
    let user = shop().with(&["--db", "sales=shop.xlsx"]);
    assert_eq!(
        user.rows("sales", "SELECT * FROM June_2026"),
        json!([
            ["003", 2, 1.5, "2026-06-01"],
            ["004", 2, 2.0, "2026-06-30 23:59:00"],
            ["006", 2, 3.0, "2026-07-01"]
        ])
    );
    user.schema("sales")
        .has("tables and views: 2")
        .has("the sheet `June 2026`")
        .has("`Order report`");
    let sold = user.call("query_sales", json!({ "start": "2026-06-01", "end": "2026-06-30" }));
    assert_eq!(sold.ok(), r#"{"rows":[{"sku":"003","sold":2},{"sku":"004","sold":2}]}"#);
}

/// Changes the size that the archive's directory declares for a part.
fn declare_size(user: &User, part: &str, size: u32) {
    const NAME_AT: usize = 46;
    const SIZE_AT: usize = 24;
    let mut bytes = fs::read(user.path("shop.xlsx")).unwrap();
    let entry = bytes.windows(part.len()).rposition(|it| it == part.as_bytes()).unwrap() - NAME_AT;
    bytes[entry + SIZE_AT..][..4].copy_from_slice(&size.to_le_bytes());
    user.write("shop.xlsx", bytes);
}

#[test]
fn a_workbook_is_refused_if_it_expands_too_far_or_further_than_it_says() {
    for (part, size, cause) in [
        ("xl/worksheets/sheet3.xml", 2 << 30, "it expands to over the limit of 1024 MiB"),
        ("xl/sharedStrings.xml", 300 << 20, "its text expands to over the limit of 256 MiB"),
        ("xl/styles.xml", 20 << 20, "its styles expand to over the limit of 16 MiB"),
        ("xl/sharedStrings.xml", 10, "not a whole XLSX workbook"),
    ] {
        let user = shop();
        declare_size(&user, part, size);
        user.sql("shop.xlsx", ".schema").error().has(cause);
    }
    let user = shop();
    user.write("cut.xlsx", &fs::read(user.path("shop.xlsx")).unwrap()[..3000]);
    user.sql("cut.xlsx", ".schema").error().has("export it again");
}

fn with_sheet(fill: impl FnOnce(&mut Worksheet) -> Result<(), XlsxError>) -> User {
    let mut workbook = Workbook::new();
    fill(workbook.add_worksheet().set_name("t").unwrap()).unwrap();
    let user = User::new();
    user.write("t.xlsx", workbook.save_to_buffer().unwrap());
    user
}

#[test]
fn merged_cells_name_groups_and_fill_rows_but_repeat_no_amount() {
    let user = with_sheet(|sheet| {
        let plain = Format::new();
        sheet.merge_range(0, 0, 1, 0, "SKU", &plain)?.merge_range(0, 1, 0, 2, "May", &plain)?;
        sheet.write_row(1, 1, ["Units", "Postage"])?.write_column(2, 1, [3, 4, 9])?;
        sheet.merge_range(2, 0, 3, 0, "A", &plain)?.merge_range(2, 2, 3, 2, "", &plain)?;
        sheet.write(2, 2, 5)?.write(4, 0, "B")?.write(4, 2, 6).map(drop)
    });
    let units = user.rows("t.xlsx", r#"SELECT SKU, sum("May Units") FROM t GROUP BY 1"#);
    assert_eq!(units, json!([["A", 7], ["B", 9]]));
    let postage = user.sql("t.xlsx", r#"SELECT sum("May Postage") FROM t"#);
    postage.ok().has("[[11]]").has("in its first row only");
}

#[test]
fn a_formula_without_its_value_and_a_total_of_visible_rows_are_warned_of() {
    let user = with_sheet(|sheet| {
        sheet.write_row(0, 0, ["sku", "qty", "amount"])?;
        sheet.write_column(1, 0, ["A", "B", "C"])?.write_column(1, 1, [1, 20, 4])?;
        sheet.write_column(1, 2, ["=B2*2", "=B3*2", "=B4*2"].map(Formula::new))?;
        let visible = Formula::new("=SUBTOTAL(109,B2:B4)").set_result("5");
        sheet.set_row_hidden(2)?.write(4, 1, visible).map(drop)
    });
    user.sql("t.xlsx", "SELECT sum(qty), sum(amount) FROM t")
        .ok()
        .has("[[25,null]]")
        .has("hidden or filtered out")
        .has("saved without their values");
}

#[test]
fn a_cells_format_gives_its_scale_and_currency() {
    let user = with_sheet(|sheet| {
        let shown = |code: &str| Format::new().set_num_format(code);
        sheet.write_row(0, 0, ["cost", "discount"])?.write(2, 1, "20%")?;
        sheet.write_with_format(1, 0, 10, &shown("[$€-407]#,##0.00"))?;
        sheet.write_with_format(2, 0, 1500, &shown("[$¥-411]#,##0"))?;
        sheet.write_with_format(1, 1, 0.15, &shown("0%")).map(drop)
    });
    assert_eq!(user.rows("t.xlsx", "SELECT discount FROM t"), json!([[0.15], [0.2]]));
    user.sql("t.xlsx", "SELECT sum(cost) FROM t").ok().has("mixes € with another unit (`¥`");
}
