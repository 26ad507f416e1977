//! Input from a program that is too long, too wide, too deep or not JSON at all.

use std::fs::File;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::rpc_client::Rpc;
use super::served::{Served, TOKEN, call, initialize};
use crate::support::model::ModelServer;
use crate::support::{Has, Ran, User};

const TOO_WIDE: &str = "over 1000000 JSON values";

fn wide() -> String {
    format!(r#"{{"a":[{}0]}}"#, "0,".repeat(1_000_000))
}

fn nested(levels: usize) -> String {
    format!(r#"{{"a":{}{}}}"#, "[".repeat(levels), "]".repeat(levels))
}

/// With its id last, where the TypeScript SDK puts it.
fn raw_call(id: usize, arguments: &str) -> String {
    let params = format!(r#"{{"name":"ls","arguments":{arguments}}}"#);
    format!(r#"{{"jsonrpc":"2.0","method":"tools/call","params":{params},"id":{id}}}"#)
}

#[test]
fn call_bounds_the_arguments_that_it_reads() {
    let user = User::new();
    let command = || user.command(&["call", "write", "-"]);
    Ran::of(command().stdin(File::open("/dev/zero").unwrap())).failed(1).has("over 128 MiB");
    Ran::fed(&mut command(), wide()).failed(1).has(TOO_WIDE);

    let commas = format!("\\\"{}", ",".repeat(1_100_000));
    user.call("write", json!({ "path": "a.csv", "content": commas })).ok();
}

#[test]
fn rpc_refuses_a_long_line_before_its_end_and_bounds_its_queues() {
    let (user, model) = (User::new(), ModelServer::replaying(Vec::new()));
    let mut rpc = Rpc::start(&user, &model);
    rpc.write(vec![b'x'; (64 << 20) + 1]);
    rpc.until("response").to_string().has("at most 64 MiB");
    rpc.write(format!("the rest\n{}\n", wide()));
    rpc.until("response").to_string().has(TOO_WIDE);

    let steer = json!({ "type": "steer", "message": "a" });
    (0..256).for_each(|_| _ = rpc.ok(steer.clone()));
    rpc.error(json!({ "type": "follow_up", "message": "b" })).has("256 messages");
    rpc.ok(json!({ "type": "clear_queue" }));
    rpc.ok(steer);
}

#[test]
fn mcp_over_stdio_answers_each_bad_line_and_goes_on() {
    let long = call(4, "ls", json!({ "path": "x".repeat(40 << 20) }));
    let lines = [
        "not JSON".to_owned(),
        format!("\u{feff}{}", initialize()),
        " \r".into(),
        "[1]".into(),
        r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":"\ud83d"}"#.into(),
        r#"{"jsonrpc":"2.0","id":9,"error":{"#.into(),
        raw_call(1, r#"{"path":"\ud83d"}"#),
        raw_call(2, &nested(1000)),
        raw_call(3, &wide()),
        long.to_string(),
        raw_call(5, &nested(64)),
        raw_call(6, "{}"),
    ];
    let output = Ran::fed(&mut User::new().command(&["mcp"]), lines.join("\n")).succeeded();
    let mut answers: Vec<Value> = output.lines().map(|it| it.parse().unwrap()).collect();
    answers.sort_by_key(|answer| answer["id"].as_u64());
    let outline = answers.iter().map(|it| (it["id"].as_u64(), it["error"]["code"].as_i64()));
    let (parse, invalid) = (Some(-32700), Some(-32600));
    assert_eq!(
        outline.collect::<Vec<_>>(),
        [
            (None, parse),
            (None, invalid),
            (Some(0), None),
            (Some(1), parse),
            (Some(2), parse),
            (Some(3), invalid),
            (Some(4), invalid),
            (Some(5), None),
            (Some(6), None),
        ]
    );
    output.has(TOO_WIDE).has("at most 16 MiB").has("over 64 levels deep");
    assert_eq!(answers[8]["result"]["isError"], false);
}

#[tokio::test]
async fn mcp_over_http_bounds_its_token_headers_and_messages() {
    let user = User::new();
    user.write("token", "x".repeat(4097));
    for file in ["token", "/dev/zero"] {
        let mut command = user.program("timeout");
        command.args(["60", crate::support::BINARY, "mcp", "--http", "0", "--token-file", file]);
        Ran::of(&mut command).failed(2).has("up to 4096");
    }

    let server = Served::start(&user, &[]);
    let response = server.post(raw_call(1, &wide())).bearer_auth(TOKEN).send().await.unwrap();
    assert_eq!(response.status(), 413);
    response.text().await.unwrap().has(TOO_WIDE);

    let padded = |count: usize, bytes: usize| {
        let padding = "x".repeat(bytes);
        (0..count).fold(server.get("/health"), |it, _| it.header("padding", &padding)).send()
    };
    assert_eq!(padded(1, 60 << 10).await.unwrap().status(), 200);
    assert_eq!(padded(101, 1).await.unwrap().status(), 431);
    // The server may hang up while the request is still being written.
    assert!(padded(1, 65 << 10).await.ok().is_none_or(|response| response.status() == 431));
}

#[test]
fn rpc_counts_images_towards_the_size_of_a_prompt() {
    let (user, model) = (User::new(), ModelServer::replaying(Vec::new()));
    // Just under 2 MiB of noise, which is passed on as it is.
    let mut state = 7_u32;
    let noise = image::GrayImage::from_fn(1420, 1420, |_, _| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        [(state >> 24) as u8].into()
    });
    let mut file = std::io::Cursor::new(Vec::new());
    noise.write_to(&mut file, image::ImageFormat::Png).unwrap();
    let image = json!({ "data": BASE64_STANDARD.encode(file.into_inner()) });
    let prompt = json!({ "type": "prompt", "message": "a", "images": vec![image; 13] });
    Rpc::start(&user, &model).error(prompt).has("the prompt is over 32 MiB");
}
