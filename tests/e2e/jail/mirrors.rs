//! Package managers keep the user's mirrors, and none of the credentials that go with them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use super::person::Person;
use super::run::Run;
use crate::support::server::{Server, respond};
use crate::support::{Has, Ran};

/// Serves one package, `answer`, to npm's clients and to pip's.
struct Mirror(Server);

impl Mirror {
    fn start(person: &Person) -> Self {
        person.write(
            person.outside.join("package/package.json"),
            r#"{"name":"answer","version":"1.0.0"}"#,
        );
        let information = person.outside.join("answer-1.0.dist-info");
        person.write(
            information.join("METADATA"),
            "Metadata-Version: 2.1\nName: answer\nVersion: 1.0\n",
        );
        person.write(
            information.join("WHEEL"),
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        );
        person.write(information.join("RECORD"), "");
        let sum =
            person.sh("cd ../../outside; zip -qr whl answer-*; tar czf tgz package; sha1sum tgz");
        let [wheel, tarball] =
            ["whl.zip", "tgz"].map(|it| fs::read(person.outside.join(it)).unwrap());
        Self(Server::start(move |request, socket| match &*request.path {
            "/npm/answer" => {
                let url = format!("http://{}/npm/answer.tgz", request.headers["host"]);
                let dist = json!({ "tarball": url, "shasum": sum[..40] });
                let version = json!({ "name": "answer", "version": "1.0.0", "dist": dist });
                let page = json!({
                    "name": "answer", "dist-tags": { "latest": "1.0.0" }, "versions": { "1.0.0": version }
                });
                respond(socket, 200, &["content-type: application/json"], page.to_string());
            }
            "/npm/answer.tgz" => respond(socket, 200, &[], &tarball),
            "/simple/answer/" => {
                let page = "<!DOCTYPE html><a href=\"/answer-1.0-py3-none-any.whl\">answer</a>";
                respond(socket, 200, &["content-type: text/html"], page);
            }
            "/answer-1.0-py3-none-any.whl" if request.method == "GET" => {
                respond(socket, 200, &[], &wheel)
            }
            _ => respond(socket, 405, &[], ""),
        }))
    }

    /// `text`, with the mirror's address and a login in place of `MIRROR`.
    fn fill(&self, text: &str) -> String {
        let host = format!("127.0.0.1:{}", self.0.port);
        text.replace("MIRROR", "http://me:decoy@HOST").replace("HOST", &host)
    }

    fn run(&self, person: &Person) -> Run {
        person.start(&["--allow", &format!("net:localhost:{}", self.0.port)])
    }
}

/// Gives the person one of the tests' own programs, with the directory that is `levels` above it.
pub fn install(person: &mut Person, program: &str, levels: usize) {
    let found = Ran::of(Command::new("sh").args(["-c", "command -v $0", program])).succeeded();
    let real = Path::new(found.trim()).canonicalize().unwrap();
    if !real.starts_with("/usr") {
        let top = real.ancestors().nth(levels).unwrap();
        let at = person.home.join(".local/lib").join(program).join(top.file_name().unwrap());
        let file: PathBuf = at.join(real.strip_prefix(top).unwrap()).components().collect();
        person.borrow(top, at);
        person.sh(&format!("mkdir -p ~/bin; ln -s {} ~/bin/{program}", file.display()));
        person.put_on_path(person.home.join("bin"));
    }
}

/// Each way is a file with its text, or a variable with its value.
fn installs(program: (&str, usize), command: &str, made: &str, ways: &[(&str, &str)]) {
    for (place, text) in ways {
        let mut person = Person::new();
        install(&mut person, "node", 2);
        install(&mut person, program.0, program.1);
        let mirror = Mirror::start(&person);
        match place.strip_prefix("~/") {
            Some(file) => _ = person.write(person.home.join(file), mirror.fill(text)),
            None => person.set(place, mirror.fill(text)),
        }
        person.write("package.json", r#"{ "name": "app", "license": "MIT" }"#);
        let run = mirror.run(&person);
        run.ok(command).lacks("decoy");
        assert!(person.path(made).exists(), "{place}");
        let requests = mirror.0.requests();
        assert!(requests.iter().all(|it| !it.headers.contains_key("authorization")), "{place}");
        run.ok(&format!("env; cat {place} 2>&1 || true")).lacks("decoy");
    }
}

const NPMRC: (&str, &str) =
    ("~/.npmrc", "registry = MIRROR/npm/\n//HOST/npm/:_authToken=decoy\naudit=false");

#[test]
fn npm_keeps_its_mirror() {
    let ways = [NPMRC, ("npm_config_registry", "MIRROR/npm/")];
    installs(("npm", 2), "npm install --no-audit answer", "node_modules/answer", &ways);
}

#[test]
fn pnpm_keeps_its_mirror_and_its_store() {
    let command = "pnpm add answer; pnpm store path | grep ^$HOME/.local/share/pnpm/store/";
    installs(("pnpm", 1), command, "node_modules/answer", &[NPMRC]);
}

#[test]
fn yarn_keeps_its_mirror() {
    let yarnrc = ("~/.yarnrc", "registry \"MIRROR/npm/\"\n\"//HOST/npm/:_authToken\" decoy\n");
    let ways = [NPMRC, yarnrc, ("YARN_REGISTRY", "MIRROR/npm/")];
    installs(("yarn", 2), "yarn add answer", "node_modules/answer", &ways);
}

#[test]
fn pip_keeps_its_mirror() {
    let file =
        "[global]\nno-index = no\nindex_url:\n  MIRROR/simple\nproxy = http://me:decoy@HOST\n";
    let ways = [("~/.config/pip/pip.conf", file), ("PIP_INDEX_URL", "MIRROR/simple")];
    let command = "/usr/bin/python3 -m pip download answer";
    installs(("sh", 0), command, "answer-1.0-py3-none-any.whl", &ways);
}

#[test]
fn uv_keeps_its_mirror() {
    let file = "keyring-provider = 'subprocess'\n\
        [[index]]\nname = 'own'\nurl = 'MIRROR/simple'\ndefault = true\nauthenticate = 'always'\n";
    let ways = [("~/.config/uv/uv.toml", file), ("UV_DEFAULT_INDEX", "own=MIRROR/simple")];
    let command = "uv pip install --python /usr/bin/python3 --target lib answer";
    installs(("uv", 0), command, "lib/answer-1.0.dist-info", &ways);
}

/// Each file, and what a program finds in it below the heading.
const FILES: [(&str, &str, &str); 6] = [
    (
        ".npmrc",
        "\u{feff}registry=\"https://me:${TOKEN}@a.test/\" ; decoy\r\n_auth=decoy\r\ndecoy==\n\
        @own:registry=${MIRROR}/npm # decoy\n@fury:registry=https://a.test/${TOKEN}/\n\
        @bare:registry=${TOKEN}\n//a.test/:_password=decoy\nkey=decoy\nignore-scripts=true\n",
        "registry=https://a.test/\n@own:registry=https://b.test/npm\nignore-scripts=true\n",
    ),
    (
        ".yarnrc.yml",
        "npmAuthToken: decoy\nnpmRegistries:\n  //a.test:\n    npmAuthIdent: decoy\n\
        npmScopes:\n  own:\n    npmRegistryServer: https://decoy@a.test\n    npmAuthToken: decoy\n",
        "{\n  \"npmScopes\": {\n    \"own\": {\n      \"npmRegistryServer\": \"https://a.test\"\n    }\n  }\n}\n",
    ),
    (
        ".pip/pip.conf",
        "[install]\nextra-index-url =\n  https://decoy@a.test/\n  https://b.test/?key=decoy\n\
        keyring-provider = import\nclient-cert = decoy.pem\n  timeout = decoy\n",
        "[install]\nextra-index-url = https://a.test/ https://b.test/\n",
    ),
    (
        ".config/go/env",
        "GOPROXY=https://me:decoy@a.test,direct\nGOAUTH=decoy\n",
        "GOPROXY=https://a.test,direct\n",
    ),
    (
        ".nvm/versions/node/v22/etc/npmrc",
        "registry=https://a.test/\n//a.test/:_authToken=decoy",
        "registry=https://a.test/\n",
    ),
    (".pyenv/versions/3.13/pip.conf", "[global]\nproxy = decoy", ""),
];

#[test]
fn no_credential_comes_with_a_mirror() {
    let mut person = Person::new();
    for (name, value) in [
        ("TOKEN", "decoy"),
        ("MIRROR", "https://me:decoy@b.test"),
        ("NPM_CONFIG__AUTH", "decoy"),
        ("npm_config_//a.test/:_authToken", "decoy"),
        ("YARN_NPM_AUTH_TOKEN", "decoy"),
        ("UV_INDEX_OWN_PASSWORD", "decoy"),
        ("UV_PUBLISH_TOKEN", "decoy"),
        ("PIP_KEYRING_PROVIDER", "decoy"),
        ("PIP_EXTRA_INDEX_URL", "https://me:de/decoy@a.test/"),
        ("UV_INDEX", "https://decoy@a.test/ https://me:decoy@b.test/"),
    ] {
        person.set(name, value);
    }
    for (file, text, _) in FILES {
        person.write(person.home.join(file), text);
    }
    let run = person.start(&[]);
    for (file, _, expected) in FILES {
        assert_eq!(run.ok(&format!("tail -n +2 ~/{file}")), expected);
        run.fails(&format!("echo >>~/{file}"));
    }
    run.bash("/usr/bin/env").has("UV_INDEX=https://a.test/ https://b.test/\n").lacks("decoy");
    run.ok("grep -rs decoy ~ /.mortise || true").lacks("decoy");
}

#[test]
fn npms_cache_is_withheld_where_it_would_hold_a_mirrors_login() {
    for (npmrc, variable, is_shared) in [
        ("registry=MIRROR/npm/", None, false),
        ("", Some("MIRROR/npm/"), false),
        ("registry=http://HOST/npm/\n//HOST/npm/:_authToken=decoy", None, true),
    ] {
        let mut person = Person::new();
        install(&mut person, "node", 2);
        install(&mut person, "npm", 2);
        let mirror = Mirror::start(&person);
        person.write("../.npmrc", mirror.fill(npmrc));
        variable.iter().for_each(|url| person.set("npm_config_registry", mirror.fill(url)));
        person.sh("npm cache add answer");
        let seen = person.start(&[]).ok("grep -rah http: ~/.npm || true");
        assert_eq!(seen.lacks("decoy").contains("answer.tgz"), is_shared, "{npmrc}");
    }
}

#[test]
fn a_linked_or_moved_file_is_found_and_yields_to_rules() {
    let mut person = Person::new();
    let npmrc = "registry=https://a.test/\n_auth=decoy\ncafile=~/certificates/own.pem\n";
    let certificate = "-----BEGIN CERTIFICATE-----\npublic\n-----END CERTIFICATE-----\n";
    person.write("../dotfiles/npmrc", npmrc);
    person.write("../dotfiles/config/pip/pip.conf", "[global]\nindex-url=https://decoy@b.test/");
    person.write("../certificates/own.pem", format!("a private key: decoy\n{certificate}"));
    person.sh("cd; ln -s dotfiles/npmrc .npmrc; ln -s dotfiles/config settings");
    person.set("XDG_CONFIG_HOME", person.home.join("settings"));
    let run = person.start(&[]);
    run.ok("cat ~/.npmrc $XDG_CONFIG_HOME/pip/pip.conf").has("a.test").has("b.test").lacks("decoy");
    assert_eq!(run.ok("cat ~/certificates/own.pem"), certificate);

    let run = person.start(&["--allow", "write:~"]);
    run.ok("cat ~/.npmrc").has("a.test").lacks("decoy");
    run.fails("mv ~/dotfiles ~/moved");
    assert_eq!(person.start(&["--allow", "read:~/.npmrc"]).ok("cat ~/.npmrc"), npmrc);
    person.start(&["--deny", "read:~/.npmrc"]).fails("cat ~/.npmrc");
}

#[test]
fn a_settings_file_in_the_workspace_can_ask_for_nothing() {
    let mut person = Person::new();
    person.write("../Documents/diary", "decoy");
    person.write("poetry/config.toml", "virtualenvs.path = '~/Documents'");
    person.set("POETRY_CONFIG_DIR", person.path("poetry"));
    person.start(&[]).fails("cat ~/Documents/diary").lacks("decoy");
}
