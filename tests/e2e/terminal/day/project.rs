//! A developer's machine: a monorepo with its hooks, and a mirror, a database and a git server.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use serde_json::json;

use crate::support::components::{repository, target_directory};
use crate::support::postgres::Postgres;
use crate::support::server::{Server, respond};
use crate::support::{Ran, User};

const FILES: [(&str, &str); 9] = [
    ("package.json", r#"{ "name": "shop", "private": true, "workspaces": ["packages/*"] }"#),
    (".gitignore", "node_modules\n.env\n"),
    (
        ".pre-commit-config.yaml",
        "repos:\n- repo: local\n  hooks:\n  - {id: syntax, name: syntax, language: system, entry: node --check, files: '[.]js$'}\n",
    ),
    ("packages/money/package.json", r#"{ "name": "money", "version": "1.0.0" }"#),
    ("packages/money/index.js", "exports.add = (a, b) => a + b;\n"),
    (
        "packages/web/package.json",
        r#"{ "name": "web", "version": "1.0.0", "scripts": {
            "test": "node --test total.test.js", "test:db": "node database.js", "dev": "node server.js" } }"#,
    ),
    (
        "packages/web/total.js",
        "const { add } = require('money');\nexports.total = (prices) => prices.reduce(add, 1);\n",
    ),
    (
        "packages/web/total.test.js",
        "require('node:assert').equal(require('./total').total([2, 3]), 5);\n",
    ),
    (
        "packages/web/database.js",
        "const url = require('fs').readFileSync('.env', 'utf8').trim().split('=')[1];\n\
         require('child_process').execFileSync('psql', ['-Atc', 'SELECT sku FROM stock', url], { stdio: 'inherit' });\n",
    ),
];

pub struct Project {
    pub user: User,
    /// The `PATH` of the user's shell.
    pub path: String,
    pub remote: PathBuf,
    _mirror: Server,
    _git_server: Child,
}

impl Project {
    /// Its dev server listens on `port`.
    pub fn new(port: u16) -> Self {
        let user = User::new();
        let tools = target_directory().join("tools/day/bin");
        let path = format!("{}:{}", std::env::var("PATH").unwrap(), tools.display());
        let sh = |script: &str| {
            Ran::of(user.program("sh").env("PATH", &path).args(["-ec", script])).succeeded()
        };
        FILES.iter().for_each(|(name, text)| _ = user.write(name, text));
        let server = format!(
            "require('http').createServer((request, response) => {{\n\
               console.log('served', request.url);\n  response.end('the shop');\n\
             }}).listen({port}, () => console.log('listening'));\n"
        );
        user.write("packages/web/server.js", server);
        let postgres = Postgres::get();
        let database = postgres.database("CREATE TABLE stock AS SELECT 'SKU-7' AS sku");
        user.write("packages/web/.env", format!("DATABASE_URL={}\n", postgres.url(&database)));

        let mirror = mirror(&user, &sh);
        let registry = format!("registry=http://127.0.0.2:{}/\naudit=false\n", mirror.port);
        user.write(user.home.join(".npmrc"), registry);

        sh("mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key");
        let mut git_server = user.program(tools.join("python").to_str().unwrap());
        git_server.arg(repository().join("tests/e2e/terminal/day/git_server.py"));
        git_server.arg(user.home.join(".ssh/key.pub")).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut git_server = git_server.spawn().unwrap();
        let ssh_port = BufReader::new(git_server.stdout.take().unwrap()).lines().next();
        let remote = user.outside.join("shop.git");
        // OpenSSH does not go by `HOME`.
        sh(&format!(
            "git config --global user.name Sam; git config --global user.email sam@localhost
             git config --global core.sshCommand \"ssh -F none -i $HOME/.ssh/key \
                 -o UserKnownHostsFile=$HOME/.ssh/hosts -o StrictHostKeyChecking=accept-new\"
             git init -q --bare {0}; git init -q -b main; git remote add origin ssh://git@127.0.0.1:{1}{0}
             npm install --silent; git add .; git commit -qm Start; pre-commit install",
            remote.display(),
            ssh_port.unwrap().unwrap(),
        ));
        Self { user, path, remote, _mirror: mirror, _git_server: git_server }
    }
}

/// Serves two packages. Programs reach this address through the proxy, as they would
/// a company's.
fn mirror(user: &User, sh: &dyn Fn(&str) -> String) -> Server {
    let pack = |name: &'static str| {
        let manifest = json!({ "name": name, "version": "1.0.0" }).to_string();
        user.write(user.outside.join("package/package.json"), manifest);
        let sum = sh("cd ../../outside; tar czf tgz package; sha1sum tgz");
        (name, sum, std::fs::read(user.outside.join("tgz")).unwrap())
    };
    let packages = ["monday", "tuesday"].map(pack);
    Server::at("127.0.0.2", move |request, socket| {
        let Some((name, sum, tarball)) = packages.iter().find(|it| request.path.contains(it.0))
        else {
            return respond(socket, 404, &[], "");
        };
        if request.path.ends_with(".tgz") {
            return respond(socket, 200, &[], tarball);
        }
        let url = format!("http://{}/{name}.tgz", request.headers["host"]);
        let version = json!({ "name": name, "version": "1.0.0", "dist": { "tarball": url, "shasum": sum[..40] } });
        let page = json!({ "name": name, "dist-tags": { "latest": "1.0.0" }, "versions": { "1.0.0": version } });
        respond(socket, 200, &["content-type: application/json"], page.to_string());
    })
}
