//! Answers what concerns the whole connection, opens sessions, and passes each its own requests.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    AgentCapabilities, CancelNotification, ClientCapabilities, CloseSessionRequest, Error,
    ErrorCode, Implementation, InitializeRequest, InitializeResponse, ListSessionsRequest,
    ListSessionsResponse, LoadSessionRequest, McpCapabilities, McpServer, NewSessionRequest,
    PromptCapabilities, PromptRequest, ResumeSessionRequest, SessionCapabilities,
    SessionCloseCapabilities, SessionId, SessionInfo, SessionListCapabilities,
    SessionResumeCapabilities, SetSessionConfigOptionRequest, SetSessionModeRequest,
};
use jiff::Timestamp;
use mortise::{Home, Listing, SessionChoice, Sessions, Setup};
use mortise_tui::text::gist;
use serde_json::Value;
use tokio::sync::watch;

use crate::thread::{self, Mailbox, Request, Start};
use crate::wire::{Incoming, Responder, error, parse};
use crate::{mcp, prompt, settings};

const TITLE_CHARACTERS: usize = 80;

/// What the editor has said that it can show.
#[derive(Clone, Copy, Default)]
pub struct Abilities {
    pub has_forms: bool,
    pub has_notices: bool,
}

pub struct Server<'a> {
    home: &'a Home,
    setup: Setup,
    abilities: Cell<Abilities>,
    open: RefCell<HashMap<SessionId, Mailbox>>,
    is_closing: watch::Sender<bool>,
}

/// A session that is yet to be opened.
pub struct Opening {
    setup: Setup,
    start: Start,
    responder: Responder,
}

/// What becomes of a request.
enum Route {
    Answer(Value),
    Open(Box<Setup>, Start),
    Pass(Mailbox, Request),
}

impl<'a> Server<'a> {
    pub fn new(home: &'a Home, setup: Setup) -> Self {
        Self {
            home,
            setup,
            abilities: Cell::default(),
            open: RefCell::default(),
            is_closing: watch::Sender::default(),
        }
    }

    pub fn receive(&self, message: Incoming) -> Option<Opening> {
        match message {
            Incoming::Response { id, result } => {
                self.open.borrow().values().for_each(|it| it.answer(id, result.clone()));
            }
            Incoming::Call { method, params, responder: None } => {
                if method == "session/cancel"
                    && let Ok(CancelNotification { session_id, .. }) = parse(params)
                    && let Ok(mailbox) = self.mailbox(&session_id)
                {
                    mailbox.cancel();
                }
            }
            Incoming::Call { method, params, responder: Some(responder) } => {
                match self.route(&method, params) {
                    Ok(Route::Answer(result)) => responder.succeed(result),
                    Ok(Route::Pass(mailbox, request)) => mailbox.request(request, responder),
                    Ok(Route::Open(setup, start)) => {
                        return Some(Opening { setup: *setup, start, responder });
                    }
                    Err(error) => responder.fail(error),
                }
            }
        }
        None
    }

    /// Serves one session until it is closed.
    pub async fn run(&self, Opening { setup, start, responder }: Opening) {
        let on_open = |id, mailbox| _ = self.open.borrow_mut().insert(id, mailbox);
        let closing = async { _ = self.is_closing.subscribe().wait_for(|&it| it).await };
        let first = (start, responder);
        thread::run(self.home, setup, self.abilities.get(), first, on_open, closing).await;
        self.open.borrow_mut().retain(|_, mailbox| mailbox.is_open());
    }

    pub fn close(&self) {
        self.is_closing.send_replace(true);
    }

    fn route(&self, method: &str, params: Value) -> Result<Route, Error> {
        let pass = |id, request| Ok(Route::Pass(self.mailbox(&id)?, request));
        match method {
            "initialize" => Ok(Route::Answer(serde_json::json!(self.initialize(parse(params)?)))),
            "session/list" => Ok(Route::Answer(serde_json::json!(self.list(parse(params)?)?))),
            "session/new" => {
                let NewSessionRequest { cwd, mcp_servers, .. } = parse(params)?;
                Ok(Route::Open(self.setup_in(cwd, mcp_servers)?.into(), Start::New))
            }
            "session/load" => {
                let LoadSessionRequest { session_id, cwd, mcp_servers, .. } = parse(params)?;
                self.reopen(&session_id, self.setup_in(cwd, mcp_servers)?, Start::Load)
            }
            "session/resume" => {
                let ResumeSessionRequest { session_id, cwd, mcp_servers, .. } = parse(params)?;
                self.reopen(&session_id, self.setup_in(cwd, mcp_servers)?, Start::Resume)
            }
            "session/prompt" => {
                let PromptRequest { session_id, prompt, .. } = parse(params)?;
                let input = prompt::input(prompt);
                pass(
                    session_id,
                    Request::Prompt(input.map_err(|it| error(ErrorCode::InvalidParams, it))?),
                )
            }
            "session/set_mode" => {
                let SetSessionModeRequest { session_id, mode_id, .. } = parse(params)?;
                pass(session_id, Request::SetMode(settings::parse_mode(&mode_id.0)?))
            }
            "session/set_config_option" => {
                let SetSessionConfigOptionRequest { session_id, config_id, value, .. } =
                    parse(params)?;
                pass(session_id, Request::Set(settings::parse(&config_id.0, &value)?))
            }
            "session/close" => {
                let CloseSessionRequest { session_id, .. } = parse(params)?;
                pass(session_id, Request::Close)
            }
            _ => Err(error(ErrorCode::MethodNotFound, format!("there is no method `{method}`"))),
        }
    }

    fn initialize(&self, request: InitializeRequest) -> InitializeResponse {
        let ClientCapabilities { elicitation, session, .. } = request.client_capabilities;
        self.abilities.set(Abilities {
            has_forms: elicitation.is_some_and(|it| it.form.is_some()),
            has_notices: session.is_some_and(|it| it.notices.is_some()),
        });
        let sessions = SessionCapabilities::new()
            .list(SessionListCapabilities::new())
            .resume(SessionResumeCapabilities::new())
            .close(SessionCloseCapabilities::new());
        let capabilities = AgentCapabilities::new()
            .load_session(true)
            .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
            .mcp_capabilities(McpCapabilities::new().http(true))
            .session_capabilities(sessions);
        InitializeResponse::new(ProtocolVersion::V1)
            .agent_capabilities(capabilities)
            .agent_info(Implementation::new("mortise", env!("CARGO_PKG_VERSION")).title("Mortise"))
    }

    /// Sessions are kept by directory, so with none named these are the current one's.
    fn list(&self, request: ListSessionsRequest) -> Result<ListSessionsResponse, Error> {
        let cwd = request.cwd.map_or_else(std::env::current_dir, Ok);
        let cwd = cwd.map_err(|cause| error(ErrorCode::InternalError, cause))?;
        let sessions = self.stored(Some(&cwd))?.into_iter().map(|it| {
            SessionInfo::new(it.id, &cwd)
                .title(gist(&it.title, TITLE_CHARACTERS))
                .updated_at(Timestamp::try_from(it.modified).ok().map(|time| format!("{time:.3}")))
        });
        Ok(ListSessionsResponse::new(sessions.collect()))
    }

    fn stored(&self, workspace: Option<&Path>) -> Result<Vec<Listing>, Error> {
        let sessions = Sessions::of(self.home, workspace);
        Ok(sessions.map_err(|cause| error(ErrorCode::InvalidParams, cause))?.list())
    }

    fn setup_in(&self, cwd: PathBuf, servers: Vec<McpServer>) -> Result<Setup, Error> {
        if !(cwd.is_absolute() && cwd.is_dir()) {
            let cause = format!("`cwd` must be the whole path of a directory, and {cwd:?} is not");
            return Err(error(ErrorCode::InvalidParams, cause));
        }
        let mut setup = self.setup.clone();
        setup.tools.workspace = Some(cwd);
        // A server may have to ask as it starts, and a question needs a session that the editor knows.
        setup.tools.starts_no_servers = true;
        for server in servers {
            setup.tools.mcp_servers.push(mcp::server(server)?);
        }
        Ok(setup)
    }

    /// An id is only ever looked up, since a path in its place would start a session in that file.
    fn reopen(&self, id: &SessionId, mut setup: Setup, start: Start) -> Result<Route, Error> {
        if let Ok(mailbox) = self.mailbox(id) {
            return Ok(Route::Pass(mailbox, Request::Start(start)));
        }
        let stored = self.stored(setup.tools.workspace.as_deref())?;
        let found = stored.into_iter().find(|listing| *listing.id == *id.0).ok_or_else(|| {
            error(ErrorCode::ResourceNotFound, format!("this directory has no session `{id}`"))
        })?;
        setup.session = SessionChoice::File(found.path);
        Ok(Route::Open(setup.into(), start))
    }

    fn mailbox(&self, id: &SessionId) -> Result<Mailbox, Error> {
        self.open.borrow().get(id).filter(|it| it.is_open()).cloned().ok_or_else(|| {
            let cause = format!("the session `{id}` is not open; load it, or start a new one");
            error(ErrorCode::ResourceNotFound, cause)
        })
    }
}
