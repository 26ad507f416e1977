//! Gives each key to whatever is in front: a picker, a question, a completion, or the editor.

use std::time::Instant;

use mortise::MAX_INPUT_BYTES;
use terminput::KeyCode::{Backspace, Char, Enter, Esc, Tab, Up};

use super::{Intent, Picker, Ui};
use crate::completion::Completion;
use crate::keyboard::Key::{self, Alt, Ctrl, HugePaste, Paste, Plain, Shift};
use crate::question::Response;
use crate::signals::INTERRUPTED;
use crate::transcript::Transcript;

impl Ui {
    pub(super) fn press(&mut self, key: Key, time: Instant) -> Option<Intent> {
        if let Some(picker) = &mut self.picker {
            return picker.press(key);
        }
        match self.asking.as_mut().map(|asking| asking.press(&key, time)) {
            Some(Response::Taken) => return None,
            Some(Response::Answered) => {
                let record = self.asking.take()?.answer();
                self.transcript.lock().close_question(record);
                return None;
            }
            Some(Response::NotMine) | None => {}
        }
        if self.complete(&key) {
            return None;
        }

        let (was_leaving, completion) =
            (std::mem::take(&mut self.is_leaving), self.completion.take());
        let is_busy = self.transcript.lock().is_active();
        match key {
            Plain(Enter) if self.editor.before_cursor().ends_with('\\') => {
                self.editor.complete(1, "\n")
            }
            Plain(Enter) => return self.take_draft().map(Intent::Send),
            Alt(Enter) => return self.take_draft().map(Intent::FollowUp),
            Plain(Esc) => return Some(Intent::Stop),
            Alt(Up) => return Some(Intent::TakeBack),
            Shift(Tab) => return Some(Intent::CycleThinking),
            Ctrl(Char('c')) if is_busy => return Some(Intent::Stop),
            Ctrl(Char('c')) if !self.editor.is_empty() => _ = self.editor.take(),
            Ctrl(Char('c')) if was_leaving => return Some(self.quit(INTERRUPTED)),
            Ctrl(Char('c')) => self.is_leaving = true,
            Ctrl(Char('d')) if self.editor.is_empty() => return Some(self.quit(0)),
            HugePaste => {
                let limit = MAX_INPUT_BYTES >> 20;
                let advice =
                    format!("A paste has at most {limit} MiB. Save it to a file, and name that.");
                self.transcript.change(|transcript| transcript.warn(&advice));
            }
            Ctrl(Char('o')) => self.transcript.change(Transcript::expand),
            // A terminal that has gone is noticed by the next frame. A question must stay in view.
            Ctrl(Char('l')) if self.asking.is_none() => _ = self.screen.clear(),
            Ctrl(Char('z')) if self.asking.is_none() => _ = self.screen.suspend(),
            key => {
                let is_typing = matches!(key, Plain(Char(_) | Backspace | Tab));
                self.editor.press(key, self.screen.room().0);
                if is_typing && self.asking.is_none() {
                    self.completion =
                        Completion::of(&self.editor, completion, self.handle.as_ref());
                }
            }
        }
        None
    }

    /// Whether the key was used up.
    fn complete(&mut self, key: &Key) -> bool {
        let shown = self.completion.as_mut().filter(|it| it.menu.selected().is_some());
        let Some(completion) = shown else { return false };
        let is_used = match key {
            Plain(Esc) => !self.transcript.lock().is_active(),
            Plain(Tab) => {
                completion.accept(&mut self.editor);
                true
            }
            // Enter runs a command as well as completing it.
            Plain(Enter) if completion.has_more() => {
                completion.accept(&mut self.editor);
                !completion.is_command()
            }
            _ => return completion.menu.press(key),
        };
        self.completion = None;
        is_used
    }

    fn take_draft(&mut self) -> Option<String> {
        Some(self.editor.take()).filter(|text| !text.trim().is_empty())
    }
}

impl Picker {
    fn press(&mut self, key: Key) -> Option<Intent> {
        match key {
            Plain(Enter) => {
                return self.menu.selected().map(|(place, _)| Intent::Pick(Some(place)));
            }
            Plain(Esc) | Ctrl(Char('c' | 'd')) => return Some(Intent::Pick(None)),
            Plain(Char(c)) => self.query.push(c),
            Paste(text) => self.query += text.trim(),
            Plain(Backspace) | Ctrl(Char('h')) => _ = self.query.pop(),
            Ctrl(Char('u' | 'w')) => self.query.clear(),
            key => {
                self.menu.press(&key);
                return None;
            }
        }
        self.menu.filter(&self.query, true);
        None
    }
}
