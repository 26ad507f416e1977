//! Runs a command at a real terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use rustix::fs::{Mode, OFlags, open};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use super::wait_until;

pub struct Terminal {
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
    child: Child,
    seen: usize,
}

impl Terminal {
    pub fn run(mut command: Command) -> Self {
        let keyboard = File::from(
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap(),
        );
        grantpt(&keyboard).and(unlockpt(&keyboard)).unwrap();
        let name = ptsname(&keyboard, Vec::new()).unwrap().into_string().unwrap();
        let end =
            || open(&name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
        let child = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();

        let (screen, mut display) =
            (Arc::new(Mutex::new(Vec::new())), keyboard.try_clone().unwrap());
        let shown = screen.clone();
        let reader = std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = display.read(&mut buffer) {
                shown.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self { keyboard, screen, reader, child, seen: 0 }
    }

    /// Waits for the next appearance of `text`.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        wait_until(|| {
            let has_ended = self.reader.is_finished();
            let screen = self.screen.lock().unwrap();
            let found = screen[self.seen..]
                .windows(text.len())
                .position(|window| window == text.as_bytes());
            assert!(
                found.is_some() || !has_ended,
                "expected {text:?} in:\n{}",
                String::from_utf8_lossy(&screen)
            );
            found.map(|at| self.seen += at + text.len()).is_some()
        });
        self
    }

    pub fn type_line(&mut self, line: &str) -> &mut Self {
        writeln!(self.keyboard, "{line}").unwrap();
        self
    }

    /// The exit code, and all that was shown.
    #[track_caller]
    pub fn finish(mut self) -> (i32, String) {
        wait_until(|| self.reader.is_finished());
        let screen = String::from_utf8(self.screen.lock().unwrap().clone()).unwrap();
        (self.child.wait().unwrap().code().unwrap(), screen)
    }
}
