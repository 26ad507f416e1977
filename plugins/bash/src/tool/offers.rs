//! The tools on offer: listed once for a script, and each schema parsed when it is first needed.

use std::sync::{LazyLock, OnceLock};

use mortise_sdk::tools::{self, Offer};
use serde_json::Value;

pub struct Tool {
    pub offer: Offer,
    schema: OnceLock<Value>,
}

impl Tool {
    pub fn schema(&self) -> &Value {
        self.schema.get_or_init(|| serde_json::from_str(&self.offer.parameters).unwrap_or_default())
    }
}

pub fn all() -> &'static [Tool] {
    static ALL: LazyLock<Vec<Tool>> = LazyLock::new(|| {
        tools::offers().into_iter().map(|offer| Tool { offer, schema: OnceLock::new() }).collect()
    });
    &ALL
}

pub fn find(name: &str) -> Result<&'static Tool, String> {
    all().iter().find(|tool| tool.offer.name == name).ok_or_else(|| {
        // Asking puts a denial on the receipt, and no user is asked about what a rule denies.
        let capability = format!("tool:{name}");
        match mortise_sdk::check(&capability).or_else(|_| mortise_sdk::request(&capability)) {
            Err(denial) if is_name(name) => denial.to_string(),
            _ => format!("no tool called {name:.100} is on offer. See tool --list."),
        }
    })
}

pub fn is_name_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

fn is_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(is_name_part)
}
