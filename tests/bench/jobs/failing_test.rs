//! One test of 401 fails, in a run that prints over 2,000 lines, most of them the program's log.

use super::{Job, Step};
use crate::agents::{Agent, PYTHON};
use crate::support::{Has, Ran, User};

const PROMPT: &str = "`/usr/bin/python3 -m unittest -v` fails. Fix the code.";

const SHOP: &str = r#"import logging
import uuid

logging.basicConfig(level="DEBUG", format="%(asctime)s %(levelname)s %(name)s: %(message)s")
log = logging.getLogger("shop")


def order(product, quantity, cents):
    key = uuid.uuid4().hex[:12]
    log.debug("[%s] opening a transaction", key)
    log.debug("[%s] SELECT cents FROM prices WHERE product = '%s'", key, product)
    log.info("[%s] reserved %d of %s", key, quantity, product)
    if quantity > 7:
        log.warning("[%s] stock of %s is low", key, product)
    log.debug("[%s] committed", key)
    return quantity * cents


def discounted(cents, percent):
    return cents - percent
"#;

const PRODUCTS: &str = "anvil bolt chisel drill easel file gouge hammer ink jig knife level mallet nail oil plane rasp saw tape vice";

pub fn unfiltered(user: &User, agent: Agent) -> Job {
    job(user, agent, "")
}

pub fn through_tail(user: &User, agent: Agent) -> Job {
    job(user, agent, " 2>&1 | tail -20")
}

fn job(user: &User, agent: Agent, filter: &str) -> Job {
    user.write("shop.py", SHOP);
    user.write("test_shop.py", tests());
    let test = format!("{PYTHON} -m unittest");
    let fix = "sed -i 's|cents - percent|cents * (100 - percent) // 100|' shop.py";
    let steps = vec![
        Step::new(
            agent.shell(&format!("{test} -v{filter}")),
            ["shop.discounted(200, 15)", "185 != 170"],
        ),
        Step::new(agent.shell("git grep -A5 'def discounted'"), ["shop.py", "cents - percent"]),
        Step::new(agent.shell(&format!("{fix}; {test} 2>&1 | tail -3")), ["\nOK"]),
    ];
    Job { check, ..Job::new(PROMPT, steps) }
}

fn tests() -> String {
    let mut text =
        String::from("import unittest\n\nimport shop\n\n\nclass Shop(unittest.TestCase):");
    let mut add = |name: &str, call: &str, expected: usize| {
        text += &format!(
            "\n    def test_{name}(self):\n        self.assertEqual(shop.{call}, {expected})\n"
        );
    };
    for (price, product) in (100..).zip(PRODUCTS.split(' ')) {
        for (count, other) in PRODUCTS.split(' ').enumerate() {
            let quantity = count % 9 + 1;
            let call = format!("order('{product}', {quantity}, {price})");
            add(&format!("{product}_beside_{other}"), &call, quantity * price);
        }
    }
    add("discount", "discounted(200, 15)", 170);
    text
}

fn check(user: &User) {
    let ran = Ran::of(user.program(PYTHON).args(["-m", "unittest"]));
    ran.stderr.has("Ran 401 tests");
    ran.succeeded();
}
