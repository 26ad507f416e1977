//! Standard output and error, and the ways to end.

use std::cell::RefCell;
use std::io::{self, Write};

use crate::BAD_USAGE;

const BUFFERED_BYTES: usize = 64 << 10;
/// The shell stops the script at this status, so that no `|| true` hides it.
const NEEDS_NATIVE: u8 = 126;

thread_local!(static PENDING: RefCell<String> = RefCell::default());

pub fn print(write: impl FnOnce(&mut String)) {
    PENDING.with_borrow_mut(|pending| {
        write(pending);
        drain_if_full(pending);
    });
}

/// For the text that [`print`] lends, so that a large value is never held twice.
pub fn drain_if_full(pending: &mut String) {
    if pending.len() >= BUFFERED_BYTES {
        drain(pending);
    }
}

pub fn flush() {
    PENDING.with_borrow_mut(drain);
}

fn drain(pending: &mut String) {
    let mut out = io::stdout();
    if let Err(error) = out.write_all(pending.as_bytes()).and_then(|()| out.flush()) {
        eprintln!("jq: error: writing output failed: {error}");
        leave(BAD_USAGE);
    }
    pending.clear();
}

pub fn warn(text: &str) {
    flush();
    eprint!("{text}");
}

pub fn fail(status: u8, why: &str) -> ! {
    warn(&format!("jq: {why}\n"));
    leave(status)
}

/// Ends the run over something that jq has and this does not. No `try` catches it.
pub fn lacks(what: &str) -> ! {
    fail(NEEDS_NATIVE, &format!("the built-in jq does not have {what}"))
}

pub fn exit(status: u8) -> ! {
    flush();
    leave(status)
}

/// `std::process::exit` can only say 0 or 1 here.
fn leave(status: u8) -> ! {
    wasip2::cli::exit::exit_with_code(status);
    unreachable!("the host ends the instance")
}
