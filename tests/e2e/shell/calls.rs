//! The `tool` command in the built-in shell, and what tools give a script.

use serde_json::{Value, json};

use super::{NO_EXEC, bash};
use crate::support::components::{component, mimic};
use crate::support::model::{ModelServer, calls, says};
use crate::support::server::{Server, respond};
use crate::support::{Has, User};

/// A user with `rows` orders in the database `shop`.
pub(super) fn with_orders(user: User, rows: u32) -> User {
    user.sqlite(
        "shop.db",
        &format!(
            "CREATE TABLE orders (id INTEGER, sku TEXT);
             WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
             INSERT INTO orders SELECT i, printf('%03d', i) FROM n;"
        ),
    );
    user.with(&["--db", "shop=shop.db"])
}

/// A user whose tool `echo` has this schema, and gives back its arguments.
fn with_echo(schema: &Value) -> User {
    let user = User::new().with(NO_EXEC);
    user.write(user.mortise_home.join("plugins/p.wasm"), mimic(&[&["echo", &schema.to_string()]]));
    user
}

#[test]
fn failures_that_a_script_hides_reach_the_model_and_a_denial_the_receipt() {
    let user = User::new();
    user.write("a", "1");
    let command = "for f in a b c; do tool read --path $f; done 2>/dev/null | wc -l";
    user.call("bash", json!({ "command": command }))
        .ok()
        .has("[2 of 3 tool commands failed. The first: tool read: ");
    let denied = user.call_with("bash", json!({ "command": command }), &["--deny", "tool:read"]);
    assert_eq!(denied.0["receipt"]["denials"][0]["capability"], "tool:read");

    user.write("report.sh", "tool read --path a");
    user.call("bash", json!({ "command": "/bin/dash report.sh" })).error().has("# tool NAME");
}

/// Has the forms that schemars, pydantic and OpenAPI write.
fn every_kind() -> Value {
    json!({
        "type": "object",
        "additionalProperties": false,
        "$defs": {
            "Order": { "type": "string", "enum": ["asc", "desc"] },
            "Point": { "type": "object", "properties": { "x": { "type": "number" } } },
            "Level": { "oneOf": [{ "const": 1 }, { "const": "2" }] },
        },
        "properties": {
            "name": { "type": "string", "description": "Who it is" },
            "nick": { "anyOf": [{ "type": "string" }, { "type": "null" }], "default": null },
            "maxCount": { "type": ["integer", "null"], "default": 10 },
            "ratio": { "type": "number", "nullable": true },
            "dry_run": { "anyOf": [{ "type": "boolean" }, { "type": "null" }] },
            "order": { "anyOf": [{ "$ref": "#/$defs/Order" }, { "type": "null" }] },
            "level": { "$ref": "#/$defs/Level" },
            "at": { "allOf": [{ "$ref": "#/$defs/Point" }] },
            "tags": { "anyOf": [{ "type": "array", "items": { "type": "string" } }, { "type": "null" }] },
            "points": { "type": "array", "items": { "$ref": "#/$defs/Point" } },
            "grid": { "type": "array", "items": { "type": "array", "items": { "type": "integer" } } },
            "pair": { "type": "array", "prefixItems": [{ "type": "string" }, { "type": "integer" }] },
            "mixed": { "type": "array", "items": { "type": ["string", "number", "boolean", "null"] } },
            "anything": {},
        },
    })
}

#[test]
fn flags_are_typed_by_the_schema() {
    let cases = [
        ("", json!({})),
        ("--name 007 --nick null", json!({ "name": "007", "nick": "null" })),
        ("--name '{\"a\":1}' --nick=", json!({ "name": "{\"a\":1}", "nick": "" })),
        ("--name --help --nick=a=b", json!({ "name": "--help", "nick": "a=b" })),
        ("--max-count 007 --ratio -.5", json!({ "maxCount": 7, "ratio": -0.5 })),
        ("--maxCount=null", json!({ "maxCount": null })),
        ("--max_count 18446744073709551615", json!({ "maxCount": u64::MAX })),
        ("--dry-run --order asc", json!({ "dry_run": true, "order": "asc" })),
        ("--dry-run false", json!({ "dry_run": false })),
        ("--no-dry-run --level 1", json!({ "dry_run": false, "level": 1 })),
        ("--level 2 --at '{\"x\":1.5}'", json!({ "level": "2", "at": { "x": 1.5 } })),
        ("--tags 1 --tags '[\"b\"]'", json!({ "tags": ["1", "[\"b\"]"] })),
        ("--tags '[1]'", json!({ "tags": ["[1]"] })),
        ("--tags '[\"a\",\"b\"]' --points '[]'", json!({ "tags": ["a", "b"], "points": [] })),
        (
            "--points '{\"x\":1}' --grid '[1,2]'",
            json!({ "points": [{ "x": 1 }], "grid": [[1, 2]] }),
        ),
        ("--pair 1 --pair 1", json!({ "pair": ["1", 1] })),
        (
            "--mixed 5 --mixed 007 --mixed 1.10 --mixed true --mixed 99999999999999999999",
            json!({ "mixed": [5, "007", "1.10", true, "99999999999999999999"] }),
        ),
        ("--anything '{\"a\":[]}'", json!({ "anything": { "a": [] } })),
        ("--anything word", json!({ "anything": "word" })),
        ("'{\"name\":\"a\",\"ratio\":2.5}' --name b", json!({ "name": "b", "ratio": 2.5 })),
        ("--dry-run - <<< '{\"name\":\"é\"}'", json!({ "name": "é", "dry_run": true })),
    ];
    let script: String = cases.iter().map(|(flags, _)| format!("tool echo {flags}\n")).collect();
    let printed = bash(&with_echo(&every_kind()), &script).ok();
    assert_eq!(printed.lines().count(), cases.len(), "{printed}");
    for (line, (flags, expected)) in printed.lines().zip(cases) {
        assert_eq!(serde_json::from_str::<Value>(line).ok(), Some(expected), "{flags}: {line}");
    }
}

#[test]
fn a_mistake_names_its_cause_and_remedy() {
    let user = with_echo(&every_kind());
    for (words, said) in [
        ("echo --nme a", "no flag --nme. This tool has --name, --nick, --max-count,"),
        ("echo --name", "--name needs a value. See tool echo --help."),
        ("echo --name two words", "\"words\" follows no flag"),
        ("echo --name a --name b", "--name is given 2 times"),
        ("echo --max-count 1.5", "--max-count takes INTEGER, and got \"1.5\""),
        ("echo --ratio nan", "--ratio takes NUMBER"),
        ("echo --dry-run=maybe", "--dry-run takes true|false"),
        ("echo --at '{x:1}'", "--at takes JSON-OBJECT, and got \"{x:1}\" (key must be a string"),
        ("echo '{\"name\":'", "not one JSON object: EOF"),
        ("echo - < /dev/null", "not one JSON object"),
        ("echo --name $'\\xff'", "is not UTF-8"),
        ("missing", "no tool called missing is on offer. See tool --list."),
        ("--name a echo", "--name is not a tool's name"),
        ("", "name a tool."),
    ] {
        bash(&user, &format!("tool {words} > out")).error().has(said).has("code 2");
        assert_eq!(user.read("out"), "");
    }
    bash(&user, "tool echo --order up").error().has("tool echo: ").has("order").has("code 1");
}

#[test]
fn tools_are_listed_searched_and_described() {
    let user = with_echo(&every_kind());
    bash(&user, "tool echo --help")
        .ok()
        .has("tool echo: A mimic.\n")
        .has("\n  --name STRING  Who it is\n")
        .has("\n  --max-count INTEGER (default 10)\n")
        .has("\n  --dry-run\n  --order asc|desc\n")
        .has("\n  --tags STRING (repeatable)\n")
        .has("The whole schema: {");
    bash(&user, "tool read --help").ok().has("--path STRING (required)");
    bash(&user, "tool --list").ok().has("echo\tA mimic.\n").has("\nread\tReads a text file");
    assert_eq!(bash(&user, "tool --search WEB page | cut -f1 | head -1").ok(), "fetch\n");
    bash(&user, "tool --search xylophone").error().has("See tool --list");
    assert_eq!(bash(&user, "command -v tool").ok(), "tool\n");
}

#[test]
fn only_the_tools_on_offer_are_in_reach() {
    let user = User::new().with(&["--tools", "bash,ls,write", "--deny", "tool:write"]);
    assert_eq!(bash(&user, "tool --list | cut -f1 | sort").ok(), "bash\nls\n");
    bash(&user, "tool read --path x").error().has("no tool called read is on offer");
    bash(&user, "tool write --path x --content y").error().has("tool:write");
    assert!(!user.path("x").exists());
}

#[test]
fn a_result_is_output_and_a_failure_is_a_status() {
    let user = User::with_probe(&[]).with(NO_EXEC);
    let script = r#"
        tool misbehave --how fail > out 2> err || echo "status $?"
        echo "$(tool parrot --text inner) outer"
        tool nothing | wc -c
        printf 'a\nb\n' | while read word; do tool parrot --text $word; done
        seq 40 | xargs -P 16 -I{} tool parrot --text {} | sort -n | uniq | wc -l
        tool --json misbehave --how fail; echo "status $?""#;
    let json = r#"{"text":"it went wrong","details":null,"images":[],"isError":true}"#;
    let note = "[1 of 46 tool commands failed. The first: tool misbehave: it went wrong]";
    assert_eq!(
        bash(&user, script).ok(),
        format!("status 1\ninner outer\n0\na\nb\n40\n{json}\nstatus 1\n\n{note}")
    );
    assert_eq!(user.read("out"), "");
    assert_eq!(user.read("err"), "tool misbehave: it went wrong\n");

    let stages = ["tool parrot --text x >> many"; 60].join(" | ");
    assert_eq!(bash(&user, &format!("{stages}; wc -l < many")).ok(), "60\n");
}

#[test]
fn a_slow_call_holds_up_no_other_stage_and_ends_at_the_timeout() {
    let user = User::with_probe(&[]).with(NO_EXEC);
    let command = "tool misbehave --how sleep | { sleep 0.1; tool parrot --text meanwhile; }";
    let called = user.call("bash", json!({ "command": command, "timeout": 3 }));
    called.error().has("meanwhile\n").has("timed out after 3 seconds");
}

#[test]
fn one_turn_calls_a_plugin_for_each_row_of_a_query() {
    let user = with_orders(User::with_probe(&[]), 200).with(NO_EXEC);
    let command = r#"
        tool sql --database shop --query 'SELECT id, sku FROM orders' --format tsv |
            while read -r id sku; do tool parrot --text "$sku"; done > skus
        tool write --path summary --content "$(wc -l < skus) from $(head -1 skus) to $(tail -1 skus)""#;
    let model =
        ModelServer::replaying(vec![calls(&[("bash", json!({ "command": command }))]), says("ok")]);
    user.prompt(&model).succeeded();
    assert_eq!(user.read("summary"), "200 from 001 to 200");
    assert_eq!(model.bodies().len(), 2);
    model.bodies()[0].to_string().has("`tool NAME --param value`");
}

#[test]
fn a_script_gets_every_row_or_an_error() {
    let user = with_orders(User::new(), 20_000);
    let sql = |query: &str, rest: &str| {
        bash(&user, &format!("tool sql --database shop --query \"{query}\" {rest}"))
    };
    let all = "SELECT * FROM orders";
    assert_eq!(sql(all, "| jq '[.rows[][0]] | add' > out; cat out").ok(), "200010000\n");
    let command = format!("tool sql --database shop --query '{all}' | jq '[.rows[][0]] | add'");
    assert_eq!(user.call_with("bash", json!({ "command": command }), NO_EXEC).ok(), "200010000\n");
    let sum = "--format tsv | { while read id _; do ((sum += id)); done; echo $sum; }";
    assert_eq!(sql(all, sum).ok(), "200010000\n");
    assert_eq!(sql(all, "--format jsonl | tail -1").ok(), "{\"id\":20000,\"sku\":\"20000\"}\n");
    assert_eq!(sql("SELECT hex(zeroblob(50000))", "--format tsv | wc -c").ok(), "100001\n");
    let odd = "SELECT NULL, 'a' || char(9, 10, 92), \\$1, \\$2";
    assert_eq!(sql(odd, "--params 007 --params 7 --format tsv").ok(), "\\N\ta\\t\\n\\\\\t007\t7\n");
    sql("SELECT 1 AS a, 2 AS a", "--format jsonl").error().has("Rename one with AS");

    sql("SELECT a.id FROM orders a, orders b", "> out")
        .error()
        .has("100000")
        .has("LIMIT and OFFSET");
    assert_eq!(user.read("out"), "");
    let for_model = user.call("sql", json!({ "database": "shop", "query": all, "format": "tsv" }));
    for_model.ok().has("\n1000\t1000\n\n[Only the first 1000 rows");
}

#[test]
fn a_script_gets_whole_files_and_searches_with_remarks_apart() {
    let user = User::new().with(NO_EXEC);
    let lines: String = (0..30_000).map(|number| format!("line {number}\r\n")).collect();
    user.write("big", format!("{lines}{}\n", "x".repeat(60_000)));
    (0..1200).for_each(|number| _ = user.write(format!("many/{number}.txt"), ""));
    user.write("stray", b"\xef\xbb\xbfcaf\xe9\n");
    let script = "
        tool read --path big | cmp - big
        tool read --path big --offset 2 --limit 1 | tr -d '\\r'
        tool read --path many/0.txt | wc -c
        tool grep --pattern '^line' --path big | wc -l
        tool grep --pattern xxx --path big | tr -cd x | wc -c
        tool grep --pattern absent --path big | wc -c
        tool find --pattern '*.txt' | wc -l
        tool ls --path many | wc -l
        tool bash --command 'seq 50000' | wc -l
        tool find --pattern '*.txt' --limit 3 2> err | wc -l";
    assert_eq!(bash(&user, script).ok(), "line 1\n0\n30000\n60000\n0\n1200\n1200\n50000\n3\n");
    user.read("err").has("tool find: Stopped at 3 results; there are more.");

    user.write("huge", format!("{}\n", "y".repeat(1 << 20)).repeat(33));
    for (words, said) in [
        ("read --path huge", "over 32 MiB"),
        ("grep --pattern y --path huge", "over 32 MiB"),
        ("bash --command 'cat huge'", "over 32 MiB"),
        ("read --path stray", "not UTF-8"),
    ] {
        bash(&user, &format!("tool {words} > out")).error().has(said);
        assert_eq!(user.read("out"), "");
    }
}

#[test]
fn a_script_gets_a_whole_page_or_an_error() {
    let server = Server::start(|request, socket| {
        let length = if request.path == "/huge" { 6 << 20 } else { 200_000 };
        respond(socket, 200, &["content-type: text/plain"], "x".repeat(length));
    });
    let host = server.url("").replace("http://", "net:");
    let user = User::new().with(&["--allow", &host]);
    let fetch = |path| bash(&user, &format!("tool fetch --url {} | wc -c", server.url(path))).ok();
    assert_eq!(fetch("/page"), "200001\n");
    assert!(fetch("/huge").has("cut at 5 MiB").ends_with("\n0\n"));
}

#[test]
fn a_guard_blocks_a_call_wherever_it_comes_from() {
    let user = User::new().with(&["--plugins", &component("guard"), "--allow", "guard=hooks"]);
    let python = r#"python3 - <<'END'
import subprocess, sys
sys.exit(subprocess.run(["tool", "write", "--path", "Cargo.lock", "--content", "x"]).returncode)
END"#;
    let command = "tool write --path Cargo.lock --content x";
    for (script, programs) in [
        (command.to_owned(), json!([])),
        (format!("{command} & wait $!"), json!(["bash"])),
        (python.to_owned(), json!(["python3"])),
    ] {
        let called = bash(&user, &script);
        called.error().has("blocked it: Cargo.lock is generated").has("code 1");
        assert_eq!(called.0["details"]["programs"], programs);
        assert!(!user.path("Cargo.lock").exists());
        bash(&user, &script.replace("Cargo.lock", "notes")).ok();
        std::fs::remove_file(user.path("notes")).unwrap();
    }
}

#[test]
fn a_relative_path_after_cd_gets_one_warning() {
    let user = User::new();
    user.write("note", "top\n");
    user.write("inner/note", "inner\n");
    let script = "tool read --path note; cd inner; tool read --path $PWD/note; tool read --path note; tool ls";
    for script in [script.to_owned(), format!("{script} & wait")] {
        let printed = bash(&user, &script).ok();
        printed.has("top\ninner\ntop\ntool: a tool's paths start from the workspace");
        assert!(printed.ends_with(".\ninner/\nnote\n"), "{printed}");
    }
}
