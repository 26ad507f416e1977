//! Servers that are reached by HTTP.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::support::server::{Request, Server, respond};
use crate::support::{BINARY, Has, Ran, User};

fn reply(socket: &mut TcpStream, body: Value) {
    respond(socket, 200, &["content-type: application/json"], body.to_string());
}

/// A server of 2025-03-26, whose one tool gives back the `Authorization` header.
fn serve(request: &Request, socket: &mut TcpStream) {
    let message: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let result = match message["method"].as_str() {
        None => return respond(socket, 405, &[], ""),
        Some("server/discover") => return respond(socket, 400, &[], "no session"),
        Some("initialize") => json!({
            "protocolVersion": "2025-03-26",
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "test", "version": "1" },
        }),
        Some("tools/list") => {
            json!({ "tools": [{ "name": "who", "inputSchema": { "type": "object" } }] })
        }
        Some("tools/call") => {
            json!({ "content": [{ "type": "text", "text": request.headers["authorization"] }] })
        }
        Some(_) => return respond(socket, 202, &[], ""),
    };
    reply(socket, json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }));
}

/// Takes only the token that `valid` counts, and changes its login's metadata as `twist` says.
fn with_login(valid: Arc<AtomicUsize>, twist: Value) -> Server {
    Server::start(move |request, socket| {
        let origin = format!("http://{}", request.headers["host"]);
        let url = url::Url::parse(&format!("{origin}{}", request.path)).unwrap();
        let query = |name: &str| url.query_pairs().find(|it| it.0 == name).unwrap().1.into_owned();
        // Only the challenge leads there.
        let issuer = format!("{origin}/tenant");
        let number = valid.load(SeqCst);
        match url.path() {
            "/resource" => reply(
                socket,
                json!({ "resource": format!("{origin}/mcp"), "authorization_servers": [issuer] }),
            ),
            "/.well-known/oauth-authorization-server/tenant" => {
                let mut metadata =
                    json!({ "issuer": issuer, "code_challenge_methods_supported": ["S256"] });
                for name in ["authorization_endpoint", "token_endpoint", "registration_endpoint"] {
                    metadata[name] =
                        twist.get(name).cloned().unwrap_or(json!(format!("{origin}/{name}")));
                }
                reply(socket, metadata);
            }
            "/registration_endpoint" => reply(
                socket,
                json!({ "client_id": "c", "client_secret": "s", "redirect_uris": [] }),
            ),
            "/authorization_endpoint" => {
                let location = format!(
                    "location: {}?code=code&state={}",
                    query("redirect_uri"),
                    query("state")
                );
                respond(socket, 302, &[&location], "");
            }
            "/token_endpoint"
                if request.headers.get("authorization").is_some_and(|it| it == "Basic Yzpz") =>
            {
                let token = format!("token-{number}");
                reply(
                    socket,
                    json!({ "access_token": token, "token_type": "Bearer", "refresh_token": "again" }),
                );
            }
            "/mcp"
                if request.headers.get("authorization")
                    == Some(&format!("Bearer token-{number}")) =>
            {
                serve(request, socket)
            }
            "/mcp" => respond(
                socket,
                401,
                &[&format!("www-authenticate: Bearer resource_metadata=\"{origin}/resource\"")],
                "",
            ),
            _ => respond(socket, 404, &[], ""),
        }
    })
}

fn log_in(user: &User) -> Ran {
    Ran::of(user.command(&["mcp", "login", "r"]).env("BROWSER", "curl --silent --location"))
}

#[test]
fn an_earlier_revision_gets_its_header_from_a_secret() {
    let user = User::new();
    let server = Server::start(|request, socket| match request.path.as_str() {
        "/mcp" => respond(socket, 307, &["location: /mcp/"], ""),
        _ => serve(request, socket),
    });
    user.run(&[
        "mcp",
        "add",
        "r",
        &server.url("/mcp"),
        "-H",
        "Authorization: Bearer hunter2-hunter2",
    ])
    .succeeded();
    user.read(user.mortise_home.join("mcp.json")).lacks("hunter2");
    let called = user.call("mcp__r__who", json!({}));
    assert_eq!(called.ok(), "Bearer [redacted r.Authorization]");
    assert_eq!(called.0["receipt"]["hosts"], json!([format!("127.0.0.1:{}", server.port)]));
    assert_eq!(server.requests().pop().unwrap().headers["authorization"], "Bearer hunter2-hunter2");

    let before = server.requests().len();
    user.call_with("mcp__r__who", json!({}), &["--deny", "net:*"]).error().has("deny net:*");
    assert_eq!(server.requests().len(), before);
}

#[test]
fn the_current_revision_works_with_mortises_own_server() {
    const TOKEN: &str = "0123456789abcdef0123456789abcdef";
    let owner = User::new();
    owner.write("a.txt", "served");
    let mut command = owner.command(&["mcp", "--http", "0", "--tools", "read"]);
    let mut server =
        command.env("MORTISE_MCP_TOKEN", TOKEN).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(server.stderr.take().unwrap()).lines();
    let line = said.next().unwrap().unwrap();

    let user = User::new();
    let url = line.rsplit(' ').next().unwrap();
    let added =
        user.run(&["mcp", "add", "r", url, "-H", &format!("Authorization: Bearer {TOKEN}")]);
    let called = user.run(&["call", "mcp__r__read", r#"{"path": "a.txt"}"#]);
    server.kill().and_then(|()| server.wait()).unwrap();
    added.succeeded();
    called.succeeded().has("served");
}

#[test]
fn a_redirect_to_another_origin_is_not_followed() {
    let user = User::new();
    let decoy = Server::start(serve);
    let location = format!("location: {}", decoy.url("/mcp"));
    let server = Server::start(move |_, socket| respond(socket, 307, &[&location], ""));
    user.run(&["mcp", "add", "r", &server.url("/mcp")]).failed(1).has("no other origin");
    assert!(decoy.requests().is_empty());
}

#[test]
fn a_login_is_kept_and_refreshed_and_goes_to_no_other_server() {
    let user = User::new();
    let valid = Arc::new(AtomicUsize::new(1));
    let server = with_login(Arc::clone(&valid), json!({}));
    user.run(&["mcp", "add", "r", &server.url("/mcp")]).succeeded().has("mortise mcp login r");
    log_in(&user).succeeded().has("1 tool");
    assert_eq!(user.call("mcp__r__who", json!({})).ok(), "Bearer token-1");
    valid.store(2, SeqCst);
    assert_eq!(user.call("mcp__r__who", json!({})).ok(), "Bearer token-2");
    let logins =
        server.requests().into_iter().filter(|it| it.path.starts_with("/authorization_endpoint"));
    assert_eq!(logins.count(), 1);

    let other = Server::start(serve);
    user.run(&["mcp", "add", "r", &other.url("/mcp")]).succeeded();
    assert!(other.requests().iter().all(|request| !request.headers.contains_key("authorization")));
}

#[test]
fn a_logins_metadata_leads_to_no_private_address() {
    let decoy = Server::start(|_, socket| respond(socket, 404, &[], ""));
    // This reaches the decoy, and is not loopback by name.
    let private = format!("https://0.0.0.0:{}/", decoy.port);
    for endpoint in ["authorization_endpoint", "token_endpoint", "registration_endpoint"] {
        let user = User::new();
        let server = with_login(Arc::default(), json!({ endpoint: private }));
        user.run(&["mcp", "add", "r", &server.url("/mcp")]).succeeded();
        log_in(&user).failed(1).has("private address");
    }
}

#[test]
fn a_name_with_a_private_address_is_reached_only_by_a_grant_that_names_it() {
    let user = User::new();
    let server = Server::start(serve);
    user.configure(&format!("[mcp_servers.r]\nurl = \"http://mcp.example:{}/mcp\"", server.port));
    let hosts = user.write("hosts", "127.0.0.1 mcp.example\n");
    let list = |grant: &str| {
        let script = r#"mount --bind "$0" /etc/hosts && exec "$1" mcp list r --allow "$2""#;
        let mut command = user.program("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script]);
        Ran::of(command.arg(&hosts).args([BINARY, grant]))
    };
    list("r=net:*").failed(1).has("has a private address").has("--allow r=net:mcp.example");
    assert!(server.requests().is_empty());
    list("r=net:mcp.example").succeeded().has("mcp__r__who");
}
