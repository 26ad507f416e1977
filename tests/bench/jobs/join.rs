//! Revenue by region, from one MCP tool's 2,000 orders and another's 300 customers.
//!
//! Each agent joins them in its own code mode, so that the model reads neither list.

use serde_json::{Map, Value, json};

use super::{Job, Step};
use crate::agents::{Agent, PYTHON, describe_servers};
use crate::support::User;

const REGIONS: [&str; 4] = ["north", "east", "south", "west"];
const CUSTOMERS: usize = 300;
const ORDERS: usize = 2000;

const SHELL: &str = r#"{ tool mcp__shop__customers; tool mcp__shop__orders; } | jq -sc 'INDEX(.[0][];.id) as $c|reduce .[1][] as $o({};.[$c[$o.customer].region]+=$o.cents)'"#;

const JAVASCRIPT: &str = "const get=async t=>JSON.parse((await t({})).content[0].text),r={},s={};\
for(const c of await get(tools.mcp__shop__customers))r[c.id]=c.region;\
for(const o of await get(tools.mcp__shop__orders))s[r[o.customer]]=(s[r[o.customer]]||0)+o.cents;\
text(s)";

/// pi names only the server, so its model has to look the tools up.
pub fn by_default(user: &User, agent: Agent) -> Job {
    let mut job = job(user, agent, "codemode");
    if agent == Agent::Pi {
        let look = ("codemode", json!({ "code": "return await api('shop')" }));
        job.steps.insert(0, Step::new(look, ["mcp__shop__orders", "{id, name, region}"]));
    }
    job
}

pub fn declared(user: &User, agent: Agent) -> Job {
    let mut job = job(user, agent, "direct");
    if agent == Agent::Pi {
        job.flags = vec!["--tools".into(), "+codemode".into()];
    }
    job
}

fn job(user: &User, agent: Agent, pi_exposure: &str) -> Job {
    let data = json!({ "customers": customers(), "orders": orders() });
    let source = include_str!("shop.py").replace("DATA = {}", &format!("DATA = {data}"));
    let arguments = json!([user.write(user.outside.join("shop.py"), source)]);
    let server = json!({ "command": PYTHON, "args": arguments, "exposure": pi_exposure });
    describe_servers(user, Map::from_iter([("shop".into(), server)]));

    let call = match agent {
        Agent::Mortise => agent.shell(SHELL),
        Agent::Pi => ("codemode", json!({ "code": JAVASCRIPT })),
        Agent::Codex => ("exec", JAVASCRIPT.into()),
    };
    let mut job =
        Job::new("What is the shop's revenue in each region?", vec![Step::new(call, revenues())]);
    if agent == Agent::Codex {
        job.flags = vec![
            "--enable=code_mode_only".into(),
            format!("--config=mcp_servers.shop={{command={PYTHON:?},args={arguments}}}"),
        ];
    }
    job
}

fn region(customer: usize) -> &'static str {
    REGIONS[customer % 7 % REGIONS.len()]
}

fn buyer(order: usize) -> usize {
    order * 37 % CUSTOMERS
}

fn cents(order: usize) -> usize {
    order * 7919 % 25_013
}

fn customers() -> Value {
    let customer =
        |n| json!({ "id": format!("c{n}"), "name": format!("Shop {n}"), "region": region(n) });
    (0..CUSTOMERS).map(customer).collect()
}

fn orders() -> Value {
    let order = |n| json!({ "id": n, "customer": format!("c{}", buyer(n)), "cents": cents(n) });
    (0..ORDERS).map(order).collect()
}

/// As members of a JSON object.
fn revenues() -> [String; 4] {
    REGIONS.map(|name| {
        let sum: usize = (0..ORDERS).filter(|&it| region(buyer(it)) == name).map(cents).sum();
        format!("\"{name}\":{sum}")
    })
}
