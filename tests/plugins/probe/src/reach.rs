//! Tools that reach for the network, databases, variables and state.

use std::collections::BTreeMap;
use std::net::{TcpListener, TcpStream, ToSocketAddrs, UdpSocket};

use mortise_sdk::sql::{self, Rows};
use mortise_sdk::{Result, http, params, process, state, tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize, JsonSchema)]
struct Request {
    url: String,
    headers: Option<BTreeMap<String, String>>,
    body: Option<String>,
}

/// Sends a request, and gives the response's status, `x-echo` header and body.
#[tool(needs = ["net:*", "secret:TOKEN@127.0.0.1", "secret:TOKEN@localhost", "secret:TOKEN@0.0.0.0"])]
fn request(Request { url, headers, body }: Request) -> Result<Value> {
    let request = body.map_or_else(|| http::get(&url), |body| http::post(&url).body(body));
    let response = headers
        .into_iter()
        .flatten()
        .fold(request, |request, (name, value)| request.header(&name, value))
        .send()?;
    Ok(
        json!({ "status": response.status, "echo": response.header("x-echo"), "body": response.text()? }),
    )
}

/// Like `request`, but turns `MINE` into `secret`, so that the placeholders are the plugin's own.
#[tool(needs = ["net:*", "secret:TOKEN@127.0.0.1"])]
fn signed_request(Request { url, headers, body }: Request) -> Result<Value> {
    let own = |text: String| text.replace("MINE", "secret");
    request(Request { url: own(url), headers, body: body.map(own) })
}

/// Like `request`, but declares no secret.
#[tool(needs = "net:*")]
fn plain_request(args: Request) -> Result<Value> {
    request(args)
}

/// Like `request`, but declares nothing.
#[tool]
fn undeclared_request(args: Request) -> Result<Value> {
    request(args)
}

#[derive(Deserialize, JsonSchema)]
struct Port {
    port: u16,
}

/// Tries each kind of socket on loopback, and gives the errors.
#[tool(needs = "net:*")]
fn sockets(Port { port }: Port) -> Result<Vec<Option<String>>> {
    let errors = [
        TcpStream::connect(("127.0.0.1", port)).err(),
        TcpListener::bind("127.0.0.1:0").err(),
        UdpSocket::bind("127.0.0.1:0").err(),
        ("localhost", port).to_socket_addrs().err(),
    ];
    Ok(errors.map(|error| error.map(|error| error.to_string())).into())
}

#[derive(Deserialize, JsonSchema)]
struct Queries {
    database: String,
    statements: Vec<String>,
}

/// Runs the statements on one connection, and gives the last one's rows.
#[tool(needs = "sql:*")]
fn query(Queries { database, statements }: Queries) -> Result<Option<Rows>> {
    statements
        .iter()
        .try_fold(None, |_, statement| sql::query(&database, statement, params![]).map(Some))
}

#[derive(Deserialize, JsonSchema)]
struct Program {
    program: String,
    arguments: Vec<String>,
}

/// Runs a native program.
#[tool(needs = ["exec:*", "write:*", "net:*", "env:*"], time_limit = 300)]
fn native(Program { program, arguments }: Program) -> Result<Value> {
    let process::Finished { status, stdout, stderr } =
        process::run(&program, &arguments.iter().map(String::as_str).collect::<Vec<_>>())?;
    Ok(
        json!({ "status": status, "stdout": String::from_utf8_lossy(&stdout), "stderr": String::from_utf8_lossy(&stderr) }),
    )
}

/// Gives every variable that it can see.
#[tool(needs = ["env:COLOUR", "env:*"])]
fn variables() -> Result<BTreeMap<String, String>> {
    Ok(std::env::vars().collect())
}

#[derive(Deserialize, JsonSchema)]
struct Times {
    times: u32,
}

/// Adds one to a stored count, so many times.
#[tool(needs = "state")]
fn count(Times { times }: Times) -> Result<Option<u32>> {
    for _ in 0..times {
        state::update("count", |count: Option<u32>| {
            // Long enough for another process to get between the read and the write.
            std::thread::sleep(std::time::Duration::from_millis(5));
            count.unwrap_or(0) + 1
        })?;
    }
    state::get("count")
}

/// Removes what it stored before, then stores so many values of a mebibyte.
#[tool(needs = "state")]
fn hoard(Times { times }: Times) -> Result<Vec<String>> {
    state::keys("hoard/")?.iter().try_for_each(|key| state::remove(key))?;
    (0..times)
        .try_for_each(|number| state::set(&format!("hoard/{number}"), &"x".repeat(1 << 20)))?;
    state::keys("hoard/")
}
