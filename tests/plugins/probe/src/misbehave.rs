//! Tools that break limits, and some that only stand for a kind of result.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use mortise_sdk::{Output, Result, bail, progress, tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum How {
    Fail,
    Panic,
    Recurse,
    Exit,
    Spin,
    Sleep,
    Allocate,
    HoardHandles,
    DemandRandomness,
    FloodResult,
    FloodTransfer,
    FloodStdout,
    FloodBlocks,
    HugeImage,
    HugeDetails,
    Terminate,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// What to do
    how: How,
}

/// Does something that a tool should not.
#[tool]
fn misbehave(Args { how }: Args) -> Result<Output> {
    progress("started");
    Ok(match how {
        How::Fail => bail!("it went wrong"),
        How::Panic => panic!("a deliberate panic"),
        How::Recurse => Output::text(recurse(0).to_string()),
        How::Exit => std::process::exit(1),
        How::Spin => loop {
            black_box(());
        },
        How::Sleep => {
            std::thread::sleep(Duration::from_secs(3600));
            Output::text("woke")
        }
        How::Allocate => Output::text(
            black_box((0..700).map(|_| vec![1_u8; 1 << 20]).collect::<Vec<_>>()).len().to_string(),
        ),
        How::HoardHandles => Output::text(
            (0..5000)
                .map(|_| wasip2::cli::stdout::get_stdout())
                .collect::<Vec<_>>()
                .len()
                .to_string(),
        ),
        How::DemandRandomness => {
            Output::text(wasip2::random::random::get_random_bytes(32 << 20).len().to_string())
        }
        How::FloodResult => Output::text("é".repeat(1 << 20)),
        How::FloodTransfer => Output::text("x".repeat(200 << 20)),
        How::FloodStdout => {
            (0..20_000).for_each(|line| println!("{line} {}", "x".repeat(100)));
            panic!("the last words")
        }
        How::FloodBlocks => (0..1000)
            .fold(Output::text("many"), |output, _| output.with_image("image/png", vec![0])),
        How::HugeImage => Output::text("big").with_image("image/png", vec![0; 6 << 20]),
        How::HugeDetails => Output::text("big").with_details(&json!("x".repeat(2 << 20))),
        How::Terminate => Output::text("that is all").terminating(),
    })
}

fn recurse(depth: u64) -> u64 {
    if black_box(true) { black_box(recurse(depth + 1)) + 1 } else { depth }
}

/// Does nothing.
#[tool]
fn nothing() -> Result<&'static str> {
    Ok("")
}

/// Counts the calls that this instance has seen.
#[tool]
fn calls_seen() -> Result<u32> {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    Ok(CALLS.fetch_add(1, Ordering::Relaxed) + 1)
}

#[derive(Deserialize, JsonSchema)]
struct Text {
    /// What to give back
    text: String,
}

/// Gives its text back.
#[tool]
fn parrot(Text { text }: Text) -> Result<String> {
    Ok(text)
}
