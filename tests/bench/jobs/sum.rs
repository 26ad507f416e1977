//! The total of one column of 50,000 rows.
//!
//! A model cannot know beforehand whether an export is plain, so each agent starts the same way on
//! both. Mortise has `sql`. The others try Python, and in that call also look at the file's ends.

use serde_json::json;

use super::{Job, Step};
use crate::agents::{Agent, PYTHON};
use crate::support::User;

const ROWS: u64 = 50_000;
const PROMPT: &str = "What is the total of the amount column in orders.csv?";
const NAMES: &str = "order,date,customer,amount\n";

pub fn plain(user: &User, agent: Agent) -> Job {
    user.write("orders.csv", [NAMES, &rows(decimal)].concat());
    Job::new(PROMPT, vec![first_step(agent, &[&decimal(total())])])
}

pub fn formatted(user: &User, agent: Agent) -> Job {
    let last = format!("Total,,,{}\n", dollars(total()));
    user.write("orders.csv", ["Orders of 2026\n", NAMES, &rows(dollars), &last].concat());
    let answer = decimal(total());
    if agent == Agent::Mortise {
        return Job::new(PROMPT, vec![first_step(agent, &[&answer])]);
    }
    let sum = python("float(r[3][1:].replace(',','')) for r in list(csv.reader(f))[2:-1]");
    let look = first_step(agent, &["Orders of 2026", "\"$", "Total,"]);
    Job::new(PROMPT, vec![look, Step::new(agent.shell(&sum), [answer])])
}

fn first_step(agent: Agent, learns: &[&str]) -> Step {
    let call = if agent == Agent::Mortise {
        let query = "SELECT round(sum(amount), 2) FROM orders";
        ("sql", json!({ "database": "orders.csv", "query": query }))
    } else {
        let sum = python("float(r['amount']) for r in csv.DictReader(f)");
        agent.shell(&format!("sed -n '1,3p;$p' orders.csv; {sum}"))
    };
    Step::new(call, learns.iter().copied())
}

fn python(amounts: &str) -> String {
    format!("{PYTHON} -c \"import csv;f=open('orders.csv');print(round(sum({amounts}),2))\"")
}

fn cents(row: u64) -> u64 {
    row * 7919 % 250_007
}

fn total() -> u64 {
    (1..=ROWS).map(cents).sum()
}

fn rows(amount: fn(u64) -> String) -> String {
    let line = |row| {
        let date = format!("2026-{:02}-{:02}", row % 12 + 1, row % 28 + 1);
        format!("{row},{date},\"Shop {}, Ltd\",{}\n", row % 900, amount(cents(row)))
    };
    (1..=ROWS).map(line).collect()
}

fn decimal(cents: u64) -> String {
    format!("{}.{:02}", cents / 100, cents % 100)
}

/// As in `"$1,234.50"`, with the quotes.
fn dollars(cents: u64) -> String {
    let mut text = decimal(cents);
    for at in (1..text.len().saturating_sub(5)).rev().step_by(3) {
        text.insert(at, ',');
    }
    format!("\"${text}\"")
}
