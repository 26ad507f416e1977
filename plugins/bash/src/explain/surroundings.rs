//! Explains a failure by what the user has and the jail lacks: variables, servers and logins.

use std::collections::BTreeSet;

use mortise_sdk::asking;

use super::{Ended, Lack};

/// Of the end of the output.
const MAX_LINES_READ: usize = 200;
const MAX_NAMES: usize = 500;

/// A grant of these would give a program nothing that it can use.
const USELESS_VARIABLES: [&str; 7] =
    ["DISPLAY", "OLDPWD", "SHELL", "SHLVL", "SSH_AUTH_SOCK", "TMUX", "XDG_RUNTIME_DIR"];

const REFUSED_CONNECTIONS: [&str; 7] = [
    "connection refused",
    " - no response",
    "econnrefused",
    "failed to connect",
    "couldn't connect",
    "can't connect",
    ".s.pgsql.",
];

const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// For an error that names no port: those of PostgreSQL, MySQL, Redis and MongoDB.
const USUAL_PORTS: [u16; 4] = [5432, 3306, 6379, 27017];

/// What programs say when they lack the user's keys, logins or daemons.
const MISSING_LOGINS: [&str; 13] = [
    "could not read username for",
    "could not read password for",
    "authentication failed for",
    "permission denied (publickey",
    "host key verification failed",
    "ssh: could not resolve hostname",
    "ssh: connect to host",
    "failed to sign the data",
    "connect to the docker daemon",
    "connect to the docker api",
    "gh auth login",
    "unable to locate credentials",
    "\"no new privileges\" flag",
];

pub(super) fn lacks(&Ended { shell, script, output, ending, .. }: &Ended<'_>) -> Vec<Lack> {
    let read = if shell.clues.has_failed.get() { MAX_LINES_READ } else { 0 };
    let lines: Vec<_> = output.lines().rev().take(read).collect();
    let mut names: BTreeSet<_> = used_variables(script).collect();
    names.extend(lines.iter().flat_map(|line| named_variables(line)).take(MAX_NAMES));
    names.retain(|name| {
        shell.variables.get(name).is_none() && !script.contains(&format!("{name}="))
    });
    let mut lacks: Vec<_> = names.iter().filter_map(|name| variable(name)).collect();

    let lines: Vec<_> = lines.iter().map(|line| line.to_ascii_lowercase()).collect();
    let (logins, others): (Vec<_>, Vec<_>) = lines.iter().partition(|it| says(it, &MISSING_LOGINS));
    if !logins.is_empty() {
        lacks.push(login());
    }
    let refusals: Vec<_> = others.iter().filter(|it| says(it, &REFUSED_CONNECTIONS)).collect();
    let mut ports: BTreeSet<_> = refusals.iter().flat_map(|line| named_ports(line)).collect();
    // Package managers name their mirror on another line, and `curl -s` says nothing at all.
    let is_silent = ending.is_some() && output.trim().is_empty();
    if ports.is_empty() && (is_silent || !refusals.is_empty()) {
        let texts = others.iter().map(|line| line.as_str()).chain([script]);
        ports.extend(texts.filter(|text| says(text, &LOOPBACK_NAMES)).flat_map(numbers));
    }
    if ports.is_empty() && !refusals.is_empty() {
        ports.extend(numbers(script).chain(USUAL_PORTS));
    }
    let used_socket = refusals.iter().any(|line| line.contains(".s.pgsql."));
    lacks.extend(ports.into_iter().filter_map(|port| server(port, used_socket)));
    lacks
}

fn says(line: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| line.contains(phrase))
}

fn variable(name: &str) -> Option<Lack> {
    let is_useless = USELESS_VARIABLES.contains(&name) || name.to_uppercase().ends_with("_PROXY");
    let remark = || {
        format!(
            "The user's shell has {name}, but programs get only the variables that are granted."
        )
    };
    withheld(&format!("env:{name}"), remark).filter(|_| !is_useless)
}

fn server(port: u16, used_socket: bool) -> Option<Lack> {
    withheld(&format!("net:localhost:{port}"), || {
        let way = if used_socket { " Connect by TCP, as with -h localhost." } else { "" };
        format!(
            "The user has a server at localhost:{port}, but programs have a loopback of their own.{way}"
        )
    })
}

fn withheld(capability: &str, remark: impl FnOnce() -> String) -> Option<Lack> {
    asking::is_withheld(capability)
        .then(|| Lack { remark: Some(remark()), denial: asking::explain(capability) })
}

fn login() -> Lack {
    let remedy = match asking::is_attended() {
        true => "To ask the user, run only that command again with \"outside\":true.",
        false => "Give the user that command to run.",
    };
    let remark = format!("The jail has none of the user's keys, logins or daemons. {remedy}");
    Lack { remark: Some(remark), denial: None }
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Those that the script expands, or prints by name.
fn used_variables(script: &str) -> impl Iterator<Item = String> {
    let starts = script.split('$').skip(1).chain(script.split("printenv ").skip(1));
    let names =
        starts.filter_map(|rest| rest.trim_start_matches('{').split(|c| !is_in_name(c)).next());
    names.filter(|name| name.len() > 1).take(MAX_NAMES).map(String::from)
}

/// Settings libraries name a missing `DATABASE_URL` as `database_url`.
fn named_variables(line: &str) -> impl Iterator<Item = String> {
    let words = line.split(|c| !is_in_name(c)).filter(|word| word.len() > 2);
    let names = words.filter(|word| word.contains('_') || !word.contains(char::is_lowercase));
    names.map(str::to_ascii_uppercase)
}

fn named_ports(text: &str) -> impl Iterator<Item = u16> {
    let leads = [":", "port ", "port=", "', ", ".s.pgsql."];
    let starts = leads.into_iter().flat_map(|lead| text.split(lead).skip(1));
    let digits = starts.filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
    digits.flat_map(numbers).take(MAX_NAMES)
}

/// Those that could be a port.
fn numbers(text: &str) -> impl Iterator<Item = u16> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '.');
    words.filter_map(|word| word.parse().ok()).filter(|&port| port >= 80).take(MAX_NAMES)
}
