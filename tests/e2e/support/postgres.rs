//! A real PostgreSQL server on loopback, with TLS. It ends when the tests do.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Ran, wait_until};

const NOBODY: u32 = 65534;

/// Makes a certificate and a cluster, and serves until standard input closes.
const SERVE: &str = r#"
    set -e
    key='-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes'
    openssl req -x509 $key -subj /CN=authority -keyout ca.key -out ca.crt
    openssl req $key -subj /CN=localhost -keyout server.key -out server.csr
    echo 'subjectAltName = DNS:localhost' > names
    openssl x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -extfile names -out server.crt
    initdb --no-sync --username admin --auth-local trust --auth-host scram-sha-256 --encoding UTF8 data
    cp server.crt server.key data
    postgres -D data -F -l -h 127.0.0.1 -p "$1" -k "$PWD" &
    read -r _ || kill -QUIT $!
    wait
    rm -rf "$PWD"
"#;

pub struct Postgres {
    pub port: u16,
    pub directory: PathBuf,
    _server: Child,
}

impl Postgres {
    pub fn get() -> &'static Self {
        static SERVER: OnceLock<Postgres> = OnceLock::new();
        SERVER.get_or_init(|| {
            let directory = tempfile::tempdir().unwrap().keep();
            let port = free_port();
            let server = serve(SERVE, &directory, port, "ready to accept connections");
            Self { port, directory, _server: server }
        })
    }

    /// Makes a database with a role of the same name that may do anything to its tables, and
    /// returns that name. `setup` runs as the superuser, with `ROLE` standing for the role.
    pub fn database(&self, setup: &str) -> String {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("shop{}", COUNT.fetch_add(1, Ordering::Relaxed));
        self.run(
            "postgres",
            &format!("CREATE DATABASE {name}; CREATE USER {name} PASSWORD 'hunter2'"),
        );
        let grants = format!(
            "GRANT ALL ON ALL TABLES IN SCHEMA public TO {name}; GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO {name}"
        );
        self.run(&name, &format!("{}; {grants}", setup.replace("ROLE", &name)));
        name
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgres://{database}:hunter2@localhost:{}/{database}", self.port)
    }

    pub fn run(&self, database: &str, sql: &str) -> String {
        let mut psql = program("psql");
        psql.args(["-XAtq", "-vON_ERROR_STOP=1", "-Uadmin", "-p", &self.port.to_string(), "-h"])
            .arg(&self.directory)
            .arg(database);
        Ran::fed(&mut psql, sql).succeeded()
    }
}

pub(super) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Runs a server's script, with the port as its argument, until its log says that it is `ready`.
pub(super) fn serve(script: &str, directory: &Path, port: u16, ready: &str) -> Child {
    let mut command = program("sh");
    command.args(["-c", script, "sh", &port.to_string()]).current_dir(directory);
    command.stdin(Stdio::piped()).stdout(Stdio::null());
    command.stderr(fs::File::create(directory.join("log")).unwrap());
    // Neither PostgreSQL nor PgBouncer runs as root.
    if rustix::process::geteuid().is_root() {
        chown(directory, Some(NOBODY), Some(NOBODY)).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }
    let mut server = command.spawn().unwrap();
    wait_until(|| {
        let log = fs::read_to_string(directory.join("log")).unwrap();
        let is_running = server.try_wait().unwrap().is_none() && !log.contains("not found");
        assert!(is_running, "the server did not start; scripts/test installs it\n{log}");
        log.contains(ready)
    });
    server
}

/// Debian keeps the server's programs off the `PATH`.
pub fn program(name: &str) -> Command {
    let debian = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .map(|version| version.path().join("bin"));
    let path = std::env::var_os("PATH").unwrap();
    let path =
        debian.filter(|bin| Path::exists(&bin.join("initdb"))).chain(std::env::split_paths(&path));
    let mut command = Command::new(name);
    command.env_clear().env("PATH", std::env::join_paths(path).unwrap()).env("LC_ALL", "C");
    command
}
