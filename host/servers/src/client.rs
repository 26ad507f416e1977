//! One server through a run: started when a call needs it, and again after it has ended.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use mortise_log::OrLog;
use mortise_sandbox::{Fault, Gate, Resident};
use parking_lot::Mutex;
use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use serde_json::Value;
use url::Url;

use crate::connection::{Connection, Greeting};
use crate::fill::Filler;
use crate::local::{Local, Program};
use crate::redact::Keys;
use crate::remote::{LoginNeeded, Remote};
use crate::{Listing, McpServer, McpTransport, Secrets};

/// For listing the tools again between two of the model's turns.
const RELIST_TIME: Duration = Duration::from_secs(5);

pub struct Client {
    pub server: Arc<McpServer>,
    /// Holds its home, its log and its login.
    pub directory: PathBuf,
    secrets: Secrets,
    /// Calls that come together wait for one start.
    starting: tokio::sync::Mutex<()>,
    live: Mutex<Option<Arc<Live>>>,
    /// What the server last listed, until it is taken.
    fresh: Mutex<Option<Listing>>,
    /// How its last start failed, without the digits, which differ from one time to the next.
    last_failure: Mutex<Option<String>>,
}

/// Dropping it ends the server.
struct Live {
    connection: Connection,
    program: Option<Program>,
    keys: Keys,
}

/// Whether a launcher such as `npx` may download a server that it does not have yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Download {
    Ask,
    /// The user has just agreed.
    Allowed,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server is ended, so that it cannot hold up the next call too.
    #[error("it gave no answer in {} s, which its `call_seconds` can change{printed}", limit.as_secs_f64())]
    Time { limit: Duration, printed: String },
    #[error(transparent)]
    Login(LoginNeeded),
    #[error("{0}")]
    Failed(String),
}

impl Client {
    /// Does no I/O.
    pub fn new(server: Arc<McpServer>, directory: PathBuf, secrets: Secrets) -> Self {
        let (starting, live, fresh, last_failure) = Default::default();
        Self { server, directory, secrets, starting, live, fresh, last_failure }
    }

    /// Where a local server's standard error goes.
    pub fn log(&self) -> PathBuf {
        self.directory.join("stderr.log")
    }

    /// The directory that a local server sees as `/tmp`, with its home inside.
    pub fn scratch(directory: &Path) -> PathBuf {
        directory.join("tmp")
    }

    /// Removes all that `directory` holds but a home that is in use, and gives that.
    pub fn clear(directory: &Path) -> Result<Option<PathBuf>> {
        for entry in std::fs::read_dir(directory).into_iter().flatten().flatten() {
            if entry.file_type()?.is_file() {
                std::fs::remove_file(entry.path())?;
            }
        }
        let scratch = Self::scratch(directory);
        Resident::tidy_home(&scratch).or_debug("tidy a server's home");
        for empty in [&scratch.join(Resident::HOME), &scratch, directory] {
            std::fs::remove_dir(empty).or_debug("remove a server's directory");
        }
        Ok(directory.exists().then(|| directory.to_owned()))
    }

    /// Starts the server if need be, which leaves a listing to take.
    pub async fn connect(&self, gate: &Arc<Gate>, download: Download) -> Result<(), Error> {
        self.timed(gate, self.live(gate, download)).await.map(drop)
    }

    pub async fn request(
        &self,
        gate: &Arc<Gate>,
        method: &str,
        params: Value,
    ) -> Result<Value, Error> {
        let request = async {
            let live = self.live(gate, Download::Ask).await?;
            match live.connection.request(method, params, Some(gate)).await {
                Ok(result) => Ok(result),
                Err(error) => Err(self.explain(error, live.program.as_ref(), &live.keys).await),
            }
        };
        self.timed(gate, request).await
    }

    /// Has the user log in, at the page that `open` is given.
    pub async fn login(&self, gate: &Arc<Gate>, open: &(dyn Fn(&Url) + Sync)) -> Result<()> {
        let McpTransport::Http(endpoint) = &self.server.transport else {
            bail!("only a remote server has a login; give this one its key in a variable");
        };
        // The server's refusal says where to log in, and for what.
        self.connect(gate, Download::Ask).await.or_debug("connect before logging in");
        self.end();
        let mut filler = Filler::new(gate.resources(), &self.secrets);
        Remote::new(endpoint, &self.directory, gate, &mut filler).await?.login(open).await
    }

    /// Ends a server that has other files than the user now gives it.
    pub fn end_if_outdated(&self) {
        self.live.lock().take_if(|live| live.program.as_ref().is_some_and(Program::is_outdated));
    }

    /// What the server has listed since this was last asked.
    pub async fn take_listing(&self) -> Option<Listing> {
        let changed = self.live.lock().clone().filter(|live| live.connection.take_has_changed());
        if let Some(live) = changed
            && let Ok(listed) =
                tokio::time::timeout(RELIST_TIME, Listing::of(&live.connection)).await
            && let Some(listing) = listed.or_warn("list a server's tools again")
        {
            *self.fresh.lock() = Some(listing);
        }
        self.fresh.lock().take()
    }

    /// Calls that are under way keep the server until they end.
    pub fn end(&self) {
        self.live.lock().take();
    }

    async fn timed<T>(
        &self,
        gate: &Gate,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        gate.timed(work).await.unwrap_or_else(|fault| {
            let live = self.live.lock().take();
            let printed = live.as_ref().and_then(|live| Some(live.program.as_ref()?.last_words()));
            let printed = printed.unwrap_or_else(|| match self.server.transport {
                McpTransport::Stdio(_) => {
                    format!(". Its standard error is in {}", self.log().display())
                }
                McpTransport::Http(_) => String::new(),
            });
            Err(match fault {
                Fault::Time(limit) => Error::Time { limit, printed },
                other => Error::Failed(other.to_string()),
            })
        })
    }

    async fn live(&self, gate: &Arc<Gate>, download: Download) -> Result<Arc<Live>, Error> {
        // The call that is starting it has a clock of its own, which may be waiting for the user.
        let _turn = match self.starting.try_lock() {
            Ok(turn) => turn,
            Err(_) => gate.paused(self.starting.lock()).await,
        };
        let is_useless = |live: &mut Arc<Live>| {
            live.connection.is_closed() || live.program.as_ref().is_some_and(|it| !it.suits(gate))
        };
        self.live.lock().take_if(is_useless);
        let running = self.live.lock().clone();
        let Some(live) = running else {
            let (live, listing) =
                self.start(gate, download).await.map_err(|it| self.abridge(it))?;
            self.last_failure.lock().take();
            *self.fresh.lock() = Some(listing);
            return Ok(Arc::clone(self.live.lock().insert(live.into())));
        };
        let admitted = match (&live.program, &self.server.transport) {
            (Some(program), _) => program.serve(gate).await,
            (None, McpTransport::Http(endpoint)) => {
                let mut filler = Filler::new(gate.resources(), &self.secrets);
                Remote::admit(endpoint, gate, &mut filler).map(drop)
            }
            (None, McpTransport::Stdio(_)) => Ok(()),
        };
        admitted.map_err(|error| Error::Failed(format!("{error:#}")))?;
        Ok(live)
    }

    async fn start(&self, gate: &Arc<Gate>, download: Download) -> Result<(Live, Listing), Error> {
        let mut filler = Filler::new(gate.resources(), &self.secrets);
        let mut program = None;
        let connected = self.greet(gate, download, &mut filler, &mut program).await;
        let keys = filler.keys;
        let listed = async {
            let connection = connected?;
            let listing = Listing::of(&connection).await?;
            anyhow::Ok((connection, listing))
        };
        match listed.await {
            Ok((connection, listing)) => Ok((Live { connection, program, keys }, listing)),
            Err(error) => {
                let error = self.explain(error, program.as_ref(), &keys).await;
                program.iter().for_each(|program| program.name_lacking(gate));
                Err(match program.as_ref().and_then(Program::doubt_download) {
                    Some(said) => {
                        Error::Failed(format!("{error}\nIts download had ended:\n{said}"))
                    }
                    None => error,
                })
            }
        }
    }

    /// A start that fails as the last one did is told in its first line.
    fn abridge(&self, error: Error) -> Error {
        let Error::Failed(text) = &error else { return error };
        let gist = text.replace(|c: char| c.is_ascii_digit(), "");
        let is_same = self.last_failure.lock().replace(gist.clone()) == Some(gist);
        match text.split_once(":\n").filter(|_| is_same) {
            Some((opening, _)) => Error::Failed(format!("{opening} as it did before.")),
            None => error,
        }
    }

    /// A local server is left in `started`, also if it fails.
    async fn greet(
        &self,
        gate: &Arc<Gate>,
        download: Download,
        filler: &mut Filler<'_>,
        started: &mut Option<Program>,
    ) -> Result<Connection> {
        let name = self.server.name();
        match &self.server.transport {
            // Old servers go silent after a request that they do not know, so the old way is first.
            McpTransport::Stdio(program) => {
                let local = Local::prepare(self, program, gate, download, filler).await?;
                let mut greeting = Greeting::Initialize;
                loop {
                    let (program, transport) = local.start(gate).await?;
                    *started = Some(program);
                    let opened =
                        Connection::open(name, transport, greeting, filler.keys.clone()).await;
                    match greeting {
                        Greeting::Initialize if opened.as_ref().is_err_and(is_refusal) => {
                            greeting = Greeting::Discover;
                        }
                        _ => return opened,
                    }
                }
            }
            McpTransport::Http(endpoint) => {
                let remote = Remote::new(endpoint, &self.directory, gate, filler).await?;
                let keys = &filler.keys;
                let transport = remote.transport().await?;
                match Connection::open(name, transport, Greeting::Discover, keys.clone()).await {
                    Err(error) if challenge(&error).is_none() && !is_refusal(&error) => {
                        tracing::debug!(server = name, "trying the older revisions: {error}");
                        let transport = remote.transport().await?;
                        Connection::open(name, transport, Greeting::Initialize, keys.clone()).await
                    }
                    opened => opened,
                }
            }
        }
    }

    async fn explain(&self, error: anyhow::Error, program: Option<&Program>, keys: &Keys) -> Error {
        if let Some(challenge) = challenge(&error) {
            return Error::Login(LoginNeeded::note(&self.server, &self.directory, challenge));
        }
        let error = match (error.downcast_ref(), program) {
            (Some(ServiceError::McpError(said)), _) => anyhow!("{}", said.message),
            (Some(ServiceError::ResponseTooLarge { max_line_length }), _) => {
                anyhow!("its answer was over {} MiB. Ask for less", max_line_length >> 20)
            }
            (_, Some(program)) => {
                let cause = program.end().await.unwrap_or_else(|| format!("{error:#}"));
                anyhow!("{cause}{}", program.last_words())
            }
            (_, None) => anyhow!(Remote::cause(&error)),
        };
        let mut text = format!("{error:#}");
        keys.redact(&mut text);
        Error::Failed(text)
    }
}

/// Whether the server understood a greeting, and said no to it.
fn is_refusal(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(ClientInitializeError::JsonRpcError(_)))
}

/// The `WWW-Authenticate` of a server that wants a login, which may be empty.
fn challenge(error: &anyhow::Error) -> Option<&str> {
    if let Some(error) = error.downcast_ref::<ClientInitializeError>() {
        return error.auth_challenge().or(error.is_authorization_required().then_some(""));
    }
    let error = error.downcast_ref::<ServiceError>()?;
    error.auth_challenge().or(error.is_authorization_required().then_some(""))
}
