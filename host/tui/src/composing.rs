//! Messages typed during a run, while their attachments are read and scaled on another thread.

use std::collections::VecDeque;
use std::pin::Pin;

use anyhow::Result;
use mortise::{Handle, Message};

pub type Queue = fn(&Handle, Message);

#[derive(Default)]
pub struct Composing(VecDeque<Draft>);

struct Draft {
    text: String,
    /// Ends once the message is queued.
    work: Pin<Box<dyn Future<Output = Result<()>> + Send>>,
}

impl Composing {
    pub fn add(&mut self, text: &str, handle: &Handle, queue: Queue) {
        let handle = handle.clone();
        let input = text.into();
        let work = async move {
            queue(&handle, handle.compose_patiently(input).await?);
            Ok(())
        };
        self.0.push_back(Draft { text: text.into(), work: Box::pin(work) });
    }

    /// Queues each in turn, and gives the first that cannot be used. Dropping this loses nothing.
    pub async fn failure(&mut self) -> (String, anyhow::Error) {
        while let Some(draft) = self.0.front_mut() {
            let outcome = draft.work.as_mut().await;
            if let (Some(Draft { text, .. }), Err(error)) = (self.0.pop_front(), outcome) {
                return (text, error);
            }
        }
        std::future::pending().await
    }

    /// The texts that were not queued.
    pub fn abandon(&mut self) -> impl Iterator<Item = String> {
        self.0.drain(..).map(|draft| draft.text)
    }
}
