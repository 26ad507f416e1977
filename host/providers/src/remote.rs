//! A model behind one of the four APIs.

use std::num::NonZero;

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use mortise_core::{
    AssistantMessage, Message, Model, ModelError, ModelInfo, OnDelta, Recovery, Request,
    StopReason, Usage,
};
use parking_lot::Mutex;
use reqwest::Response;

use crate::endpoint::Endpoint;
use crate::optional::{Omitted, Optional};
use crate::outgoing::Outgoing;
use crate::window::Window;
use crate::wire::{is_blank, protocol};
use crate::{Api, BodyWriter, Deadlines, KeySource, ModelSettings, Provider, stream};

const EMPTY: &str = "the model's reply was empty (ask again in other words, or try another \
                     --thinking level or --model)";

pub struct RemoteModel {
    pub(crate) info: ModelInfo,
    pub(crate) api: Api,
    pub(crate) provider: Provider,
    pub(crate) settings: ModelSettings,
    pub(crate) endpoint: Endpoint,
    pub(crate) window: Window,
    deadlines: Deadlines,
    /// What the server has refused, and then answered without.
    omitted: Mutex<Omitted>,
}

impl RemoteModel {
    /// The model `id` of the provider that the user calls `name`. Nothing is sent yet.
    pub fn new(
        name: &str,
        mut provider: Provider,
        id: &str,
        key: Option<&str>,
        deadlines: Deadlines,
    ) -> Result<Self> {
        let api = provider.api.unwrap_or_default();
        let settings = provider.models.remove(id).unwrap_or_default();
        let context_window = settings.context_window.map(NonZero::get);
        Ok(Self {
            info: ModelInfo { provider: name.into(), id: id.into(), context_window },
            endpoint: Endpoint::new(name, &provider, protocol(api), id, key)?,
            window: Window::default(),
            api,
            provider,
            settings,
            deadlines,
            omitted: Mutex::default(),
        })
    }

    pub fn set_key_source(&mut self, source: KeySource) {
        self.endpoint.key_source = source;
    }

    async fn send(
        &self,
        writer: &Mutex<BodyWriter>,
        request: Request<'_>,
        on_delta: OnDelta<'_>,
    ) -> Result<AssistantMessage, ModelError> {
        let (response, mut warnings) = self.open_stream(writer, request).await?;
        warnings.extend(self.unseen_images(request));
        let instruction = Outgoing::new(self, request, *self.omitted.lock()).instruction;
        let reply = stream::read_reply(self.api, response.bytes_stream(), self.deadlines, on_delta);
        let mut reply = reply.await.map_err(|error| {
            let error = self.weigh(error, request);
            ModelError {
                usage: self.wasted(error.usage, request),
                ..self.endpoint.without_key(error)
            }
        })?;
        self.ask_for_window(&[]).await;
        reply.usage = self.priced(reply.usage);
        if self.is_missing(&reply, request) {
            let error = ModelError::new(EMPTY, Recovery::RetryOnce);
            return Err(ModelError { usage: reply.usage, ..error });
        }
        let ModelInfo { provider, id: model, .. } = self.info.clone();
        let api = self.api.name().into();
        Ok(AssistantMessage { api, provider, model, instruction, warnings, ..reply })
    }

    /// Posts the request, and again without each optional part that the server refuses. Gives a
    /// warning for each of those.
    async fn open_stream(
        &self,
        writer: &Mutex<BodyWriter>,
        request: Request<'_>,
    ) -> Result<(Response, Vec<String>), ModelError> {
        let write = |omitted| writer.lock().write_without(self, request, omitted);
        let mut omitted = *self.omitted.lock();
        let mut body = write(omitted);
        let mut warnings = Vec::new();
        loop {
            let error = match self.post(body.clone()).await {
                Ok(response) => {
                    *self.omitted.lock() = omitted;
                    return Ok((response, warnings));
                }
                Err(error) => self.weigh(error, request),
            };
            // `messages` has to have a limit, and a low one would outlast the overflow.
            let is_full = self.api == Api::Messages && error.recovery == Recovery::Compact;
            let named = Optional::named_in(&error).into_iter().filter(|_| !is_full);
            let Some((part, less)) =
                named.map(|part| (part, write(omitted.and(part)))).find(|(_, less)| *less != body)
            else {
                return Err(error);
            };
            warnings.push(format!("{error}. Requests go on without {}", part.name()));
            omitted = omitted.and(part);
            body = less;
        }
    }

    async fn post(&self, body: Bytes) -> Result<Response, ModelError> {
        let timeout = self.deadlines.first_token;
        let response = tokio::time::timeout(timeout, self.endpoint.post(body)).await;
        let response = response.map_err(|_| stream::silence(timeout))?;
        response.map_err(|error| self.endpoint.without_key(error))
    }

    /// Whether `reply` is this very model's.
    pub(crate) fn made(&self, reply: &AssistantMessage) -> bool {
        let Self { info, api, .. } = self;
        reply.model == info.id && reply.provider == info.provider && reply.api == api.name()
    }

    /// A warning of the images that are left out for the first time.
    fn unseen_images(&self, request: Request<'_>) -> Option<String> {
        if self.settings.images != Some(false) {
            return None;
        }
        let is_own = |it: &Message| matches!(it, Message::Assistant(reply) if self.made(reply));
        let new = request.messages.iter().rev().take_while(|message| !is_own(message));
        let count: u64 = new.map(Message::image_count).sum();
        (count > 0).then(|| {
            format!(
                "`{}` cannot see images, so it answered without {count} of them; choose a model \
                 that can with --model",
                self.info
            )
        })
    }

    /// What a reply that failed has cost. Most servers count only at the end, but bill all the same.
    fn wasted(&self, usage: Usage, request: Request<'_>) -> Usage {
        match (usage.prompt(), usage.output) {
            (0, 0) => Usage::default(),
            (0, _) => self.priced(Usage { input: request.estimated_tokens(), ..usage }),
            _ => self.priced(usage),
        }
    }

    /// What the server says that it billed outranks an estimate.
    fn priced(&self, usage: Usage) -> Usage {
        Usage { cost: usage.cost.or_else(|| self.settings.cost(&usage)), ..usage }
    }

    /// The reply ended as if all were well, with neither a word nor a call.
    fn is_missing(&self, reply: &AssistantMessage, request: Request<'_>) -> bool {
        // That is how Claude says that the results leave nothing to add.
        let may_be_done = self.api == Api::Messages
            && matches!(request.messages.last(), Some(Message::ToolResult(_)));
        reply.stop_reason == StopReason::Stop && !may_be_done && is_blank(&reply.text())
    }
}

#[async_trait]
impl Model for RemoteModel {
    fn info(&self) -> &ModelInfo {
        self.current_info()
    }

    fn knows_cost(&self) -> bool {
        self.settings.price.is_some() || self.provider.reports_cost == Some(true)
    }

    async fn learn_window(&self, history: &[Message]) {
        self.ask_for_window(history).await;
    }

    async fn reply(
        &self,
        request: Request<'_>,
        on_delta: OnDelta<'_>,
    ) -> Result<AssistantMessage, ModelError> {
        self.send(&Mutex::default(), request, on_delta).await
    }

    fn series(&self) -> Option<Box<dyn Model + '_>> {
        Some(Box::new(Series { model: self, writer: Mutex::default() }))
    }
}

struct Series<'a> {
    model: &'a RemoteModel,
    writer: Mutex<BodyWriter>,
}

#[async_trait]
impl Model for Series<'_> {
    fn info(&self) -> &ModelInfo {
        self.model.info()
    }

    async fn reply(
        &self,
        request: Request<'_>,
        on_delta: OnDelta<'_>,
    ) -> Result<AssistantMessage, ModelError> {
        self.model.send(&self.writer, request, on_delta).await
    }
}
