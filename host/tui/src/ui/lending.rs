//! Lends the terminal to the user's editor. The agent goes on, and its rows wait.

use std::pin::pin;

use tokio::signal::unix::SignalKind;

use super::Ui;
use crate::editor::external;
use crate::signals::exit_code;

impl Ui {
    pub(super) async fn edit_elsewhere(&mut self) {
        // A terminal that has gone is noticed by the next frame.
        if self.screen.give_back().is_err() {
            return;
        }
        let draft = self.editor.in_full();
        let mut editing = pin!(external::edit(&draft));
        let edited = loop {
            tokio::select! {
                // Any other signal was typed at the editor, or is a resize.
                signal = self.signals.next() => {
                    if [SignalKind::hangup(), SignalKind::terminate()].contains(&signal) {
                        self.exit = Some(exit_code(signal));
                        return;
                    }
                }
                edited = &mut editing => break edited,
            }
        };
        self.signals.drop_typed().await;
        // The keys that come next must find the terminal raw.
        _ = self.screen.take_back();
        self.bell.note_key();
        match edited {
            Ok(text) if text == draft => {}
            Ok(text) => self.editor.set(&text),
            Err(error) => {
                self.transcript
                    .change(|it| it.warn(&format!("The draft is unchanged: {error:#}.")));
            }
        }
    }
}
