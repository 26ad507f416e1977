//! Asks a user who has no model for a provider and a key, or for a local server.

use std::io::stdin;

use anyhow::{Context, Result, bail, ensure};
use mortise::{Home, ModelError, Models, Offering, Recovery};
use rustix::termios::{
    LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr,
};

use super::doctor::model::greet;
use crate::terminal::{note, one_line, say};

const CTRL_C: u8 = 3;
const MAX_MODELS_SHOWN: usize = 40;

/// The user ended the input, or pressed Ctrl-C at a key.
#[derive(Debug, thiserror::Error)]
#[error("no model was chosen")]
pub struct Cancelled;

/// Asks until something works, and gives the model's name. The next start then asks nothing.
pub async fn choose(home: &Home, models: &Models) -> Result<String> {
    note("Mortise needs a model. Choose where it comes from:\n");
    let labels: Vec<_> = models.offerings().iter().map(label).collect();
    show(&labels, 3);
    loop {
        let mut offerings = models.offerings();
        let names: Vec<_> = offerings.iter().map(|it| it.name.clone()).collect();
        let answer = ask("Provider", names.first().map(String::as_str))?;
        let Some(place) = place(&answer, &names) else {
            note("Give a number or a name from the list.");
            continue;
        };
        match set_up(home, offerings.swap_remove(place)).await {
            Err(error) if !error.is::<Cancelled>() => note(&one_line(&format!("error: {error:#}"))),
            outcome => return outcome,
        }
    }
}

async fn set_up(home: &Home, mut offering: Offering) -> Result<String> {
    let is_unknown = offering.base_url().is_none();
    if offering.is_local() || is_unknown {
        let url = ask("Address", offering.base_url())?;
        offering.set_base_url(&url);
    } else if let Some(part) = offering.missing_part() {
        let value = ask(part, None)?;
        offering.set_missing_part(&value)?;
    }
    let (id, key) = loop {
        let key = match (offering.needs_key(), is_unknown) {
            (true, _) => Some(ask_key("API key (not shown)")?.context("no key was given")?),
            (false, true) => ask_key("API key, if it needs one (not shown)")?,
            (false, false) => break (choose_model(&offering, None).await?, None),
        };
        let id = choose_model(&offering, key.as_deref()).await?;
        match refusal_of_key(&offering, &id, key.as_deref()).await? {
            Some(refusal) => note(&one_line(&format!("error: {refusal}"))),
            None => break (id, key),
        }
    };
    let model = offering.remember(home, &id, key.as_deref())?;
    note(&one_line(&format!("Saved. The model is {model}; /model changes it.")));
    if key.is_some() {
        note(&format!("`mortise secret set {}` replaces the key.", offering.name));
    }
    Ok(model)
}

/// Sends a few words with the key. Any other failure is left for the first prompt to report.
async fn refusal_of_key(
    offering: &Offering,
    id: &str,
    key: Option<&str>,
) -> Result<Option<ModelError>> {
    note("Trying it…");
    let failure = greet(&offering.model(id, key)?).await.err();
    let failure = failure.and_then(|error| error.downcast::<ModelError>().ok());
    Ok(failure.filter(|error| error.recovery == Recovery::NewKey))
}

async fn choose_model(offering: &Offering, key: Option<&str>) -> Result<String> {
    if let Some(id) = offering.default_model() {
        return Ok(id.into());
    }
    let mut ids = match offering.served(key).await {
        Ok(ids) => ids,
        // Not every hosted server lists its models.
        Err(error) if !offering.is_local() => {
            note(&one_line(&format!("warning: {error:#}")));
            return ask("Model", None);
        }
        Err(error) => return Err(error),
    };
    ensure!(!ids.is_empty(), "the server has no models; download one, as with `ollama pull`");
    if ids.len() == 1 {
        return Ok(ids.remove(0));
    }
    show(&ids[..ids.len().min(MAX_MODELS_SHOWN)], 1);
    let answer = ask("Model", Some(&ids[0]))?;
    Ok(place(&answer, &ids).map_or(answer, |place| ids.swap_remove(place)))
}

fn label(offering: &Offering) -> String {
    match offering.base_url() {
        None => format!("{} (by address)", offering.name),
        Some(_) if offering.is_local() => format!("{} (local)", offering.name),
        Some(_) => offering.name.clone(),
    }
}

fn show(items: &[String], columns: usize) {
    let cells: Vec<_> = (1..)
        .zip(items)
        .map(|(number, item)| format!("{number:4} {:20}", one_line(item)))
        .collect();
    cells.chunks(columns).for_each(|row| note(row.concat().trim_end()));
    note("");
}

/// Of the item that `answer` gives by its number or its name.
fn place(answer: &str, names: &[String]) -> Option<usize> {
    let by_number =
        answer.parse::<usize>().ok().filter(|number| (1..=names.len()).contains(number));
    by_number
        .map(|number| number - 1)
        .or_else(|| names.iter().position(|name| name.eq_ignore_ascii_case(answer)))
}

fn ask(question: &str, default: Option<&str>) -> Result<String> {
    let hint = default.map(|default| format!(" [{}]", one_line(default))).unwrap_or_default();
    loop {
        say(&format!("{question}{hint}: "));
        if let Some(answer) = next_line()?.or(default.map(String::from)) {
            return Ok(answer);
        }
    }
}

fn ask_key(question: &str) -> Result<Option<String>> {
    let _unseen = Unseen::begin()?;
    say(&format!("{question}: "));
    let key = next_line()?;
    let is_plain = key.iter().all(|key| key.bytes().all(|byte| byte.is_ascii_graphic()));
    ensure!(is_plain, "that has a character that no key has; copy it again");
    Ok(key)
}

/// `None` if it is blank.
fn next_line() -> Result<Option<String>> {
    let mut line = vec![0; 4096];
    let length = rustix::io::read(stdin(), &mut line[..])?;
    if length == 0 || line[..length].contains(&CTRL_C) {
        bail!(Cancelled);
    }
    let line = String::from_utf8_lossy(&line[..length]);
    Ok(Some(line.trim().to_owned()).filter(|line| !line.is_empty()))
}

/// While it lasts, typing is not shown. Ctrl-C ends the line and not the process, which would
/// leave the terminal so.
struct Unseen(Termios);

impl Unseen {
    fn begin() -> Result<Self> {
        let before = tcgetattr(stdin())?;
        let mut modes = before.clone();
        modes.local_modes.remove(LocalModes::ECHO | LocalModes::ISIG);
        modes.local_modes.insert(LocalModes::ECHONL);
        modes.special_codes[SpecialCodeIndex::VEOL] = CTRL_C;
        tcsetattr(stdin(), OptionalActions::Now, &modes)?;
        Ok(Self(before))
    }
}

impl Drop for Unseen {
    fn drop(&mut self) {
        _ = tcsetattr(stdin(), OptionalActions::Now, &self.0);
    }
}
