//! `mortise models`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use mortise::{Config, Home, KnownModel, ModelOptions, Models};

use crate::terminal::{note, one_line, print};

/// With no words, a provider that cannot be used yet shows only its default, unless `all`.
pub fn run(home: &Home, words: &[String], all: bool) -> Result<ExitCode> {
    let mut models = Models::new(&Config::load(home)?, ModelOptions::default()).list();
    let known = models.len();
    let words: Vec<_> = words.iter().map(|word| word.to_lowercase()).collect();
    let is_brief = words.is_empty() && !all;
    models.retain(|model| {
        let name = model.info.to_string().to_lowercase();
        words.iter().all(|word| name.contains(word))
            && (!is_brief || model.is_featured || model.missing_key.is_none())
    });
    ensure!(!models.is_empty(), "no known model has that in its name; any id works as PROVIDER/ID");

    let width = models.iter().map(|model| model.info.to_string().len()).max().unwrap_or(0);
    let row = |name: &str, window: &str, price: &str, key: &str| {
        print(one_line(&format!("{name:width$}  {window:>9}  {price:18}  {key}")).trim_end())
    };
    row("MODEL", "CONTEXT", "$ PER 1M IN / OUT", "NEEDS")?;
    for KnownModel { info, price, missing_key, .. } in &models {
        let window = info.context_window.map(|tokens| tokens.to_string());
        let price = price.map(|price| format!("{} / {}", price.input, price.output));
        let [window, price, key] =
            [window, price, missing_key.clone()].map(Option::unwrap_or_default);
        row(&info.to_string(), &window, &price, &key)?;
    }
    if is_brief && models.len() < known {
        let more = known - models.len();
        note(&format!("{more} more need a key. Search with `mortise models WORD`, or pass --all."));
    }
    Ok(ExitCode::SUCCESS)
}
