//! `mortise call`.

use std::io::{Read, stdin};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use mortise::{Config, Content, Home, Options, ToolCall, check_json_width};

use crate::terminal::{note, one_line, print, say};

const MAX_ARGUMENT_BYTES: u64 = 128 << 20;

pub fn read(tool: String, mut arguments: String) -> Result<ToolCall> {
    if arguments == "-" {
        arguments = from_input().context("cannot read the arguments from standard input")?;
    }
    Ok(ToolCall::parse("call", tool, arguments.trim_start_matches('\u{feff}')))
}

fn from_input() -> Result<String> {
    let mut json = Vec::new();
    stdin().take(MAX_ARGUMENT_BYTES + 1).read_to_end(&mut json)?;
    ensure!(
        json.len() as u64 <= MAX_ARGUMENT_BYTES,
        "it is over {} MiB; send it in parts",
        MAX_ARGUMENT_BYTES >> 20
    );
    check_json_width(&json)?;
    Ok(String::from_utf8(json)?)
}

pub async fn run(home: &Home, options: Options, call: ToolCall, json: bool) -> Result<ExitCode> {
    let approver = crate::approver::at_terminal(Some(&call));
    let options = Options { called_tool: Some(call.name.clone()), approver, ..options };
    let mortise = super::open(home, &Config::load(home)?, options).await?;
    let progress = |text: &str| text.lines().for_each(|line| note(&format!("| {line}")));
    let result = mortise.tools().call(&call, Arc::new(progress)).await;
    // Only now does a server's list of tools count as seen.
    if call.name.starts_with("mcp__") || !result.receipt.calls.is_empty() {
        mortise.tools().refresh().await.iter().for_each(|news| note(&format!("warning: {news}")));
    }

    if json {
        print(&serde_json::to_string(&result)?)?;
    } else {
        // A crash's own text has it already.
        if !result.printed.is_empty() && !result.text().contains(&result.printed) {
            say(&format!("{}\n", result.printed));
        }
        for block in &result.content {
            match block {
                Content::Text { text } => print(text)?,
                Content::Image { mime_type, .. } => {
                    print(&format!("[{mime_type}; --json gives its data]"))?
                }
            }
        }
        // An error's own text has them already.
        for denial in result.receipt.denials.iter().filter(|_| !result.is_error) {
            say(&format!("{}\n", one_line(&denial.to_string())));
        }
    }
    Ok(if result.is_error { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
