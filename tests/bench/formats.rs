//! The cases of `scale.rs` for exports, documents, legacy text, scripts and MCP servers.

use serde_json::{Value, json};

use crate::Case;
use crate::support::{Ran, User};

const ROWS_IN_PAGE: usize = 500;
const ROWS_IN_CELL: usize = 100;

/// Writes pages of 50 lines, as many as its argument says.
const PDF: &str = r#"import sys, zlib
pages = int(sys.argv[1])
font = b"/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
kids = b" ".join(b"%d 0 R" % (3 + 2 * page) for page in range(pages))
objects = [b"<</Type/Catalog/Pages 2 0 R>>", b"<</Type/Pages/Kids[%s]/Count %d>>" % (kids, pages)]
for page in range(pages):
    lines = [b"Line %d of page %d has a few ordinary words." % (n, page) for n in range(50)]
    lines += [b"The end"] * (page == pages - 1)
    text = zlib.compress(b"BT /F 9 Tf 14 TL 50 780 Td %s ET" % b"".join(b"(%s)'" % it for it in lines))
    objects.append(b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents %d 0 R%s>>" % (4 + 2 * page, font))
    objects.append(b"<</Length %d/Filter/FlateDecode>>\nstream\n%s\nendstream" % (len(text), text))
body = b"".join(b"%d 0 obj\n%s\nendobj\n" % it for it in enumerate(objects, 1))
open("report.pdf", "wb").write(b"%PDF-1.4\n" + body + b"trailer\n<</Root 1 0 R>>\n")
"#;

pub fn prepare(rows: usize) -> User {
    let user = User::new().with(&["--db", "orders=orders.csv"]);
    let order = |n: usize| json!({ "sku": format!("SKU-{}", n * 7 % 50), "qty": n % 9 + 1 });
    let line = |n| format!("SKU-{},{},2026-{:02}-15\n", n * 7 % 50, n % 9 + 1, n % 12 + 1);
    user.write("orders.csv", format!("sku,qty,date\n{}", String::from_iter((0..rows).map(line))));
    user.write("orders.json", Value::from_iter((0..rows).map(order)).to_string());
    let save =
        json!({ "database": "orders", "query": "SELECT * FROM orders", "saveTo": "book.xlsx" });
    user.call("sql", save).ok();

    let pages = (rows / ROWS_IN_PAGE).to_string();
    Ran::of(user.program("python3").args(["-c", PDF, &pages])).succeeded();
    let cell = |n| json!({ "cell_type": "code", "source": format!("draw({n})"), "outputs": [] });
    let cells = Value::from_iter((0..rows / ROWS_IN_CELL).map(cell));
    user.write("notes.ipynb", format!("{:#}", json!({ "cells": cells, "nbformat": 4 })));
    let mut legacy = b"Die Gr\xf6\xdfe der Bestellung ist f\xfcr alle gleich.\n".repeat(rows);
    legacy.extend(b"Sch\xf6nes Ende\n");
    user.write("legacy.txt", legacy);

    let orders = Value::from_iter((0..rows / 10).map(order));
    let data = format!("DATA = {}", json!({ "orders": orders }));
    let source = include_str!("jobs/shop.py").replace("DATA = {}", &data);
    let script = user.write(user.outside.join("shop.py"), source);
    user.configure(&format!(
        "[mcp_servers.shop]\ncommand = '/usr/bin/python3'\nargs = [{script:?}]"
    ));
    user
}

pub fn cases(rows: usize) -> Vec<Case> {
    let case = |name: String, tool, arguments, expected| Case {
        name,
        tool,
        arguments,
        expected,
        native: None,
    };
    let shell =
        |name, command: &str, expected| case(name, "bash", json!({ "command": command }), expected);
    let totals = |table| format!("SELECT sku, sum(qty) FROM {table} GROUP BY sku ORDER BY sku");
    let save =
        |file| json!({ "database": "orders", "query": "SELECT * FROM orders", "saveTo": file });
    vec![
        case(
            format!("`sql`, a CSV of {rows} rows"),
            "sql",
            json!({ "database": "orders", "query": totals("orders") }),
            "SKU-49",
        ),
        case("The same rows, saved as XLSX".into(), "sql", save("/tmp/out.xlsx"), "out.xlsx"),
        case(
            "`chart` of them, as a PNG".into(),
            "chart",
            json!({ "database": "orders", "query": totals("orders"), "saveTo": "/tmp/out.png" }),
            "out.png",
        ),
        case("`read`, that XLSX".into(), "read", json!({ "path": "book.xlsx" }), "SKU-49"),
        case(
            format!("`grep`, a PDF of {} pages", rows / ROWS_IN_PAGE),
            "grep",
            json!({ "pattern": "The end", "path": "report.pdf" }),
            ": The end",
        ),
        case(
            format!("`read`, a notebook of {} cells", rows / ROWS_IN_CELL),
            "read",
            json!({ "path": "notes.ipynb" }),
            "draw(4)",
        ),
        case(
            format!("`grep`, {rows} lines of Windows-1252"),
            "grep",
            json!({ "pattern": "Schönes", "path": "legacy.txt" }),
            "Schönes Ende",
        ),
        Case {
            native: Some("jq 'map(.sku) | max' orders.json"),
            ..shell(format!("`jq`, {rows} objects"), "jq 'map(.sku) | max' orders.json", "SKU-9")
        },
        shell(
            format!("An MCP server's start, and {} objects from it through `tool`", rows / 10),
            "tool mcp__shop__orders | jq 'map(.sku) | max'",
            "SKU-9",
        ),
        shell(
            format!("`bash`, {} calls of `tool`", rows / ROWS_IN_PAGE),
            &format!(
                r#"for i in $(seq {}); do tool ls '{{}}'; done | tail -1"#,
                rows / ROWS_IN_PAGE
            ),
            "report.pdf",
        ),
    ]
}
