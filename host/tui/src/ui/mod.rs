//! Waits for the user, and keeps the screen up to date meanwhile.

mod frame;
mod keys;

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mortise::{Approver, Handle};
use tokio::signal::unix::SignalKind;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::completion::Completion;
use crate::editor::Editor;
use crate::keyboard::{self, Key};
use crate::menu::{Item, Menu};
use crate::outlet;
use crate::question::{Asker, Asking};
use crate::screen::{Frame, Screen};
use crate::signals::{Signals, exit_code};
use crate::transcript::{SPIN_TIME, Shared};

/// Whatever happens within this time is drawn together.
const FRAME_TIME: Duration = Duration::from_millis(16);

/// What the user wants that the screen alone cannot do.
pub enum Intent {
    Send(String),
    FollowUp(String),
    Stop,
    TakeBack,
    CycleThinking,
    Pick(Option<usize>),
    /// See [`Ui::exit`].
    Quit,
}

pub struct Ui {
    pub transcript: Shared,
    pub editor: Editor,
    /// Absent while the conversation is being opened.
    pub handle: Option<Handle>,
    /// What was sent while it could neither run nor steer.
    pub waiting: VecDeque<String>,
    /// The exit code, once it is time to go.
    pub exit: Option<u8>,
    screen: Screen,
    keys: UnboundedReceiver<(Key, Instant)>,
    signals: Signals,
    questions: UnboundedReceiver<Asking>,
    asking: Option<Asking>,
    completion: Option<Completion>,
    picker: Option<Picker>,
    /// The last key was a Ctrl+C with nothing to stop or clear.
    is_leaving: bool,
    is_stale: bool,
    drawn_at: Option<Instant>,
}

struct Picker {
    title: &'static str,
    query: String,
    menu: Menu,
}

impl Ui {
    /// Takes over the terminal, until this is dropped.
    pub fn open() -> io::Result<(Self, Arc<dyn Approver>)> {
        let signals = Signals::listen()?;
        let (screen, transcript) = (Screen::take()?, Shared::default());
        transcript.lock().width = screen.room().0;
        let (sender, questions) = unbounded_channel();
        let asker = Asker { questions: sender, transcript: transcript.clone() };
        let ui = Self {
            transcript,
            editor: Editor::default(),
            handle: None,
            waiting: VecDeque::new(),
            exit: None,
            screen,
            keys: keyboard::listen(),
            signals,
            questions,
            asking: None,
            completion: None,
            picker: None,
            is_leaving: false,
            is_stale: true,
            drawn_at: None,
        };
        Ok((ui, Arc::new(asker)))
    }

    /// Nothing is lost if this is dropped.
    pub async fn next(&mut self) -> Intent {
        // Work that runs beside this gets to start before a key can stop it.
        tokio::task::yield_now().await;
        self.is_stale = true;
        loop {
            let is_moving = self.asking.is_some() || self.transcript.lock().is_active();
            let pause =
                if self.is_stale { Some(FRAME_TIME) } else { is_moving.then_some(SPIN_TIME) };
            let due = pause.map(|pause| self.drawn_at.map_or_else(Instant::now, |at| at + pause));
            tokio::select! {
                biased;
                signal = self.signals.next() => if signal != SignalKind::window_change() {
                    return self.quit(exit_code(signal));
                },
                Some(()) = when(due.map(|due| tokio::time::sleep_until(due.into()))) => {
                    if self.draw().is_err() {
                        return self.quit(exit_code(SignalKind::hangup()));
                    }
                    continue;
                }
                Some(()) = when(self.asking.as_mut().map(Asking::withdrawn)) => self.withdraw(),
                key = self.keys.recv() => match key.map(|(key, time)| self.press(key, time)) {
                    Some(Some(intent)) => return intent,
                    Some(None) => {}
                    None => return self.quit(exit_code(SignalKind::hangup())),
                },
                Some(asking) = self.questions.recv(), if self.asking.is_none() => {
                    (self.asking, self.completion) = (Some(asking), None);
                }
                Some(()) = when(self.completion.as_mut().map(Completion::listed)) => {}
                () = self.transcript.changed(), if !self.is_stale => {}
            }
            self.is_stale = true;
        }
    }

    /// The place of the item that the user chooses, if they do.
    pub async fn pick(
        &mut self,
        title: &'static str,
        items: Vec<Item>,
        first: usize,
    ) -> Option<usize> {
        self.picker = Some(Picker { title, query: String::new(), menu: Menu::new(items, first) });
        let intent = self.next().await;
        self.picker = None;
        if let Intent::Pick(place) = intent { place } else { None }
    }

    pub fn note(&self, text: &str) {
        self.transcript.change(|transcript| transcript.note(text));
    }

    pub fn quit(&mut self, code: u8) -> Intent {
        if code != 0 {
            outlet::hurry();
        }
        self.exit.get_or_insert(code);
        Intent::Quit
    }

    fn withdraw(&mut self) {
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
            self.withdraw();
            let finished = std::mem::take(&mut self.transcript.lock().finished);
            _ = self.screen.draw(Frame { finished, ..Frame::default() });
        }
    }
}

async fn when<T>(future: Option<impl Future<Output = T>>) -> Option<T> {
    Some(future?.await)
}
