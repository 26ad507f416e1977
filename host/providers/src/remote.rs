//! A model behind one of the four APIs.

use std::num::NonZero;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use mortise_core::{AssistantMessage, Message, Model, ModelError, ModelInfo, OnDelta, Request};

use crate::endpoint::Endpoint;
use crate::window::Window;
use crate::wire::protocol;
use crate::{Api, BodyWriter, Deadlines, KeyCommand, ModelSettings, Provider, stream};

pub struct RemoteModel {
    pub(crate) info: ModelInfo,
    pub(crate) api: Api,
    pub(crate) provider: Provider,
    pub(crate) settings: ModelSettings,
    pub(crate) endpoint: Endpoint,
    pub(crate) window: Window,
    deadlines: Deadlines,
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
            endpoint: Endpoint::new(&provider, protocol(api), id, key)?,
            window: Window::default(),
            api,
            provider,
            settings,
            deadlines,
        })
    }

    /// The command is run at the first request, and again if its key stops working.
    pub fn set_key_command(&mut self, command: KeyCommand) {
        self.endpoint.key_command = Some(command);
    }

    async fn send(
        &self,
        body: Bytes,
        on_delta: OnDelta<'_>,
    ) -> Result<AssistantMessage, ModelError> {
        let exchange = async {
            let patience = self.deadlines.first_token;
            let response = tokio::time::timeout(patience, self.endpoint.post(body)).await;
            let bytes = response.map_err(|_| stream::silence(patience))??.bytes_stream();
            stream::read_reply(self.api, bytes, self.deadlines, on_delta).await
        };
        let mut reply = exchange.await.map_err(|error| self.endpoint.without_key(error))?;
        self.ask_for_window(&[]).await;
        reply.usage.cost = self.settings.cost(&reply.usage);
        let ModelInfo { provider, id: model, .. } = self.info.clone();
        Ok(AssistantMessage { api: self.api.name().into(), provider, model, ..reply })
    }
}

#[async_trait]
impl Model for RemoteModel {
    fn info(&self) -> &ModelInfo {
        self.window.learnt.get().unwrap_or(&self.info)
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
        let body = BodyWriter::default().write(self, request);
        self.send(body, on_delta).await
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
        let body =
            self.writer.lock().unwrap_or_else(PoisonError::into_inner).write(self.model, request);
        self.model.send(body, on_delta).await
    }
}
