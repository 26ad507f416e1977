//! `MORTISE_LOG`: where the log goes.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use mortise::{Home, UsageError};
use mortise_log::{LevelFilter, OrLog};
use mortise_store::create_private_directory;
use mortise_tui::outlet;

use crate::terminal::{note, one_line};

const VARIABLE: &str = "MORTISE_LOG";

const FILES_KEPT: usize = 10;

static FILE: OnceLock<File> = OnceLock::new();

/// On standard error, if the user asked for it.
pub fn start() -> Result<()> {
    let Some(value) = std::env::var_os(VARIABLE).filter(|value| !value.is_empty()) else {
        return Ok(());
    };
    let value = value.to_string_lossy();
    // As a number, `1` would be the level that says least.
    let level = value.parse().ok().filter(|_| value.parse::<u64>().is_err()).ok_or_else(|| {
        UsageError(format!(
            "{VARIABLE} is {value:?}; set it to off, error, warn, info, debug or trace"
        ))
    })?;
    if level != LevelFilter::OFF {
        mortise_log::start(level, write);
        tracing::info!("Mortise {}", env!("CARGO_PKG_VERSION"));
    }
    Ok(())
}

/// For when something else needs the whole terminal.
pub fn move_to_file(home: &Home) -> Result<()> {
    if !mortise_log::is_on() {
        return Ok(());
    }
    let directory = home.logs();
    create_private_directory(&directory)?;
    let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
    let path = directory.join(format!("{time}-{}.log", std::process::id()));
    let file = File::options().append(true).create(true).mode(0o600).open(&path);
    let file = file.with_context(|| format!("cannot write the log to {}", path.display()))?;
    FILE.get_or_init(|| file);
    note(&format!("The log is in {}", path.display()));
    remove_oldest(&directory);
    Ok(())
}

/// The names start with the time.
fn remove_oldest(directory: &Path) {
    let paths = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut logs: Vec<_> = paths.filter(|path| path.extension() == Some("log".as_ref())).collect();
    logs.sort();
    for old in logs.iter().rev().skip(FILES_KEPT) {
        fs::remove_file(old).or_warn(format_args!("remove {old:?}"));
    }
}

fn write(line: &str) {
    static LOST: AtomicU64 = AtomicU64::new(0);
    let lost = LOST.swap(0, Ordering::Relaxed);
    let gap = match lost {
        0 => String::new(),
        _ => format!("[{lost} lines of the log are left out here, since there was no room.]\n"),
    };
    let text = format!("{gap}{}\n", one_line(line));
    let is_written = match FILE.get() {
        Some(mut file) => file.write_all(text.as_bytes()).is_ok(),
        None => outlet::stderr().write_log(&text),
    };
    if !is_written {
        LOST.fetch_add(lost + 1, Ordering::Relaxed);
    }
}
