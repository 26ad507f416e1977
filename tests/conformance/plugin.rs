// Appended to the template's source. Each language's file here is the same plugin.

use mortise_sdk::hook::{BeforeCall, Verdict};
use mortise_sdk::{bail, files, hook, http, params, process, progress, seen, sql, state, tools};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Input {
    /// What to work on
    text: String,
}

/// Reports progress, prints, and gives its text back.
#[tool]
fn echo(Input { text }: Input) -> Result<String> {
    progress("halfway");
    println!("a note for the author");
    Ok(text)
}

/// Fails with its text.
#[tool]
fn fail(Input { text }: Input) -> Result<String> {
    bail!("cannot do {text}")
}

/// Copies a file to copy.txt.
#[tool(needs = "write:.")]
fn copy(Input { text }: Input) -> Result<String> {
    let contents = std::fs::read_to_string(text)?;
    files::replace("copy.txt", &contents)?;
    Ok(contents)
}

/// Posts to a URL with a secret.
#[tool(needs = ["net:127.0.0.1", "secret:TOKEN@127.0.0.1"])]
fn post(Input { text }: Input) -> Result<String> {
    let response = http::post(text).header("x-key", http::secret("TOKEN")).body("é".repeat(5000)).send()?;
    let status = response.status;
    Ok(format!("{status} {}", response.text()?))
}

/// Shouts a file, once with a rival's change in between, and says what it finds on the way.
#[tool(needs = "write:.")]
fn shout(Input { text }: Input) -> Result<String> {
    let before = seen::status(&text)?;
    let late = files::Draft::start(&text)?;
    let draft = files::Draft::start(&text)?;
    for line in std::fs::read_to_string(&text)?.lines() {
        draft.write(format!("{line}!\n"))?;
    }
    let landed = [draft.commit()?, late.commit()?].map(u8::from);
    seen::mark_lines(&text, 2, None)?;
    let allowed = [files::Access::Write, files::Access::Execute].map(|it| u8::from(files::allows(&text, it)));
    let umask = files::umask();
    Ok(format!("{} {}{} {}{} {umask}", u8::from(before == seen::Sight::Unknown), landed[0], landed[1], allowed[0], allowed[1]))
}

/// Sends a header twice, and gives the response's links and cookies.
#[tool(needs = "net:127.0.0.1")]
fn links(Input { text }: Input) -> Result<String> {
    let response = http::get(text).header("x-tag", "a").header("X-Tag", "::b").send()?;
    let cookies = response.header_values("set-cookie").join("\n");
    Ok(format!("{}\n{cookies}", response.header("Link").unwrap_or_default()))
}

/// Gives the total for a SKU.
#[tool(needs = "sql:shop")]
fn total(Input { text }: Input) -> Result<String> {
    let query = "SELECT sku, sum(qty) AS sold FROM orders WHERE sku = $1 AND qty > $2";
    let found = sql::query("shop", query, params![text, 1])?;
    Ok(format!("{} {}", found.rows[0][0], found.rows[0][1]))
}

/// Counts its calls under a key, and gives a variable.
#[tool(needs = ["state", "env:COLOUR"])]
fn remember(Input { text }: Input) -> Result<String> {
    let count = state::update(&text, |count: Option<u32>| count.unwrap_or(0) + 1)?;
    Ok(format!("{count} {}", std::env::var("COLOUR")?))
}

/// Has a native program print its text.
#[tool(needs = ["exec:printf", "read:."])]
fn native(Input { text }: Input) -> Result<String> {
    Ok(String::from_utf8(process::run("printf", &["<%s>", &text])?.stdout)?)
}

/// Has other tools echo its text, and fail with it.
#[tool(needs = ["tool:echo", "tool:fail"])]
fn delegate(Input { text }: Input) -> Result<String> {
    if tools::is_nested() {
        return Ok("nested".into());
    }
    let arguments = std::collections::BTreeMap::from([("text", text)]);
    drop(tools::Call::start("echo", &arguments)?);
    let failing = tools::Call::start("fail", &arguments)?;
    let echoed = tools::call("echo", &arguments)?.text;
    let offers = tools::offers();
    Ok(format!("{} {} {} {echoed}", offers.len(), offers[0].name, u8::from(failing.finish().is_error)))
}

#[hook(tools = "echo")]
fn guard(call: BeforeCall) -> Result<Verdict> {
    Ok(if call.arguments["text"] == "forbidden" { Verdict::block("not that") } else { Verdict::Allow })
}
