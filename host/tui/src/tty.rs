//! The terminal's modes, and putting them back however the program ends.

use std::io::{self, stdin, stdout};

use mortise_log::OrLog;
use parking_lot::Mutex;
use rustix::process::{Signal, kill_current_process_group};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};

use crate::outlet;

/// Bracketed paste, and kitty's key codes, which tell Shift+Enter from Enter.
const MODES_ON: &str = "\x1b[?2004h\x1b[>1u";
const MODES_OFF: &str = "\x1b[<u\x1b[?2004l";
/// Erases what is beneath the editor, to make room for a message.
const FRESH_ROW: &str = "\r\n\x1b[J";

/// The user's settings, for as long as ours are in force.
static SAVED: Mutex<Option<Termios>> = Mutex::new(None);

/// Restores the terminal when it is dropped, and before a panic prints its message.
pub struct Tty(());

impl Tty {
    pub fn take() -> io::Result<Self> {
        let (report, owner) = (std::panic::take_hook(), std::thread::current().id());
        std::panic::set_hook(Box::new(move |panic| {
            if std::thread::current().id() == owner {
                _ = send(FRESH_ROW);
                restore();
            }
            report(panic);
        }));
        let tty = Self(());
        tty.make_raw()?;
        Ok(tty)
    }

    /// Does nothing unless the terminal was given back, by a suspension or a panic that was caught.
    pub fn make_raw(&self) -> io::Result<()> {
        let mut saved = SAVED.lock();
        if saved.is_none() {
            let usual = saved.insert(tcgetattr(stdin())?);
            let mut raw = usual.clone();
            raw.make_raw();
            raw.output_modes = usual.output_modes;
            tcsetattr(stdin(), OptionalActions::Now, &raw)?;
            send(MODES_ON)?;
        }
        Ok(())
    }

    /// Until [`Self::make_raw`].
    pub fn give_back(&self) {
        restore();
    }

    /// Returns once the user's shell has continued the job.
    pub fn suspend(&self) {
        _ = kill_current_process_group(Signal::TSTP);
    }

    /// Columns and rows. A serial line reports none.
    pub fn size(&self) -> (usize, usize) {
        let size = tcgetwinsize(stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
        size.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into()))
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        restore();
    }
}

/// Fails if the terminal has gone.
pub fn send(text: &str) -> io::Result<()> {
    outlet::stdout().write(text);
    outlet::stdout().check()
}

fn restore() {
    if let Some(usual) = SAVED.lock().take() {
        _ = send(MODES_OFF);
        tcsetattr(stdin(), OptionalActions::Now, &usual).or_warn("restore the terminal");
        outlet::stdout().flush_briefly();
    }
}
