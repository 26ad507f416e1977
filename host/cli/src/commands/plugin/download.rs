//! What the terminal shows while plugins are fetched and compiled.

use std::io::{IsTerminal, stderr};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use mortise::Source;
use mortise_tui::outlet;
use parking_lot::Mutex;

use crate::terminal::note;

/// The bar draws only at a terminal, and only during a download.
pub struct Download(Mutex<Option<ProgressBar>>);

impl Download {
    /// The bar does not go through the outlet, so this waits for what was printed before.
    pub async fn start() -> Result<Self> {
        outlet::stdout().flush().await?;
        Ok(Self(Mutex::default()))
    }

    pub fn advance(&self, done: u64, total: Option<u64>) {
        let mut slot = self.0.lock();
        let bar = slot.get_or_insert_with(|| {
            let style =
                ProgressStyle::with_template("Downloading {wide_bar} {bytes}/{total_bytes}");
            ProgressBar::no_length().with_style(style.expect("the template is valid"))
        });
        bar.set_length(total.unwrap_or(done));
        bar.set_position(done);
    }

    pub fn compiling(&self, source: &Source) {
        self.clear();
        if stderr().is_terminal() {
            note(&format!("Compiling {}, to see what it needs…", source.name));
        }
    }

    fn clear(&self) {
        if let Some(bar) = self.0.lock().take() {
            bar.finish_and_clear();
        }
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.clear();
    }
}
