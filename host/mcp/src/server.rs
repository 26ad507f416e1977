//! Tools and their results in MCP's terms, whatever the transport.

use std::borrow::Cow;
use std::num::NonZero;
use std::sync::Arc;

use mortise::{
    Caller, Capability, Catalog, Content, Mortise, Progress, Scheduler, ToolCall, ToolResult,
    ToolSpec,
};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    InitializeRequestParams, InitializeResult, ListToolsResult, MetaObject, PaginatedRequestParams,
    ProgressNotificationParam, ProgressToken, ProtocolVersion, ServerCapabilities, ServerConfig,
    Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, Peer, RoleServer, ServerHandler};
use serde_json::json;
use tokio::sync::mpsc;

/// A client that falls further behind than this misses some progress, and never holds up the tool.
const PROGRESS_BACKLOG: usize = 256;

/// The one revision under which a server must take batches, which rmcp refuses.
const WITH_BATCHES: ProtocolVersion = ProtocolVersion::V_2025_03_26;

/// Clones share the tools and their limits.
#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    mortise: Mortise,
    on_news: fn(&str),
    scheduler: Scheduler,
}

impl Server {
    /// Calls past `max_calls` wait, and start in the order that they came. `on_news` is told of
    /// each plugin that changes.
    pub fn new(mortise: Mortise, max_calls: NonZero<u16>, on_news: fn(&str)) -> Self {
        Self(Arc::new(Shared { mortise, on_news, scheduler: Scheduler::independent(max_calls) }))
    }

    pub(crate) fn scheduler(&self) -> Scheduler {
        self.0.scheduler.clone()
    }

    /// Looked at anew for each request, so that servers that share a directory offer the same tools.
    async fn catalog(&self) -> Arc<Catalog> {
        let Shared { mortise, on_news, .. } = &*self.0;
        mortise.tools().refresh().await.iter().for_each(|news| on_news(news));
        mortise.catalog()
    }

    async fn run(&self, call: ToolCall, progress: Progress) -> ToolResult {
        let caller = Caller::with_progress(self.scheduler(), progress);
        self.0.mortise.tools().dispatch(call, &caller).await
    }

    async fn run_with_progress(
        &self,
        call: ToolCall,
        client: &Peer<RoleServer>,
        token: ProgressToken,
    ) -> ToolResult {
        let (sender, mut texts) = mpsc::channel(PROGRESS_BACKLOG);
        let for_tool = sender.clone();
        let progress = Arc::new(move |text: &str| _ = for_tool.try_send(Some(text.to_owned())));
        let run = async {
            let result = self.run(call, progress).await;
            _ = sender.send(None).await;
            result
        };
        let forward = async {
            let mut count = 0.0;
            while let Some(Some(text)) = texts.recv().await {
                count += 1.0;
                let notice = ProgressNotificationParam::new(token.clone(), count);
                _ = client.notify_progress(notice.with_message(text)).await;
            }
        };
        tokio::join!(run, forward).0
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("mortise", env!("CARGO_PKG_VERSION")))
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        ProtocolVersion::KNOWN_VERSIONS.iter().filter(|it| **it != WITH_BATCHES).cloned().collect()
    }

    async fn initialize(
        &self,
        mut request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        // Such a client knows the revision before its own, and would hang up on a later one.
        if request.protocol_version == WITH_BATCHES {
            request.protocol_version = ProtocolVersion::V_2024_11_05;
        }
        context.peer.set_peer_info(request.clone());
        self.negotiate_initialize(&request)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let catalog = self.catalog().await;
        let tools = catalog.reachable().map(|tool| describe(&tool.spec, &tool.needs));
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        CallToolRequestParams { name, arguments, .. }: CallToolRequestParams,
        RequestContext { id, meta, peer, ct: cancellation, .. }: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let catalog = self.catalog().await;
        catalog.find(&name).map_err(|reason| ErrorData::invalid_params(reason, None))?;
        let call = ToolCall {
            arguments: arguments.unwrap_or_default(),
            ..ToolCall::parse(id.to_string(), name, "")
        };
        let run = async {
            match meta.get_progress_token() {
                Some(token) => self.run_with_progress(call, &peer, token).await,
                None => self.run(call, Arc::new(|_| {})).await,
            }
        };
        let result = cancellation.run_until_cancelled(run).await;
        Ok(convert(result.unwrap_or_else(|| ToolResult::error("The call was cancelled."))).into())
    }
}

/// The hints come from the tool's needs, so the sandbox holds it to them.
fn describe(spec: &ToolSpec, needs: &[Capability]) -> Tool {
    use Capability::{Env, Exec, Net, Read, Sql};
    let hints = ToolAnnotations::new()
        .read_only(needs.iter().all(|need| matches!(need, Read(_) | Sql(_) | Env(_))))
        .open_world(
            needs.iter().any(|need| matches!(need, Net(_) | Exec(_) | Capability::Tool(_))),
        );
    let schema = spec.parameters.as_object().cloned().unwrap_or_default();
    Tool::new(spec.name.clone(), spec.description.clone(), schema).with_annotations(hints)
}

fn convert(ToolResult { content, is_error, details, receipt, .. }: ToolResult) -> CallToolResult {
    let blocks = content.into_iter().map(|block| match block {
        Content::Text { text } => ContentBlock::text(text),
        Content::Image { data, mime_type } => ContentBlock::image(data, mime_type),
    });
    // Not `structuredContent`, which some clients show the model in place of the text.
    let meta = [("mortise/details".into(), details), ("mortise/receipt".into(), json!(receipt))];
    let mut result = CallToolResult::success(blocks.collect());
    result.is_error = Some(is_error);
    result.meta = Some(MetaObject(meta.into_iter().collect()));
    result
}
