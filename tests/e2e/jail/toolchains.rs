//! Real toolchains, under default settings, for a user who is not root.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::person::Person;
use crate::support::{Has, Ran};

fn script(person: &Person, path: impl AsRef<Path>, text: &str) {
    let file = person.write(path, format!("#!/bin/sh\n{text}\n"));
    fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
}

/// rustup and the toolchain that built these tests, and one downloaded crate that is not unpacked.
fn with_rust() -> Person {
    let mut person = Person::new();
    let (home, cargo) = (person.home.clone(), Path::new(env!("CARGO")));
    let toolchain = cargo.parent().unwrap().parent().unwrap();
    person.borrow(toolchain, home.join(".rustup/toolchains/local"));
    person.write("../.rustup/settings.toml", "version = '12'\ndefault_toolchain = 'local'\n");
    let rustup = Ran::of(Command::new("sh").args(["-c", "command -v rustup"])).succeeded();
    person.borrow(rustup.trim(), home.join(".cargo/bin/rustup"));
    person.put_on_path(home.join(".cargo/bin"));
    person.sh("cd ~/.cargo/bin; for name in cargo rustc rustdoc; do ln -s rustup $name; done");
    person
}

/// Puts a crate in the user's cache, by way of a registry that is gone afterwards.
fn download(person: &Person, name: &str) -> PathBuf {
    use crate::support::server::{Server, respond};
    let package = person.outside.join(format!("{name}-1.0.0"));
    let manifest = format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
    person.write(package.join("Cargo.toml"), manifest);
    person.write(package.join("src/lib.rs"), "pub const ANSWER: u8 = 42;");
    let sum = person.sh(&format!(
        "cd ../../outside; tar czf {name}.crate {name}-1.0.0; sha256sum {name}.crate"
    ));
    let archive = fs::read(person.outside.join(format!("{name}.crate"))).unwrap();
    let entry = serde_json::json!({ "name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": sum[..64] });
    let registry = Server::start(move |request, socket| {
        let body = match &*request.path {
            "/config.json" => {
                format!("{{\"dl\":\"http://{}/dl\"}}", request.headers["host"]).into()
            }
            path if path.starts_with("/dl") => archive.clone(),
            _ => entry.to_string().into(),
        };
        respond(socket, 200, &[], body);
    });
    let config = format!(
        "[registries.own]\nindex = 'sparse+{}'\ntoken = 'decoy-token'\n",
        registry.url("/")
    );
    person.write("../.cargo/config.toml", config);
    person.sh(&format!(
        "cargo add -q {name}@1 --registry own; cargo fetch -q; rm -r ~/.cargo/registry/src"
    ));
    person.home.join(".cargo/registry")
}

#[test]
fn cargo_test_unpacks_a_cached_crate_in_private() {
    let person = with_rust();
    person.write("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n");
    person.write(
        "src/lib.rs",
        r#"#[test] fn serves() {
            let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
            std::net::TcpStream::connect(server.local_addr().unwrap()).unwrap();
            assert_eq!(answer::ANSWER, 42);
        }"#,
    );
    person.write("../.cargo/credentials.toml", "[registry]\ntoken = 'decoy-token'\n");
    let registry = download(&person, "answer");
    let run = person.start(&[]);
    run.bash("cargo test").has("test serves ... ok").lacks("warning");
    assert!(!registry.join("src").exists());
    run.ok("cat ~/.cargo/* 2>&1 || true").has("registries.own").lacks("decoy-token");
}

#[test]
fn caches_belong_to_one_workspace_and_follow_the_users_own() {
    let mut person = Person::new();
    person.write("../.cargo/registry/crate", "original");
    person.write("../.cache/browser/history", "decoy-secret");
    let run = person.start(&[]);
    run.ok("echo changed >~/.cargo/registry/crate; echo kept >~/.cache/mine");
    run.fails("cat ~/.cache/browser/history ~/.cargo/registry/later").lacks("decoy-secret");
    person.sh("echo downloaded >~/.cargo/registry/later");
    assert_eq!(run.ok("cat ~/.cargo/registry/later"), "downloaded\n");
    run.finish();
    assert_eq!(person.read("../.cargo/registry/crate"), "original");
    assert_eq!(
        person.start(&[]).ok("cat ~/.cargo/registry/crate ~/.cache/mine"),
        "changed\nkept\n"
    );

    person.write("../other/file", "");
    person.enter("../other");
    assert_eq!(person.start(&[]).ok("cat ~/.cargo/registry/crate; ls ~/.cache"), "original");
}

#[test]
fn npm_test_runs_a_server_on_loopback() {
    let mut person = Person::new();
    let node = Ran::of(Command::new("node").args(["-p", "process.execPath"])).succeeded();
    let installation = Path::new(node.trim()).parent().unwrap().parent().unwrap();
    if !installation.starts_with("/usr") {
        person.borrow(installation, person.home.join("node"));
        person.put_on_path(person.home.join("node/bin"));
    }
    person.write("package.json", r#"{ "scripts": { "test": "node check.js" } }"#);
    person.write(
        "check.js",
        "const server = require('http').createServer((_, response) => response.end('pong'));
        server.listen(0, async () => {
            console.log(await (await fetch(`http://localhost:${server.address().port}`)).text());
            process.exit();
        });",
    );
    person.start(&[]).bash("npm test").has("pong").lacks("npm error").lacks("npm warn");
}

#[test]
fn pytest_runs_in_a_virtualenv_inside_the_workspace_or_out() {
    for place in ["work/.env", "environments/app"] {
        let mut person = Person::new();
        let environment = person.home.join(place);
        let at = environment.display();
        person.sh(&format!("/usr/bin/python3 -m venv --without-pip --system-site-packages {at}"));
        let launcher = format!("#!{at}/bin/python\nimport pytest\nexit(pytest.console_main())\n");
        person.write(environment.join("bin/pytest"), launcher);
        person.sh(&format!("chmod +x {at}/bin/pytest"));
        person.set("VIRTUAL_ENV", &environment);
        person.put_on_path(environment.join("bin"));
        let test =
            format!("import sys\ndef test_prefix(tmp_path):\n    assert sys.prefix == '{at}'\n");
        person.write("test_app.py", test);
        person.start(&[]).bash("pytest -q").has("1 passed");
    }
}

#[test]
fn a_program_is_the_one_that_the_users_shell_would_run() {
    let mut person = Person::new();
    script(
        &person,
        "../.pyenv/shims/python3",
        "exec ~/.pyenv/versions/$(cat ~/.pyenv/version)/python3",
    );
    script(&person, "../.pyenv/versions/9.9/python3", "echo Python 9.9");
    person.write("../.pyenv/version", "9.9");
    script(&person, "../tools/sdk/bin/sdk", "cat ~/tools/sdk/lib/data");
    person.write("../tools/sdk/lib/data", "from the sdk");
    person.write("../.local/share/diary", "decoy-secret");
    person.write("../.local/bin/.env", "decoy-secret");
    person.sh("ln -s ~/tools/sdk/bin/sdk ~/.local/bin/sdk");
    person.put_on_path(person.home.join(".pyenv/shims"));
    person.put_on_path(person.home.join(".local/bin"));
    let run = person.start(&[]);
    run.bash("python3 --version; sdk").has("Python 9.9\nfrom the sdk");
    run.fails("cat ~/.local/share/diary ~/.local/bin/.env").lacks("decoy-secret");
}

#[test]
fn the_workspace_cannot_choose_what_counts_as_a_toolchain() {
    let mut person = Person::new();
    person.write("../Documents/diary", "decoy-secret");
    person.sh("ln -s ~/Documents .venv");
    person.set("VIRTUAL_ENV", person.path(".venv"));
    person.put_on_path(person.path(".venv"));
    person.put_on_path(person.home.clone());
    person.start(&[]).fails("cat ~/Documents/diary").has("No such file");
}

#[test]
fn toolchains_come_without_their_credentials() {
    let person = Person::new();
    let mise = "[env]\nKEY = 'decoy'\n[tools]\nnode = '20'\n\
                go = { version = '1.22', install_env = { KEY = 'decoy' } }\n";
    person.write("../.config/mise/config.toml", mise);
    person.write("../.config/mise/conf.d/more.toml", mise.replace("20", "22"));
    person.write("../.config/mise/.env", "decoy");
    person.write("../.nvm/versions/node/v20/etc/npmrc", "//localhost/:_authToken=decoy");
    person.write("../.nvm/versions/node/v20/README", "installed");
    person.write("../.pyenv/versions/3.13/pip.conf", "decoy");
    let seen = person.start(&[]).ok("grep -rhs . ~/.config ~/.nvm ~/.pyenv || true");
    seen.lacks("decoy").has("\"20\"").has("\"22\"").has("\"1.22\"").has("installed");
}

#[test]
fn cargos_config_keeps_what_is_known_to_be_harmless() {
    let person = Person::new();
    let config = "\u{feff}[env]\r\nDB_PASS = 'decoy'\r\nCC = 'clang'\n\
        [http]\nproxy = 'me:decoy@localhost:80'\n\
        [registry]\ntoken = \"\"\"\ndecoy\"\"\"\n\
        [registries.own]\nindex = 'https://me:decoy@localhost/'\n\
        [target.'cfg(unix)']\nrustflags = ['--cfg', 'use_token'] # decoy\n";
    person.write("../.cargo/config.toml", config);
    person.write("../.cargo/config", "token = 'decoy");
    let run = person.start(&[]);
    let load = "import sys, tomllib; print(tomllib.load(sys.stdin.buffer))";
    assert_eq!(
        run.ok(&format!("python3 -c '{load}' <~/.cargo/config.toml")),
        "{'env': {'CC': 'clang'}, 'registries': {'own': {'index': 'https://localhost/'}}, \
         'target': {'cfg(unix)': {'rustflags': ['--cfg', 'use_token']}}}\n"
    );
    run.ok("cat ~/.cargo/config*").lacks("decoy").has("env.DB_PASS").has("not valid TOML");
}
