//! Fits the images that did not come in through a tool or an attachment: those of an older
//! session, and those in a message that a program put together itself.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use async_trait::async_trait;
use mortise_core::{
    AssistantMessage, Content, Message, Model, ModelError, ModelInfo, OnDelta, Request,
};
use mortise_images::{fit_base64, looks_fit};
use tokio::sync::Mutex;

#[derive(Default)]
struct Replacements {
    /// What stands in for each unfit image, by a digest of its data.
    known: HashMap<u64, Vec<Content>>,
    /// Of those that are left out, until a reply takes them to the user.
    warnings: Vec<String>,
}

pub(super) struct Fitted<'a> {
    model: Box<dyn Model + 'a>,
    replacements: Arc<Mutex<Replacements>>,
    /// In a series, what was made of the last request's messages.
    last: Option<Mutex<Checked>>,
}

#[derive(Default)]
struct Checked {
    prefix: String,
    count: usize,
    /// Empty while all are fit as they are.
    mended: Vec<Message>,
}

impl<'a> Fitted<'a> {
    pub(super) fn new(model: impl Model + 'a) -> Self {
        Self { model: Box::new(model), replacements: Arc::default(), last: None }
    }

    async fn check(&self, checked: &mut Checked, request: Request<'_>) {
        if checked.prefix != request.prefix || checked.count > request.messages.len() {
            *checked = Checked { prefix: request.prefix.into(), ..Checked::default() };
        }
        for (at, message) in request.messages.iter().enumerate().skip(checked.count) {
            if content(message).iter().any(|block| unfit(block).is_some()) {
                let mended = self.mend(message).await;
                checked.mended.extend_from_slice(&request.messages[checked.mended.len()..at]);
                checked.mended.push(mended);
            } else if !checked.mended.is_empty() {
                checked.mended.push(message.clone());
            }
            checked.count = at + 1;
        }
    }

    async fn mend(&self, message: &Message) -> Message {
        let mut blocks = Vec::new();
        for block in content(message) {
            match unfit(block) {
                Some(data) => blocks.extend(self.replacement(data).await),
                None => blocks.push(block.clone()),
            }
        }
        let mut message = message.clone();
        match &mut message {
            Message::User(user) => user.content = blocks,
            Message::ToolResult(message) => message.result.content = blocks,
            Message::Assistant(_) => {}
        }
        message
    }

    async fn replacement(&self, data: &str) -> Vec<Content> {
        let mut digest = DefaultHasher::new();
        data.hash(&mut digest);
        let mut replacements = self.replacements.lock().await;
        if let Some(known) = replacements.known.get(&digest.finish()) {
            return known.clone();
        }
        let data = data.to_owned();
        let fitted = tokio::task::spawn_blocking(move || fit_base64(&data)).await;
        let content = fitted.unwrap_or_else(|crash| Err(crash.into())).unwrap_or_else(|error| {
            replacements.warnings.push(format!("an image is left out: {error:#}"));
            vec![Content::text(format!("[An image was left out: {error:#}.]"))]
        });
        replacements.known.insert(digest.finish(), content.clone());
        content
    }
}

#[async_trait]
impl Model for Fitted<'_> {
    fn info(&self) -> &ModelInfo {
        self.model.info()
    }

    fn knows_cost(&self) -> bool {
        self.model.knows_cost()
    }

    async fn learn_window(&self, history: &[Message]) {
        self.model.learn_window(history).await;
    }

    async fn reply(
        &self,
        request: Request<'_>,
        on_delta: OnDelta<'_>,
    ) -> Result<AssistantMessage, ModelError> {
        let fresh = Mutex::default();
        let mut checked = self.last.as_ref().unwrap_or(&fresh).lock().await;
        self.check(&mut checked, request).await;
        let messages = if checked.mended.is_empty() { request.messages } else { &checked.mended };
        let mut reply = self.model.reply(Request { messages, ..request }, on_delta).await?;
        reply.warnings.append(&mut self.replacements.lock().await.warnings);
        Ok(reply)
    }

    fn series(&self) -> Option<Box<dyn Model + '_>> {
        let model = self.model.series()?;
        let replacements = Arc::clone(&self.replacements);
        Some(Box::new(Fitted { model, replacements, last: Some(Mutex::default()) }))
    }
}

fn content(message: &Message) -> &[Content] {
    match message {
        Message::User(user) => &user.content,
        Message::ToolResult(message) => &message.result.content,
        Message::Assistant(_) => &[],
    }
}

fn unfit(block: &Content) -> Option<&str> {
    match block {
        Content::Image { data, mime_type } if !looks_fit(data, mime_type) => Some(data),
        _ => None,
    }
}
