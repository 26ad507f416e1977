//! A model behind one of the four APIs.

use std::num::NonZero;

use anyhow::Result;
use async_trait::async_trait;
use mortise_core::{AssistantMessage, Model, ModelError, ModelInfo, OnDelta, Request, ToolChoice};

use crate::endpoint::Endpoint;
use crate::wire::{Outgoing, Protocol};
use crate::{Api, Deadlines, ModelSettings, Provider, chat, gemini, messages, responses, stream};

pub struct RemoteModel {
    pub(crate) info: ModelInfo,
    pub(crate) api: Api,
    pub(crate) provider: Provider,
    pub(crate) settings: ModelSettings,
    endpoint: Endpoint,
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
            endpoint: Endpoint::new(&provider, protocol(api), key)?,
            api,
            provider,
            settings,
            deadlines,
        })
    }
}

pub(crate) fn protocol(api: Api) -> &'static Protocol {
    match api {
        Api::Chat => &chat::PROTOCOL,
        Api::Responses => &responses::PROTOCOL,
        Api::Messages => &messages::PROTOCOL,
        Api::Gemini => &gemini::PROTOCOL,
    }
}

#[async_trait]
impl Model for RemoteModel {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn reply(
        &self,
        mut request: Request<'_>,
        on_delta: OnDelta<'_>,
    ) -> Result<AssistantMessage, ModelError> {
        if let (Some(false), ToolChoice::Tool(name)) =
            (self.provider.named_tool_choice, request.tool_choice)
            && let Some(tool) = request.tools.iter().find(|tool| tool.name == *name)
        {
            (request.tools, request.tool_choice) =
                (std::slice::from_ref(tool), &ToolChoice::Required);
        }
        let protocol = protocol(self.api);
        let body = (protocol.body)(&Outgoing { model: self, request });
        let path = (protocol.path)(&self.info.id);
        let exchange = async {
            let patience = self.deadlines.first_token;
            let response = tokio::time::timeout(patience, self.endpoint.post(&path, body)).await;
            let bytes = response.map_err(|_| stream::silence(patience))??.bytes_stream();
            stream::read(bytes, (protocol.reader)(), self.deadlines, on_delta).await
        };
        let mut reply = exchange.await.map_err(|error| self.endpoint.without_key(error))?;
        reply.usage.cost = self.settings.cost(&reply.usage);
        let ModelInfo { provider, id: model, .. } = self.info.clone();
        Ok(AssistantMessage { api: self.api.name().into(), provider, model, ..reply })
    }
}
