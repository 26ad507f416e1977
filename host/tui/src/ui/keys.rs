//! Gives each key to whatever is in front: a picker, a question, a completion, or the editor.

use std::time::Instant;

use mortise::MAX_INPUT_BYTES;
use mortise::driver::{Action, Item, Queue, Table};
use terminput::KeyCode::{Backspace, Char, Enter, Esc, Tab, Up};

use super::Ui;
use crate::completion::Completion;
use crate::keyboard::Key::{self, Alt, Ctrl, HugePaste, Plain, Shift};
use crate::question::KeyUse;
use crate::search::{Ending, Search};
use crate::signals::INTERRUPTED;
use crate::transcript::Transcript;
use crate::updates::TYPED;

const HELP: [(&str, &str); 13] = [
    ("Enter", "Send; while the agent works, steer it"),
    ("Alt+Enter", "Send once the agent has finished"),
    ("Shift+Enter, Ctrl+J", "Start a new line; so does \\ and then Enter"),
    ("Esc", "Stop the agent"),
    ("Alt+↑", "Take back what is queued"),
    ("↑ ↓", "Recall earlier prompts"),
    ("Ctrl+R", "Search earlier prompts"),
    ("Ctrl+G", "Write the prompt in $EDITOR"),
    ("@FILE", "Attach a file; Tab completes"),
    ("!COMMAND", "Run it as you, outside the jail; with !! the model is not told"),
    ("Ctrl+O", "Show the last call in full"),
    ("Shift+Tab", "Change the thinking level"),
    ("Ctrl+D", "Leave"),
];

pub fn key_help() -> Table {
    Table { title: "Keys".into(), items: HELP.map(|(key, effect)| Item::new(key, effect)).into() }
}

impl Ui {
    pub(super) fn press(&mut self, key: Key, time: Instant) {
        self.bell.note_key();
        if let Some(search) = &mut self.search {
            match search.press(key) {
                Some(Ending::Chosen(text)) => self.editor.set(&text),
                Some(Ending::Cancelled) => {}
                None => return,
            }
            self.search = None;
            return;
        }
        if let Some(picker) = &mut self.picker
            && picker.takes_key(time)
        {
            if let Some(response) = picker.press(key) {
                picker.record(&response).iter().for_each(|it| self.transcript.lock().note(it));
                // This fails only if the dialog has just been closed.
                _ = self.controller.respond(picker.id, response);
                self.picker = None;
            }
            return;
        }
        match self.asking.as_mut().map(|asking| asking.press(&key, time)) {
            Some(KeyUse::Taken) => {}
            Some(KeyUse::Answered) => {
                let record = self.asking.take().map(|asking| asking.answer(&self.controller));
                self.transcript.lock().close_question(record.unwrap_or_default());
            }
            // A program in the background asks while there is no agent to stop.
            Some(KeyUse::NotMine) if key == Plain(Esc) && !self.transcript.lock().is_active() => {
                self.asking.iter().for_each(|asking| asking.dismiss(&self.controller));
            }
            _ if self.complete(&key) => {}
            _ => self.press_in_editor(key),
        }
    }

    fn press_in_editor(&mut self, key: Key) {
        let was_leaving = std::mem::take(&mut self.is_leaving);
        let completion = self.completion.take();
        let is_busy = self.transcript.lock().is_active();
        match key {
            Plain(Enter) if self.editor.before_cursor().ends_with('\\') => {
                self.editor.complete(1, "\n")
            }
            Plain(Enter) => self.submit(Queue::Steering),
            Alt(Enter) => self.submit(Queue::FollowUp),
            Plain(Esc) => self.stop(),
            Alt(Up) => self.controller.send(TYPED, Action::TakeBack),
            Shift(Tab) => self.controller.send(TYPED, Action::CycleThinking),
            Ctrl(Char('c')) if is_busy => self.stop(),
            Ctrl(Char('c')) if !self.editor.is_empty() => _ = self.editor.take(),
            Ctrl(Char('c')) if was_leaving => self.exit = Some(INTERRUPTED),
            Ctrl(Char('c')) => self.is_leaving = true,
            Ctrl(Char('d')) if self.editor.is_empty() => self.exit = Some(0),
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
            Ctrl(Char('r')) if self.asking.is_none() => {
                let stored = self.archive.read().into_iter().map(|prompt| prompt.text);
                let own = self.editor.history().iter().skip(self.earlier_prompts.unwrap_or(0));
                self.search = Some(Search::new(stored.chain(own.cloned()).collect()));
            }
            key => {
                if matches!(key, Plain(Up) | Ctrl(Char('p'))) {
                    self.look_back();
                }
                let is_typing = matches!(key, Plain(Char(_) | Backspace | Tab));
                let is_tab = key == Plain(Tab);
                self.editor.press(key, self.screen.room().0);
                if is_typing && self.asking.is_none() {
                    self.completion =
                        Completion::of(&self.editor, completion, &self.controller, is_tab);
                }
            }
        }
    }

    /// Gives the editor this workspace's stored prompts, once.
    fn look_back(&mut self) {
        if self.earlier_prompts.is_none() {
            let stored = self.archive.read().into_iter().filter(|prompt| prompt.is_from_here);
            let texts = stored.map(|prompt| prompt.text).collect();
            self.earlier_prompts = Some(self.editor.remember_earlier(texts));
        }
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
            Plain(Enter) if completion.is_for_enter() => {
                completion.accept(&mut self.editor);
                !completion.is_command()
            }
            _ => return completion.press(key),
        };
        self.completion = None;
        is_used
    }

    fn submit(&mut self, queue: Queue) {
        let text = self.editor.take();
        if !text.trim().is_empty() {
            self.archive.add(&text);
            let input = text.as_str().into();
            self.controller.send(TYPED, Action::Submit { input, when_busy: Some(queue) });
        }
    }

    /// Before the conversation is open, there is nothing to go back to.
    fn stop(&mut self) {
        if self.controller.state().is_none() {
            self.exit = Some(INTERRUPTED);
        }
        self.controller.send(TYPED, Action::TakeBack);
        self.controller.send(TYPED, Action::Abort);
    }
}
