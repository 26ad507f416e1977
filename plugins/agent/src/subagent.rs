//! `subagent`.

use mortise_sdk::model::{Agent, AgentOptions};
use mortise_sdk::{Output, Result, request, tool};
use schemars::JsonSchema;
use serde::Deserialize;

/// For an answer's label, and the remark that it was cut.
const FRAME_BYTES: usize = 200;

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Run at once
    #[schemars(length(min = 1, max = 8))]
    tasks: Vec<Task>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Task {
    /// All it must know, and what to report
    prompt: String,
    /// A listed role, if any
    role: Option<String>,
    /// Allow changes; else read-only
    write: Option<bool>,
}

/// Gives tasks to agents with fresh contexts, and returns their answers. For broad searches or independent work.
#[tool(needs = ["model", "tool:*"], time_limit = 3600)]
fn subagent(Args { tasks }: Args) -> Result<Output> {
    // A denial is then one error, and not one for each task.
    request("model")?;
    let started: Vec<_> = tasks.into_iter().map(start).collect();
    let answers: Vec<_> = started
        .into_iter()
        .map(|agent| agent.and_then(Agent::finish).map_err(|error| error.to_string()))
        .collect();

    let lengths: Vec<_> = answers.iter().map(|(Ok(text) | Err(text))| text.len()).collect();
    let share = fair_share(&lengths, Output::max_bytes() - FRAME_BYTES * answers.len());
    let sections: Vec<_> =
        answers.iter().zip(1..).map(|(answer, number)| section(number, answer, share)).collect();
    let output = Output::text(sections.join("\n\n"));
    Ok(if answers.iter().all(Result::is_err) { output.failed() } else { output })
}

fn start(Task { prompt, role, write }: Task) -> Result<Agent> {
    let role = role.filter(|role| !role.is_empty());
    let options = AgentOptions { role, can_write: write == Some(true), ..AgentOptions::default() };
    Agent::start(&prompt, &options)
}

/// The most that each text can keep for all to fit in `room`. What a short one leaves goes to the rest.
fn fair_share(lengths: &[usize], room: usize) -> usize {
    let mut share = 0;
    loop {
        let used: usize = lengths.iter().map(|&length| length.min(share)).sum();
        let longer = lengths.iter().filter(|&&length| length > share).count();
        match (room - used).checked_div(longer) {
            None | Some(0) => return share,
            Some(more) => share += more,
        }
    }
}

fn section(number: usize, answer: &Result<String, String>, share: usize) -> String {
    let (outcome, text) = match answer {
        Ok(text) if text.trim().is_empty() => (" gave no answer", ""),
        Ok(text) => ("", text.as_str()),
        Err(cause) => (" failed", cause.as_str()),
    };
    let (kept, rest) = text.split_at(text.floor_char_boundary(share));
    let mut section = format!("[Task {number}{outcome}]\n{kept}");
    if !rest.is_empty() {
        section +=
            &format!("\n[Cut: {} more bytes. Ask for less, or run fewer tasks.]", rest.len());
    }
    section
}
