//! A real PgBouncer in transaction mode, on loopback, before one database of the tests' server.

use std::fs;
use std::path::PathBuf;
use std::process::Child;

use super::postgres::{Postgres, free_port, serve};

pub struct PgBouncer {
    pub port: u16,
    /// Holds what `prepare` made.
    pub directory: PathBuf,
    /// It ends when its standard input closes.
    _server: Child,
}

impl PgBouncer {
    /// All its clients share one session of the server's. `prepare` is a script that runs first in
    /// its directory, and `settings` are more lines for its configuration.
    pub fn start(database: &str, prepare: &str, settings: &str) -> Self {
        let directory = tempfile::tempdir().unwrap().keep();
        let port = free_port();
        let configuration = format!(
            "[databases]\n{database} = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\npool_mode = transaction\ndefault_pool_size = 1\n\
             auth_type = scram-sha-256\nauth_file = users\n{settings}\n",
            Postgres::get().port
        );
        fs::write(directory.join("pgbouncer.ini"), configuration).unwrap();
        fs::write(directory.join("users"), format!("\"{database}\" \"hunter2\"\n")).unwrap();
        let script = format!(
            "set -e\n{prepare}\nPATH=$PATH:/usr/sbin pgbouncer pgbouncer.ini &\n\
             read -r _ || kill -KILL $!\nrm -rf \"$PWD\""
        );
        let server = serve(&script, &directory, port, "process up");
        Self { port, directory, _server: server }
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgres://{database}:hunter2@localhost:{}/{database}", self.port)
    }
}
