//! Tools that run as several instances.

use std::hint::black_box;
use std::path::Path;

use mortise_sdk::{Result, crew, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::files::step;

/// The helper makes this file, so that the first instance does not take the part back.
const BEGUN: &str = "begun";

#[derive(Deserialize, JsonSchema)]
struct Pair {
    /// What the first instance does
    first: Vec<String>,
    /// What the helper does
    helper: Vec<String>,
}

/// Has each of two instances do one thing.
#[tool(needs = "write:*")]
fn pair(Pair { first, helper }: Pair) -> Result<Vec<String>> {
    crew::run(None, |shared: Option<Vec<String>>, shift| {
        if let Some(words) = shared {
            std::fs::write(BEGUN, "").unwrap();
            return act(&words);
        }
        let mut part = Some(helper.clone());
        while part.is_some() {
            shift.check_in(|| Some(part.take()));
        }
        while !Path::new(BEGUN).exists() {}
        act(&first)
    })
}

fn act(words: &[String]) -> String {
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["panic", message] => panic!("{message}"),
        ["spin"] => loop {
            black_box(());
        },
        ["hold", mebibytes] => {
            let blocks = (0..mebibytes.parse().unwrap()).map(|_: u32| vec![1_u8; 1 << 20]);
            black_box(blocks.collect::<Vec<_>>().leak()).len().to_string()
        }
        _ => step(words).unwrap_or_else(|error| error.to_string()),
    }
}

#[derive(Deserialize, JsonSchema)]
struct Count {
    /// Where the numbers end
    end: u64,
    /// The number at which to stop early
    last: Option<u64>,
}

/// Gives the first and last number of each part of a range.
#[tool]
fn count_up(Count { end, last }: Count) -> Result<Vec<(u64, u64)>> {
    crew::run(0..end, |mut left, shift| {
        let start = left.start;
        let mut reached = start;
        while let Some(number) = left.next() {
            reached = number;
            if Some(number) == last {
                shift.make_last();
                break;
            }
            let split = || {
                let middle = (left.end - left.start > 1).then(|| left.start.midpoint(left.end))?;
                Some(middle..std::mem::replace(&mut left.end, middle))
            };
            if !shift.check_in(split) {
                break;
            }
        }
        (start, reached)
    })
}
