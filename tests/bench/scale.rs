//! Each tool through each interface, on small inputs and on very large ones, beside the native
//! program for the same job. It writes about 2 GB of scratch files.
//!
//! The argument `tools` or `formats` chooses one half.

mod formats;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../e2e/support/mod.rs"]
mod support;

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::support::server::{Server, respond};
use crate::support::{Has, Ran, User};

const RUNS: usize = 3;

struct Case {
    name: String,
    tool: &'static str,
    arguments: Value,
    expected: &'static str,
    /// A shell command that does the same.
    native: Option<&'static str>,
}

fn main() {
    // Cargo adds `--bench`.
    let half = std::env::args().skip(1).find(|argument| argument != "--bench");
    println!("| Job | `call` | `-p` | rpc | MCP | ACP | Native |\n|---|---|---|---|---|---|---|");
    if half.as_deref() != Some("formats") {
        for (files, lines, rows) in [(100, 1000, 1000), (100_000, 10_000_000, 10_000_000)] {
            let page = "<p>A paragraph with <a href='/there'>a link</a>.".repeat(files);
            let page = page + "<h1>The end";
            let server = Server::start(move |_, socket| {
                respond(socket, 200, &["content-type: text/html"], &page)
            });
            time(&prepare(files, lines, rows), cases(files, lines, rows, &server));
        }
    }
    if half.as_deref() != Some("tools") {
        for rows in [500, 50_000, 500_000] {
            time(&formats::prepare(rows), formats::cases(rows));
        }
    }
}

fn time(user: &User, cases: Vec<Case>) {
    for case in cases {
        let times = [call, print, rpc, mcp, acp]
            .map(|through| best(|| _ = through(user, &case).has(case.expected)));
        let native = case.native.map(|script| {
            best(|| _ = Ran::of(user.program("sh").args(["-c", script])).succeeded())
        });
        println!("| {} | {} | {} |", case.name, times.join(" | "), native.unwrap_or_default());
    }
}

fn cases(files: usize, lines: usize, rows: usize, server: &Server) -> Vec<Case> {
    let case = |name: String, tool, arguments, expected, native| Case {
        name,
        tool,
        arguments,
        expected,
        native,
    };
    let total = "SELECT sku, sum(qty) FROM orders GROUP BY sku ORDER BY 2 DESC LIMIT 1";
    let june = "sqlite3 shop.sqlite \"SELECT sku, sum(qty) FROM orders WHERE date >= '2026-06-01' AND date < '2026-07-01' GROUP BY sku ORDER BY 2 DESC LIMIT 10\"";
    vec![
        case(
            format!("`grep`, {files} files"),
            "grep",
            json!({ "pattern": "needle", "path": "tree" }),
            "needle",
            Some("rg -n needle tree"),
        ),
        case(
            format!("`find`, {files} files"),
            "find",
            json!({ "pattern": "f77.*", "path": "tree" }),
            "f77.rs",
            Some("$(command -v fdfind fd | head -n 1) -g 'f77.*' tree"),
        ),
        case(
            "`bash`, `grep -r` on them".into(),
            "bash",
            json!({ "command": "grep -rn needle tree" }),
            "needle",
            Some("grep -rn needle tree"),
        ),
        case(
            "`bash`, `find` on them".into(),
            "bash",
            json!({ "command": "find tree -name 'f77.*'" }),
            "f77.rs",
            Some("find tree -name 'f77.*'"),
        ),
        case(
            format!("`ls`, {} entries", files.div_ceil(50)),
            "ls",
            json!({ "path": "tree" }),
            "d0/",
            Some("ls tree"),
        ),
        case(
            format!("`grep`, a log of {lines} lines"),
            "grep",
            json!({ "pattern": "FATAL", "path": "log" }),
            "the end",
            Some("rg -n FATAL log"),
        ),
        case(
            "`grep`, two words in any case in it".into(),
            "grep",
            json!({ "pattern": "fatal|panic", "ignoreCase": true, "path": "log" }),
            "the end",
            Some("rg -in 'fatal|panic' log"),
        ),
        case(
            "`read`, its last line".into(),
            "read",
            json!({ "path": "log", "offset": lines + 1 }),
            "the end",
            Some("tail -n +10000001 log"),
        ),
        case(
            "`bash`, `grep -c` on it".into(),
            "bash",
            json!({ "command": "grep -c FATAL log" }),
            "1",
            Some("grep -c FATAL log"),
        ),
        case(
            format!("`edit`, {files} lines"),
            "edit",
            json!({ "path": "draft", "edits": [{ "oldText": "MARK", "newText": "MARK." }] }),
            "Made 1 edit",
            None,
        ),
        case(
            format!("`write`, {files} lines"),
            "write",
            json!({ "path": "copy", "content": "a line of text\n".repeat(files) }),
            "bytes",
            None,
        ),
        case(
            format!("`fetch`, {files} paragraphs"),
            "fetch",
            json!({ "url": server.url("/") }),
            "[a link](/there)",
            None,
        ),
        case(
            format!("`sql`, {rows} rows"),
            "sql",
            json!({ "database": "sales", "query": total }),
            "rows",
            Some(
                "sqlite3 shop.sqlite 'SELECT sku, sum(qty) FROM orders GROUP BY sku ORDER BY 2 DESC LIMIT 1'",
            ),
        ),
        case(
            "`query_sales` on them".into(),
            "query_sales",
            json!({ "start": "2026-06-01", "end": "2026-06-30" }),
            "sold",
            Some(june),
        ),
        case("`current_time`".into(), "current_time", json!({ "timezone": "UTC" }), "UTC", None),
    ]
}

fn prepare(files: usize, lines: usize, rows: usize) -> User {
    let user = User::new().with(&["--db", "sales=shop.sqlite", "--allow", "net:127.0.0.1"]);
    let source = "    let total = items.iter().map(|item| item.price).sum();\n".repeat(40);
    for file in 0..files {
        let hit = if file % 5000 == 77 { "needle\n" } else { "" };
        user.write(format!("tree/d{}/f{file}.rs", file / 50), format!("{source}{hit}"));
    }
    let mut log = BufWriter::new(File::create(user.path("log")).unwrap());
    (0..lines).for_each(|line| {
        writeln!(log, "2026-06-01T12:00:00Z INFO request {line:>9} {:-<55}", "served ").unwrap()
    });
    writeln!(log, "FATAL the end").unwrap();
    user.write("draft", "a line of text\n".repeat(files) + "MARK\n");
    user.sqlite(
        "shop.sqlite",
        &format!(
            "CREATE TABLE orders AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {rows})
             SELECT 'SKU-' || (i * 7 % 5000) AS sku, i % 9 + 1 AS qty, datetime('2024-01-01', (i % 1000) || ' days', (i % 86400) || ' seconds') AS date FROM n"
        ),
    );
    user
}

/// From the process's start to its exit.
fn best(run: impl Fn()) -> String {
    let timed = |_| {
        let began = Instant::now();
        run();
        began.elapsed()
    };
    format!("{:.0} ms", (0..RUNS).map(timed).min().unwrap().as_secs_f64() * 1000.0)
}

fn call(user: &User, case: &Case) -> String {
    user.call(case.tool, case.arguments.clone()).ok()
}

fn script(user: &User, case: &Case) -> String {
    let turns = json!([{ "calls": [{ "name": case.tool, "arguments": case.arguments }] }, { "text": "{{result}}" }]);
    format!("script:{}", user.write(user.outside.join("turns.json"), turns.to_string()).display())
}

fn print(user: &User, case: &Case) -> String {
    user.run(&["-p", "go", "--model", &script(user, case)]).succeeded()
}

fn rpc(user: &User, case: &Case) -> String {
    let mut command = user.command(&["--mode", "rpc", "--model", &script(user, case)]);
    let events = Ran::fed(&mut command, "{\"type\":\"prompt\",\"message\":\"go\"}\n").succeeded();
    events
        .lines()
        .find(|line| line.contains(r#""type":"tool_execution_end""#))
        .unwrap()
        .has(r#""isError":false"#)
        .to_owned()
}

fn mcp(user: &User, case: &Case) -> String {
    let mut server =
        user.command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "bench", "version": "1" } });
    for message in [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": { "name": case.tool, "arguments": case.arguments } }),
    ] {
        server.stdin.as_ref().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }
    let result = BufReader::new(server.stdout.take().unwrap()).lines().nth(1).unwrap().unwrap();
    server.wait().unwrap();
    result.lacks(r#""isError":true"#).to_owned()
}

fn acp(user: &User, case: &Case) -> String {
    let mut command = user.command(&["acp", "--model", &script(user, case)]);
    let mut agent = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(agent.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut updates = String::new();
    let mut ask = |method: &str, params: Value| {
        let request = json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params });
        agent.stdin.as_ref().unwrap().write_all(format!("{request}\n").as_bytes()).unwrap();
        let id = format!(r#""id":"{method}""#);
        let reply = lines.by_ref().inspect(|line| updates += line).find(|line| line.contains(&id));
        serde_json::from_str::<Value>(&reply.unwrap()).unwrap()["result"].take()
    };
    ask("initialize", json!({ "protocolVersion": 1, "clientCapabilities": {} }));
    let session = ask("session/new", json!({ "cwd": user.workspace, "mcpServers": [] }));
    let prompt = json!([{ "type": "text", "text": "go" }]);
    ask("session/prompt", json!({ "sessionId": session["sessionId"], "prompt": prompt }));
    agent.wait().unwrap();
    updates.lacks(r#""status":"failed""#).to_owned()
}
