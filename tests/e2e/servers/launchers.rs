//! Servers that `npx` and `uvx` download.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{PYTHON, directory};
use crate::support::pty::Terminal;
use crate::support::server::{Server, respond};
use crate::support::{Has, Ran, User};

const WHEEL: &str = "probe-1-py3-none-any.whl";

/// A registry for both, with the test server as the package `probe`.
fn registry(user: &User) -> Server {
    let packages = user.outside.join("packages");
    let write = |name: &str, text: &str| user.write(packages.join(name), text);
    let manifest = json!({ "name": "probe", "version": "1.0.0", "bin": { "probe": "server.py" } });
    write("package/package.json", &manifest.to_string());
    write("package/server.py", &format!("#!{PYTHON}\n{}", include_str!("server.py")));
    write("probe.py", &format!("{}\nmain = sys.exit", include_str!("server.py")));
    write("probe-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: probe\nVersion: 1\n");
    write(
        "probe-1.dist-info/WHEEL",
        "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    );
    write("probe-1.dist-info/entry_points.txt", "[console_scripts]\nprobe = probe:main\n");
    write("probe-1.dist-info/RECORD", "");
    let pack = format!("tar czf probe.tgz package && zip -qr {WHEEL} probe.py probe-1.dist-info");
    Ran::of(user.program("sh").args(["-c", &pack]).current_dir(&packages)).succeeded();

    Server::start(move |request, socket| match request.path.as_str() {
        "/probe" => {
            let mut version = manifest.clone();
            version["dist"] =
                json!({ "tarball": format!("http://{}/probe.tgz", request.headers["host"]) });
            let all = json!({ "name": "probe", "dist-tags": { "latest": "1.0.0" }, "versions": { "1.0.0": version } });
            respond(socket, 200, &["content-type: application/json"], all.to_string());
        }
        "/simple/probe/" => {
            let page = format!("<a href=\"/{WHEEL}\">{WHEEL}</a>");
            respond(socket, 200, &["content-type: text/html"], page);
        }
        path => match fs::read(packages.join(&path[1..])) {
            Ok(_) if request.method == "HEAD" => respond(socket, 405, &[], ""),
            Ok(file) => respond(socket, 200, &[], file),
            Err(_) => respond(socket, 404, &[], ""),
        },
    })
}

#[test]
fn npx_and_uvx_use_the_users_mirror_once_and_then_need_no_registry() {
    let user = User::new();
    let registry = registry(&user);
    user.write("../.npmrc", format!("registry={}\n", registry.url("/")));
    user.write("../.config/uv/uv.toml", format!("index-url = {:?}\n", registry.url("/simple")));
    for launcher in ["npx", "uvx"] {
        let add = |package| user.run(&["mcp", "add", launcher, "--yes", "--", launcher, package]);
        add("missing").failed(1).has("Its download had ended");
        let mirror = format!("your mirror 127.0.0.1:{}", registry.port);
        add("probe").succeeded().has(&mirror).has("tools offered");
        let before = registry.requests().len();
        let called = user.call(&format!("mcp__{launcher}__echo"), json!({ "text": "echoed" }));
        assert_eq!((called.ok().as_str(), registry.requests().len()), ("echoed", before));
    }
}

#[test]
fn a_download_that_was_refused_its_host_works_with_the_flag_that_it_names() {
    for again in [&["mcp", "list", "t"][..], &["mcp", "import", "servers.json", "--yes"]] {
        let user = User::new();
        let registry = registry(&user);
        let server = json!({ "command": "uvx", "args": ["--index-url", registry.url("/simple"), "probe"], "env": { "UV_HTTP_RETRIES": 0 } });
        user.write("servers.json", json!({ "mcpServers": { "t": server } }).to_string());
        let flag = format!("t=net:127.0.0.1:{}", registry.port);
        user.run(&["mcp", "import", "servers.json", "--yes"]).failed(1).has(&flag);
        Ran::of(user.command(again).args(["--allow", &flag])).succeeded().has("tools offered");
        user.call("mcp__t__echo", json!({})).ok();
    }
}

#[test]
fn a_launcher_downloads_once_without_the_servers_keys_and_then_works_offline() {
    let user = User::new();
    let launcher = format!(
        "#!/bin/sh\necho \"offline=$npm_config_offline key=$MY_TOKEN $(cat a.txt)\" >> ~/runs\nexec {PYTHON} - 3<&0 <<'END'\nimport os; os.dup2(3, 0)\n{}\nEND",
        include_str!("server.py")
    );
    let npx = user.write(user.outside.join("npx"), launcher);
    fs::set_permissions(&npx, PermissionsExt::from_mode(0o755)).unwrap();
    user.write("a.txt", "granted");
    user.configure(&format!(
        "allow = [\"t=read:.\"]\n[mcp_servers.t]\ncommand = {npx:?}\nargs = [\"-y\", \"package\"]\nenv = {{ MY_TOKEN = \"hunter2\" }}"
    ));
    let mut terminal =
        Terminal::run(user.command(&["call", "mcp__t__echo", r#"{"text": "echoed"}"#]));
    terminal
        .expect("downloading it from its registry")
        .expect("[N]o")
        .type_line("o")
        .expect("echoed");
    assert_eq!(terminal.finish().0, 0);
    user.call("mcp__t__echo", json!({})).ok();
    let started = "offline=true key=hunter2 granted\n";
    assert_eq!(
        user.read(directory(&user).join("tmp/home/runs")),
        format!("offline= key= \n{started}{started}")
    );
}
