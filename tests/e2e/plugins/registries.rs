//! Registries as they are: their logins, their kinds of manifest, and their uploads.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::sync::Mutex;

use mortise_plugins::sha256;
use serde_json::{Value, json};

use super::download::Running;
use crate::support::components::mimic;
use crate::support::server::{Request, Server, respond};
use crate::support::{Has, Ran, User, wait_until};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const TAR: &str = "application/vnd.oci.image.layer.v1.tar";

/// Also gives its host. It keeps its blobs in the user's workspace.
pub fn real_registry(user: &User, auth: Option<Value>) -> (Running, String) {
    let host = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut settings = json!({
        "version": "0.1",
        "storage": { "filesystem": { "rootdirectory": user.path("blobs") } },
        "http": { "addr": host },
    });
    if let Some(auth) = auth {
        settings["auth"] = auth;
    }
    let mut serve = user.program("docker-registry");
    serve.arg("serve").arg(user.write("registry.yml", settings.to_string()));
    let registry = Running(serve.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    wait_until(|| TcpStream::connect(&host).is_ok());
    (registry, host)
}

fn plugin() -> Vec<u8> {
    mimic(&[&["t", r#"{"type":"object"}"#]])
}

fn descriptor(media_type: &str, bytes: &[u8]) -> Value {
    let digest = format!("sha256:{}", sha256(bytes));
    json!({ "mediaType": media_type, "digest": digest, "size": bytes.len() })
}

#[test]
fn an_index_and_the_layers_of_other_tools_lead_to_the_plugin() {
    let user = User::new();
    let (_registry, host) = real_registry(&user, None);
    let send = |arguments: &[&str], bytes: &[u8]| {
        let mut curl = user.program("curl");
        curl.args(["-sS", "--fail-with-body", "--data-binary", "@-"]).args(arguments);
        Ran::fed(&mut curl, bytes).succeeded()
    };
    let blob = |media_type: &str, name: Option<&str>, bytes: &[u8]| {
        let start = format!("http://{host}/v2/p/blobs/uploads/");
        let place = send(&["-w", "%header{location}", &start], b"");
        let place = format!("{place}&digest=sha256:{}", sha256(bytes));
        send(&["-XPUT", "-H", "content-type: application/octet-stream", &place], bytes);
        let mut layer = descriptor(media_type, bytes);
        if let Some(name) = name {
            layer["annotations"] = json!({ "org.opencontainers.image.title": name });
        }
        layer
    };
    let config = blob("application/vnd.oci.empty.v1+json", None, b"{}");
    let publish = |tag: &str, media_type: &str, mut document: Value| {
        document["schemaVersion"] = 2.into();
        document["mediaType"] = media_type.into();
        let bytes = document.to_string().into_bytes();
        let url = format!("http://{host}/v2/p/manifests/{tag}");
        send(&["-XPUT", "-H", &format!("content-type: {media_type}"), &url], &bytes);
        descriptor(media_type, &bytes)
    };
    let manifest = |tag: &str, layers: &[&Value]| {
        publish(tag, MANIFEST, json!({ "config": config, "layers": layers }))
    };
    let on = |os: &str, architecture: &str, manifest: &Value| {
        let mut entry = manifest.clone();
        entry["platform"] = json!({ "os": os, "architecture": architecture });
        entry
    };

    let file = blob(TAR, Some("dist/p.wasm"), &plugin());
    let readme = blob(TAR, Some("README.md"), b"Read me");
    let oras = manifest("oras", &[&file]);
    manifest("with-readme", &[&readme, &file]);
    manifest("typed", &[&blob("application/vnd.wasm.content.layer.v1+wasm", None, &plugin())]);
    manifest("two", &[&file, &blob("application/wasm", None, b"other")]);
    let image = manifest("image", &[&blob(TAR, None, b"a file system")]);
    let others = [on("linux", "amd64", &image), on("unknown", "unknown", &image)];
    let all = [&others[..], &[on("wasip1", "wasm", &image), on("wasip2", "wasm", &oras)]].concat();
    publish("index", INDEX, json!({ "manifests": all }));
    publish("bare-index", INDEX, json!({ "manifests": [oras] }));
    publish("images", INDEX, json!({ "manifests": others }));

    let install = |tag: &str| user.run(&["plugin", "install", "--yes", &format!("{host}/p:{tag}")]);
    for tag in ["oras", "with-readme", "typed", "index", "bare-index"] {
        install(tag).succeeded().has(&sha256(&plugin()));
    }
    user.call("t", json!({})).ok();
    install("two").failed(1).has("holds 2 Wasm files");
    install("image").failed(1).has("not a Wasm artifact");
    install("images").failed(1).has("only images for other platforms");
}

/// Gives a token for the identity token `R`, or for the password `P`. Only `public` needs neither.
/// The token server of `old` knows no OAuth.
fn guarded_registry() -> Server {
    let wasm = plugin();
    let manifest = json!({ "layers": [descriptor("application/wasm", &wasm)] }).to_string();
    Server::start(move |Request { method, path, headers, body }, socket| {
        let login = headers.get("authorization").map_or("", String::as_str);
        let form = String::from_utf8_lossy(body);
        let challenge = format!(
            r#"www-authenticate: Bearer realm="http://{}/token",service="it""#,
            headers["host"]
        );
        let is_known = form.starts_with("grant_type=refresh_token&refresh_token=R&client_id=")
            || login == "Basic YWRhOlA="
            || (login == "Basic PHRva2VuPjpS" && path.contains("old"))
            || path.contains("public");
        match (method.as_str(), path.starts_with("/token")) {
            ("POST", true) if form.contains("old") => respond(socket, 404, &[], ""),
            (_, true) if is_known => respond(socket, 200, &[], r#"{"access_token":"T"}"#),
            ("POST", true) => respond(socket, 400, &[], r#"{"error":"invalid_grant"}"#),
            _ if login != "Bearer T" => respond(socket, 401, &[&challenge], ""),
            _ if path.contains("/manifests/") => respond(socket, 200, &[], &manifest),
            _ => respond(socket, 200, &[], &wasm),
        }
    })
}

#[test]
fn an_identity_token_buys_an_access_token() {
    let user = User::new();
    let registry = guarded_registry();
    let host = format!("127.0.0.1:{}", registry.port);
    let install = |token: &str, name: &str| {
        let auths = json!({ format!("http://{host}/v2/"): { "auth": "", "identitytoken": token } });
        user.write("../.docker/config.json", json!({ "auths": auths }).to_string());
        user.run(&["plugin", "install", "--yes", &format!("{host}/{name}"), "--name", "p"])
    };
    install("R", "p").succeeded();
    let form = String::from_utf8(registry.requests()[1].body.clone()).unwrap();
    form.has("&scope=repository%3Ap%3Apull&service=it");
    install("R", "old").succeeded();
    install("spent", "p").failed(1).has(&format!("docker login {host}")).lacks("spent");
}

#[test]
fn a_credential_helper_gives_its_login_or_its_own_error() {
    let user = User::new();
    let registry = guarded_registry();
    let host = format!("127.0.0.1:{}", registry.port);
    let config = json!({ "credsStore": "it", "auths": { &host: {} } });
    user.write("../.docker/config.json", config.to_string());
    let install = |name: &str| {
        let source = format!("{host}/{name}");
        let mut command = user.command(&["plugin", "install", "--yes", &source, "--name", "p"]);
        Ran::of(command.env("PATH", &user.workspace))
    };
    let helper = |script: &str| {
        // Another thread's fork can hold a file that was just written, which then cannot be run.
        Ran::fed(user.program("tee").arg("docker-credential-it"), format!("#!/bin/sh\n{script}"));
        fs::set_permissions(user.path("docker-credential-it"), Permissions::from_mode(0o755))
            .unwrap();
    };
    install("p").failed(1).has("docker-credential-it, which does not start");

    for (name, secret) in [("ada", "P"), ("<token>", "R")] {
        let answer = json!({ "Username": name, "Secret": secret });
        helper(&format!("read key; [ \"$1 $key\" = 'get {host}' ] && echo '{answer}'"));
        install("p").succeeded();
    }
    helper("echo 'the keychain is locked'; echo 'try unlock' >&2; exit 1");
    install("p").failed(1).has("docker-credential-it failed").has("keychain is locked try unlock");
    install("public").succeeded();
    helper("echo 'credentials not found in native keychain'; exit 1");
    install("p").failed(1).has("refused access; run `docker login").lacks("keychain");
    helper("echo hunter2");
    install("p").failed(1).has("did not answer with a login").lacks("hunter2");
}

/// The name of the repository says how it treats uploads. They go to a second host.
fn picky_registry() -> (Server, Server) {
    let blobs = Mutex::new(BTreeMap::<String, Vec<u8>>::new());
    let store = Server::start(move |Request { method, path, body, .. }, socket| {
        let mut blobs = blobs.lock().unwrap();
        let (name, digest) = path[1..].split_once("?digest=").unwrap_or((&path[1..], ""));
        let digest = digest.replace("%3A", ":");
        match (method.as_str(), name) {
            ("PATCH", "chunks") => {
                blobs.entry(name.into()).or_default().extend(body);
                respond(socket, 202, &["location: /chunks"], "");
            }
            ("PATCH", _) => respond(socket, 405, &[], ""),
            ("PUT", "chunks") if !body.is_empty() => respond(socket, 413, &[], ""),
            ("PUT", "full") => respond(socket, 507, &[], r#"{"errors":[{"message":"no room"}]}"#),
            ("PUT", "lossy") => respond(socket, 201, &[], ""),
            ("PUT", _) => {
                let blob = blobs.remove(name).unwrap_or_else(|| body.clone());
                let length = if name == "cutting" { 100 } else { blob.len() };
                blobs.insert(format!("{name}{digest}"), blob[..length].to_vec());
                respond(socket, 201, &[], "");
            }
            _ => match blobs.get(&format!("{name}{digest}")) {
                Some(blob) => respond(socket, 200, &[], blob),
                None => respond(socket, 404, &[], ""),
            },
        }
    });
    let at = store.url("");
    let registry = Server::start(move |Request { path, headers, .. }, socket| {
        match path.split('/').collect::<Vec<_>>()[2..] {
            _ if !headers.contains_key("authorization") => {
                respond(socket, 401, &["www-authenticate: Basic"], "");
            }
            [name, "blobs", "uploads", ""] => {
                respond(socket, 202, &[&format!("location: {at}/{name}")], "");
            }
            [name, "blobs", digest] => {
                respond(socket, 307, &[&format!("location: {at}/{name}?digest={digest}")], "");
            }
            _ => respond(socket, 201, &[], ""),
        }
    });
    (registry, store)
}

#[test]
fn a_push_goes_whole_or_in_chunks_and_moves_the_tag_only_after_reading_it_back() {
    let user = User::new();
    let (registry, store) = picky_registry();
    let host = format!("127.0.0.1:{}", registry.port);
    let logins = json!({ "auths": { &host: { "auth": "YWRhOlA=" } } });
    user.write("../.docker/config.json", logins.to_string());
    user.write("p.wasm", plugin());
    let push = |name: &str| user.run(&["plugin", "push", "p.wasm", &format!("{host}/{name}:1")]);

    push("whole").succeeded();
    push("chunks").succeeded();
    push("cutting").failed(1).has("tag was not moved").has("damaged");
    push("lossy").failed(1).has("does not give it back");
    push("full").failed(1).has("507").has("no room");
    let paths = registry.requests().into_iter().map(|request| request.path);
    let tags: Vec<_> = paths.filter(|path| path.contains("/manifests/")).collect();
    assert_eq!(tags, ["/v2/whole/manifests/1", "/v2/chunks/manifests/1"]);
    assert!(store.requests().iter().all(|request| !request.headers.contains_key("authorization")));
}
