//! `ask_user`.

use mortise_sdk::user::{self, NoAnswer};
use mortise_sdk::{Result, bail, ensure, tool};
use schemars::JsonSchema;
use serde::Deserialize;

/// The host cuts what is longer, and the user would then answer something else than was asked.
const MAX_QUESTION_CHARACTERS: usize = 2000;
const MAX_OPTION_CHARACTERS: usize = 200;
/// The host's limit, less the place of [`OTHER`].
const MAX_OPTIONS: usize = 255;

const OTHER: &str = "Type another answer";

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// One question
    question: String,
    /// Choices; the user can also type
    options: Option<Vec<String>>,
}

/// Asks the user, and waits. Only for what you cannot find out or decide.
#[tool]
fn ask_user(Args { question, options }: Args) -> Result<String> {
    let options = options.unwrap_or_default();
    check(&question, &options)?;
    match ask(&question, options) {
        Ok(answer) if answer.trim().is_empty() => {
            bail!("The user left the answer empty. Decide yourself, and say what you assumed.")
        }
        Ok(answer) => Ok(answer),
        Err(NoAnswer::NobodyThere | NoAnswer::TimedOut) => bail!(
            "Nobody is there to answer, so do not ask again. Go on with the safest choice and say \
             what you assumed, or end with the question."
        ),
        Err(NoAnswer::Cancelled) => bail!(
            "The user closed the question. Do not ask it again or take that for a yes: stop, and \
             say what you need."
        ),
        Err(invalid @ NoAnswer::Invalid(_)) => Err(invalid.into()),
    }
}

fn check(question: &str, options: &[String]) -> Result<()> {
    let fits = |text: &str, limit| !text.trim().is_empty() && text.chars().count() <= limit;
    ensure!(
        fits(question, MAX_QUESTION_CHARACTERS),
        "Give a question of 1 to {MAX_QUESTION_CHARACTERS} characters."
    );
    ensure!(
        options.len() <= MAX_OPTIONS && options.iter().all(|it| fits(it, MAX_OPTION_CHARACTERS)),
        "Give up to {MAX_OPTIONS} options, each of 1 to {MAX_OPTION_CHARACTERS} characters."
    );
    Ok(())
}

fn ask(question: &str, mut options: Vec<String>) -> Result<String, NoAnswer> {
    if !options.is_empty() {
        options.push(OTHER.into());
        let place = user::choose(question, &options)?;
        if place + 1 < options.len() {
            return Ok(options.swap_remove(place));
        }
    }
    user::input(question)
}
