//! PDFs, spreadsheets and notebooks, through `read`, `grep`, `fetch` and a prompt.

use std::fs;

use serde_json::{Value, json};

use crate::support::model::{ModelServer, calls, says};
use crate::support::server::{Server, respond};
use crate::support::{Called, Has, Ran, User};

/// One that `documents/make.py` made.
fn sample(name: &str) -> Vec<u8> {
    fs::read(format!("{}/../../tests/e2e/tools/documents/{name}", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

fn read(name: &str) -> Called {
    let user = User::new();
    user.write(name, sample(name));
    user.call("read", json!({ "path": name }))
}

/// The bytes that a Python script leaves in `made`.
fn python(script: &str) -> Vec<u8> {
    let user = User::new();
    let script = format!("import io, sys, zipfile, zlib\n{script}\nsys.stdout.buffer.write(made)");
    let output = user.program("python3").args(["-c", &script]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

/// A PDF whose `pages` each draw `content`, a Python expression. It has no table of its objects.
pub fn pdf(content: &str, pages: usize) -> Vec<u8> {
    python(&format!(
        r#"stream = zlib.compress({content}, 1)
font = b"/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
kids = b" ".join(b"%d 0 R" % (4 + page) for page in range({pages}))
objects = [b"<</Type/Catalog/Pages 2 0 R>>", b"<</Type/Pages/Kids[%s]/Count {pages}>>" % kids,
    b"<</Length %d/Filter/FlateDecode>>\nstream\n%s\nendstream" % (len(stream), stream)]
objects += [b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]/Contents 3 0 R%s>>" % font] * {pages}
made = b"%PDF-1.4\n" + b"".join(b"%d 0 obj\n%s\nendobj\n" % it for it in enumerate(objects, 1))
made += b"trailer\n<</Root 1 0 R>>\n""#
    ))
}

fn notebook() -> String {
    let plot = "QUJD".repeat(20_000);
    let cells = json!([
        { "cell_type": "markdown", "source": format!("# Sales ![](data:image/png;base64,{plot})") },
        { "cell_type": "code", "source": ["draw(\"é\")\n", "1 / 0"], "outputs": [
            { "output_type": "stream", "name": "stderr", "text": ["\r10%", "\r100%\n"] },
            { "output_type": "display_data", "data": { "image/png": plot, "text/plain": ["<Figure>"] } },
            { "output_type": "error", "ename": "ZeroDivisionError", "evalue": "division by zero",
              "traceback": ["\u{1b}[0;31mZeroDivisionError\u{1b}[0m: division by zero"] },
        ] },
    ]);
    format!("{:#}", json!({ "cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4 }))
}

const CELLS: &str = "[Cell 1 of 2: markdown]\n# Sales ![](data:image/png;base64,…)\n
[Cell 2 of 2: code]\ndraw(\"é\")\n1 / 0\n[Output]\n100%\n<Figure>\n[image/png, not shown]
ZeroDivisionError: division by zero\n";

#[test]
fn a_page_reads_the_same_from_a_browser_and_a_word_processor() {
    for name in ["chromium.pdf", "libreoffice.pdf"] {
        assert_eq!(
            read(name).ok().replace("\n\n", "\n"),
            "[Page 1 of 2]\nThe office offers Größe and café.\n注文の合計 订单总价 한국어\nשלום עולם
SKU\tSold\nU2\t27\nEric Clapton\t14\n[Page 2 of 2]\nThe second page.\n",
            "{name}"
        );
    }
}

#[test]
fn a_form_reads_across_and_columns_of_prose_read_down() {
    for name in ["reportlab.pdf", "restricted.pdf"] {
        assert_eq!(
            read(name).ok(),
            "[Page 1 of 1]\nInvoice\t0042\nTotal due\t4711.00\n\n订单总价\n注文の合計\n\nUp the margin\n"
        );
    }
    let paper =
        read("pdflatex.pdf").ok().replace("-\n", "").replace("\n\n", " ").replace('\n', " ");
    let left = "The left column is read to its very end before the other one. ".repeat(6);
    let right = "The right column comes only after all of the first has gone. ".repeat(6);
    assert_eq!(
        paper,
        format!(
            "[Page 1 of 1] The office offers Größe and café. {left}Left ends. Right starts. {right}"
        )
    );
}

#[test]
fn a_workbook_reads_the_same_in_each_format() {
    let rows = "[Sheets: Orders, Sheet]\n\n[Sheet 1 of 2: Orders]\nJune\n\nsku\tqty\tdate\tnote
007\t27\t2026-06-30\ttwo\\nlines\n注文\t0.3\t\t2026-06-01 09:30:00\ntotal\t27.3\n
[Sheet 2 of 2: Sheet (hidden)]\n[It has no cells.]\n";
    for name in ["libreoffice.xlsx", "libreoffice.xls", "libreoffice.ods"] {
        assert_eq!(read(name).ok(), rows, "{name}");
    }
    assert_eq!(read("openpyxl.xlsx").ok(), rows.replace("27.3", "=SUM(B4:B5)"));
}

#[test]
fn a_notebook_is_its_cells_for_a_model_and_its_json_for_a_script() {
    let user = User::new();
    user.write("a.ipynb", notebook());
    user.call("read", json!({ "path": "a.ipynb" })).ok().has(CELLS).has("edit takes a cell's text");
    user.call("read", json!({ "path": "a.ipynb", "offset": 99 })).error().has("past the end");
    user.call("bash", json!({ "command": "tool read --path a.ipynb > copy" })).ok();
    assert_eq!(user.read("copy").trim_end(), notebook());
    user.write("merged.ipynb", "<<<<<<< HEAD\n{}");
    assert_eq!(user.call("read", json!({ "path": "merged.ipynb" })).ok(), "<<<<<<< HEAD\n{}");
}

#[test]
fn a_notebook_is_edited_by_the_text_that_read_shows_or_by_its_json() {
    let user = User::new();
    let edit = |old: &str, new: &str| {
        user.write("a.ipynb", notebook());
        user.call("edit", json!({ "path": "a.ipynb", "oldText": old, "newText": new }))
    };
    let two_lines = "\"y = '\\\\n'\\n\",\n        \"1 / y\"";
    for (old, new, old_json, new_json) in [
        ("(\"é\")\n1 /", "(\"e\")\n1 /", "é", "e"),
        ("1 / 0\n", "y = '\\n'\n1 / y\n", "\"1 / 0\"", two_lines),
        ("1 / 0", "f(\"a\")", "1 / 0", r#"f(\"a\")"#),
        ("1 / 0", r#"f(\"a\")"#, "1 / 0", r#"f(\"a\")"#),
        ("# Sales", "# \"Sales\"\n", "# Sales", r#"# \"Sales\"\n"#),
        ("\"markdown\"", "\"raw\"", "markdown", "raw"),
    ] {
        edit(old, new).ok();
        assert!(user.read("a.ipynb") == notebook().replace(old_json, new_json), "{old} to {new}");
    }
    for (old, new, cause) in [
        ("1 / 0\n[Output]", "", "Copy it from within one cell"),
        ("(", "[", "it matches in cells 1, 2"),
        ("<Figure>", "\"", "would not be valid"),
    ] {
        edit(old, new).error().has(cause);
        assert!(user.read("a.ipynb") == notebook());
    }
}

#[test]
fn a_search_parses_the_documents_that_a_glob_picks_and_names_the_others() {
    let user = User::new();
    for name in ["reportlab.pdf", "scan.pdf", "openpyxl.xlsx"] {
        user.write(name, sample(name));
    }
    user.write("text.xls", "Total\t1\n");
    let grep = |glob: &str| user.call("grep", json!({ "pattern": "(?i)total", "glob": glob })).ok();
    assert_eq!(
        grep("*.pdf"),
        "reportlab.pdf:3: Total due\t4711.00\n\n[Could not be read: scan.pdf]"
    );
    grep("*.xls*").has("openpyxl.xlsx:9: total").has("text.xls:1: Total");
    for glob in ["", "!*.md"] {
        assert_eq!(
            grep(glob),
            "text.xls:1: Total\t1\n\n[Documents are searched only by path or glob, so not these: openpyxl.xlsx, reportlab.pdf, scan.pdf]"
        );
    }
}

#[test]
fn a_documents_text_is_not_written_over_it_unawares() {
    let user = User::new();
    user.write("a.ipynb", notebook());
    let model = ModelServer::replaying(vec![
        calls(&[("read", json!({ "path": "a.ipynb" }))]),
        calls(&[("write", json!({ "path": "a.ipynb", "content": CELLS }))]),
        says("done"),
    ]);
    user.prompt(&model).succeeded();
    model.results()[1].has("nothing was written");
    assert_eq!(user.read("a.ipynb"), notebook());
}

#[test]
fn a_long_document_is_paged_and_searched_by_the_same_lines() {
    let user = User::new();
    user.write("long.pdf", pdf(r#"b"BT /F 12 Tf 20 100 Td (Total due) Tj ET""#, 1000));
    user.call("read", json!({ "path": "long.pdf" }))
        .ok()
        .has("[Showing lines 1-2000. Use offset=2001");
    let found = user.call("grep", json!({ "path": "long.pdf", "pattern": "Page 1000 " })).ok();
    assert_eq!(found, "long.pdf:2998: [Page 1000 of 1000]");
    let last = user.call("read", json!({ "path": "long.pdf", "offset": 2998 })).ok();
    assert_eq!(last, "[Page 1000 of 1000]\nTotal due\n");
    let counted = user.call("bash", json!({ "command": "document-text long.pdf | grep -c Total" }));
    assert_eq!(counted.ok(), "1000\n");
}

#[test]
fn a_document_that_has_no_text_to_give_says_why() {
    read("password.pdf").error().has("password.pdf: it is encrypted, and needs a password");
    read("scan.pdf").error().has("probably a scan").has("OCR");
    let user = User::new();
    let archive = "file = io.BytesIO()\nwith zipfile.ZipFile(file, 'w') as z: z.writestr('a', 'b')\nmade = file.getvalue()";
    for (bytes, cause) in [
        (sample("chromium.pdf")[..100].to_vec(), "a damaged PDF"),
        (sample("openpyxl.xlsx")[..3000].to_vec(), "a damaged spreadsheet"),
        (python(archive), "a ZIP archive that is not a spreadsheet"),
        ([&b"%PDF-"[..], &vec![0; 64 << 20]].concat(), "limit for a document is 64 MiB"),
    ] {
        user.write("f", bytes);
        user.call("read", json!({ "path": "f" })).error().has(cause);
    }
}

#[test]
fn a_document_that_expands_past_a_limit_is_refused() {
    let user = User::new();
    let workbook = format!(
        "file = io.BytesIO()
real = zipfile.ZipFile(io.BytesIO(bytes({:?})))
with zipfile.ZipFile(file, 'w', zipfile.ZIP_DEFLATED, compresslevel=1) as z:
    for name in real.namelist():
        with z.open(name, 'w') as part:
            part.writelines([b' ' * 2**20] * 513 if 'Strings' in name else [real.read(name)])
made = file.getvalue()",
        sample("libreoffice.xlsx")
    );
    let understated =
        format!("{workbook}.replace((513 << 20).to_bytes(4, 'little'), b'\\1\\0\\0\\0')");
    for (bytes, cause) in [
        (python(&workbook), "expands past the limit of 512 MiB"),
        (python(&understated), "larger than its declared"),
        (pdf("b' ' * (50 << 20)", 3), "expand past the limit of 128 MiB"),
        (pdf("b' ' * (300 << 20)", 1), "memory limit of 512 MiB"),
        (pdf("b'BT /F 1 Tf ' + b'(%s) Tj ' % (b'x' * 1000) * 1001", 1), "a million letters"),
    ] {
        user.write("f", bytes);
        user.call("read", json!({ "path": "f" })).error().has(cause);
    }
}

#[test]
fn a_fetched_document_is_its_text() {
    let server = Server::start(|request, socket| {
        let (kind, body) = match &request.path[1..] {
            "a.ipynb?raw=1" => ("text/plain", notebook().into()),
            name => ("application/octet-stream", sample(name)),
        };
        respond(socket, 200, &[&format!("content-type: {kind}")], body);
    });
    let user = User::new().with(&["--allow", "net:127.0.0.1"]);
    let fetch = |path| user.call("fetch", json!({ "url": server.url(path) }));
    fetch("/reportlab.pdf").ok().has("Total due\t4711.00");
    fetch("/libreoffice.xlsx").ok().has("007\t27\t2026-06-30");
    assert_eq!(fetch("/a.ipynb?raw=1").ok(), CELLS);
    fetch("/password.pdf").error().has("needs a password");
}

#[test]
fn an_attached_or_piped_document_is_its_text_even_with_no_tools() {
    let user = User::new().with(&["--tools", "current_time"]);
    user.write("bill.pdf", sample("reportlab.pdf"));
    user.write("scan.pdf", sample("scan.pdf"));
    user.write("a.ipynb", notebook());
    let model = ModelServer::replaying(vec![says("done")]);
    let command = |arguments: &[&str]| {
        let mut command = user.command(arguments);
        command.args(model.flags());
        command
    };
    Ran::of(&mut command(&["-p", "go", "@scan.pdf"])).failed(1).has("scan.pdf: it has images");
    user.write(
        "wordy.pdf",
        pdf("b'BT /F 1 Tf /Span<</ActualText(%s)>> BDC (x) Tj' % (b'x' * 2**20)", 9),
    );
    Ran::of(&mut command(&["-p", "go", "@wordy.pdf"])).failed(1).has("its text is over 8 MiB");

    Ran::fed(&mut command(&["-p", "see @a.ipynb", "@bill.pdf"]), sample("openpyxl.xlsx"))
        .succeeded();
    let said = &model.bodies()[0]["messages"][1]["content"];
    let parts = said.as_array().into_iter().flatten().map(|part| &part["text"]).chain([said]);
    (parts.filter_map(Value::as_str).collect::<String>())
        .has("<file name=\"bill.pdf\">\n[Page 1 of 1]\nInvoice\t0042")
        .has(CELLS)
        .has("007\t27\t2026-06-30");
}
