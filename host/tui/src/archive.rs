//! The stored prompts: read when the user first looks back, and written off the main thread.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;

use mortise::{PastPrompt, PromptHistory};

use crate::transcript::Shared;

pub struct Archive {
    history: Arc<PromptHistory>,
    transcript: Shared,
    /// False where the session is not saved either.
    takes_prompts: bool,
    has_warned: Arc<AtomicBool>,
    /// The latest write, which first waits for the one before it.
    writing: Option<JoinHandle<()>>,
}

impl Archive {
    pub fn new(history: PromptHistory, takes_prompts: bool, transcript: Shared) -> Self {
        let history = Arc::new(history);
        Self { history, transcript, takes_prompts, has_warned: Arc::default(), writing: None }
    }

    /// Oldest first.
    pub fn read(&self) -> Vec<PastPrompt> {
        let prompts = self.history.read();
        prompts
            .inspect_err(|error| warn(&self.transcript, &self.has_warned, error))
            .unwrap_or_default()
    }

    pub fn add(&mut self, text: &str) {
        // What the model is not told may well be a secret.
        if !self.takes_prompts || text.starts_with("!!") || text.trim().is_empty() {
            return;
        }
        let text = text.to_owned();
        let history = Arc::clone(&self.history);
        let transcript = self.transcript.clone();
        let has_warned = Arc::clone(&self.has_warned);
        let earlier = self.writing.take();
        self.writing = Some(std::thread::spawn(move || {
            _ = earlier.map(JoinHandle::join);
            if let Err(error) = history.add(&text) {
                warn(&transcript, &has_warned, &error);
            }
        }));
    }
}

impl Drop for Archive {
    fn drop(&mut self) {
        _ = self.writing.take().map(JoinHandle::join);
    }
}

fn warn(transcript: &Shared, has_warned: &AtomicBool, error: &anyhow::Error) {
    if !has_warned.swap(true, Relaxed) {
        transcript
            .change(|it| it.warn(&format!("Prompts are not kept for later sessions: {error:#}")));
    }
}
