//! Which TCP ports are being listened on.

use std::fs::File;
use std::io::{BufRead, BufReader};

/// The kernel's `TCP_LISTEN`.
const LISTENING: &str = "0A";

/// In this process's network. It connects to nothing.
pub fn listening_ports() -> Vec<u16> {
    let tables = ["tcp", "tcp6"].map(|name| File::open(format!("/proc/self/net/{name}")));
    // Listeners come first, and a busy machine has very many rows after them.
    let ports = tables.into_iter().flatten().flat_map(|table| {
        BufReader::new(table).lines().skip(1).map_while(|row| listener(&row.ok()?))
    });
    ports.collect()
}

fn listener(row: &str) -> Option<u16> {
    let mut columns = row.split_whitespace();
    let (_, port) = columns.nth(1)?.split_once(':')?;
    u16::from_str_radix(port, 16).ok().filter(|_| columns.nth(1) == Some(LISTENING))
}
