//! Waits for the user, and keeps the screen up to date meanwhile.

mod frame;
mod keys;
mod lending;

use std::io;
use std::time::{Duration, Instant};

use anyhow::Result;
use mortise::driver::{Controller, Dialog, DialogKind};
use terminput::KeyCode::Tab;
use tokio::signal::unix::SignalKind;
use tokio::sync::mpsc::UnboundedReceiver;

pub use self::keys::key_help;
use crate::archive::Archive;
use crate::bell::Bell;
use crate::completion::Completion;
use crate::editor::Editor;
use crate::keyboard::{EDIT_KEY, Key, Keyboard};
use crate::outlet;
use crate::picker::Picker;
use crate::question::Asking;
use crate::screen::{Frame, Screen};
use crate::search::Search;
use crate::signals::{Signals, exit_code};
use crate::transcript::{SPIN_TIME, Shared};
use crate::updates::Notice;

/// Whatever happens within this time is drawn together.
const FRAME_TIME: Duration = Duration::from_millis(16);

pub struct Ui {
    pub editor: Editor,
    pub archive: Archive,
    /// How many of the editor's prompts are from the archive, once it has been given those.
    earlier_prompts: Option<usize>,
    bell: Bell,
    controller: Controller,
    transcript: Shared,
    notices: UnboundedReceiver<Notice>,
    screen: Screen,
    keyboard: Keyboard,
    signals: Signals,
    asking: Option<Asking>,
    completion: Option<Completion>,
    picker: Option<Picker>,
    search: Option<Search>,
    /// The exit code, once it is time to go.
    exit: Option<u8>,
    /// The last key was a Ctrl+C with nothing to stop or clear.
    is_leaving: bool,
    is_stale: bool,
    drawn_at: Option<Instant>,
}

impl Ui {
    /// Takes over the terminal, until this is dropped.
    pub fn open(
        controller: Controller,
        transcript: Shared,
        notices: UnboundedReceiver<Notice>,
        archive: Archive,
        bell: Bell,
    ) -> io::Result<Self> {
        let signals = Signals::listen()?;
        let screen = Screen::take()?;
        transcript.lock().width = screen.room().0;
        Ok(Self {
            editor: Editor::default(),
            archive,
            earlier_prompts: None,
            bell,
            controller,
            transcript,
            notices,
            screen,
            keyboard: Keyboard::listen(),
            signals,
            asking: None,
            completion: None,
            picker: None,
            search: None,
            exit: None,
            is_leaving: false,
            is_stale: true,
            drawn_at: None,
        })
    }

    /// Returns the exit code when the user quits.
    pub async fn run(&mut self) -> Result<u8> {
        let hangup = Some(exit_code(SignalKind::hangup()));
        loop {
            // The driver gets to act on one key before the next can depend on it.
            tokio::task::yield_now().await;
            let is_moving = self.asking.is_some() || self.transcript.lock().is_active();
            let pause =
                if self.is_stale { Some(FRAME_TIME) } else { is_moving.then_some(SPIN_TIME) };
            let due = pause.map(|pause| self.drawn_at.map_or_else(Instant::now, |at| at + pause));
            tokio::select! {
                biased;
                signal = self.signals.next() => if signal != SignalKind::window_change() {
                    self.exit = Some(exit_code(signal));
                },
                Some(notice) = self.notices.recv() => self.take_notice(notice)?,
                Some(()) = when(due.map(|due| tokio::time::sleep_until(due.into()))) => {
                    if self.draw().is_ok() {
                        continue;
                    }
                    self.exit = hangup;
                }
                key = self.keyboard.next() => match key {
                    Some((EDIT_KEY, time)) => {
                        if self.is_editor_in_front() {
                            self.completion = None;
                            self.edit_elsewhere().await;
                        } else {
                            self.press(EDIT_KEY, time);
                        }
                        self.keyboard.resume();
                    }
                    Some((key, time)) => {
                        if let (Key::Plain(Tab), Some(completion)) = (&key, &mut self.completion) {
                            completion.catch_up(&self.controller).await;
                        }
                        self.press(key, time);
                    }
                    None => self.exit = hangup,
                },
                Some(()) = when(self.completion.as_mut().map(Completion::listed)) => {}
                () = self.transcript.changed(), if !self.is_stale => {}
            }
            self.is_stale = true;
            if let Some(code) = self.exit {
                if code != 0 {
                    outlet::hurry();
                }
                return Ok(code);
            }
        }
    }

    fn take_notice(&mut self, notice: Notice) -> Result<()> {
        match notice {
            Notice::DialogOpened(Dialog { id, kind }) => {
                self.completion = None;
                self.search = None;
                self.bell.ring_if_away();
                match kind {
                    DialogKind::Permission(it) => self.asking = Some(Asking::new(id, it)),
                    DialogKind::Choice(it) => self.picker = Some(Picker::new(id, it)),
                    DialogKind::Inquiry(it) => {
                        self.picker = Some(Picker::foreign(id, it, !self.editor.is_empty()));
                    }
                }
            }
            Notice::DialogClosed => self.close_dialog(),
            Notice::Draft(text) => self.editor.give_back(&text),
            Notice::History(prompts) => prompts.iter().for_each(|it| self.editor.remember(it)),
            Notice::Idle => self.bell.ring_if_away(),
            Notice::Fatal(error) => return Err(error),
        }
        Ok(())
    }

    fn is_editor_in_front(&self) -> bool {
        self.asking.is_none() && self.picker.is_none() && self.search.is_none()
    }

    fn close_dialog(&mut self) {
        self.picker = None;
        if self.asking.take().is_some_and(|asking| asking.is_stated()) {
            self.transcript.lock().close_question(Asking::unanswered());
        }
    }
}

impl Drop for Ui {
    /// Leaves the transcript on the screen, and takes the editor away.
    fn drop(&mut self) {
        // Drawing would erase the panic's message.
        if !std::thread::panicking() {
            self.close_dialog();
            let finished = std::mem::take(&mut self.transcript.lock().finished);
            _ = self.screen.draw(Frame { finished, ..Frame::default() });
        }
    }
}

async fn when<T>(future: Option<impl Future<Output = T>>) -> Option<T> {
    Some(future?.await)
}
