//! `mortise models`.

use std::process::ExitCode;

use anyhow::Result;
use mortise::{Config, Home, KnownModel, ModelOptions, Models};

use crate::terminal::{one_line, print};

pub fn run(home: &Home) -> Result<ExitCode> {
    let models = Models::new(&Config::load(home)?, ModelOptions::default()).list();
    let width = models.iter().map(|model| model.info.to_string().len()).max().unwrap_or(0);
    let row = |name: &str, window: &str, price: &str, key: &str| {
        print(one_line(&format!("{name:width$}  {window:>9}  {price:18}  {key}")).trim_end())
    };
    row("MODEL", "CONTEXT", "$ PER 1M IN / OUT", "NEEDS")?;
    for KnownModel { info, price, missing_key } in models {
        let window = info.context_window.map(|tokens| tokens.to_string());
        let price = price.map(|price| format!("{} / {}", price.input, price.output));
        let [window, price, key] = [window, price, missing_key].map(Option::unwrap_or_default);
        row(&info.to_string(), &window, &price, &key)?;
    }
    Ok(ExitCode::SUCCESS)
}
