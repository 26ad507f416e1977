//! One client, which started this process. The lines are read here, because rmcp's own transport
//! leaves one that it cannot parse unanswered.

use std::io;

use anyhow::{Context, Result};
use mortise::Scheduler;
use rmcp::model::{ClientJsonRpcMessage, ErrorData, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::io::{StdioReader, StdioWriter, stdio_pipes};
use rmcp::{RoleServer, ServiceExt};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, Empty};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::Server;
use crate::message::{self, MAX_MESSAGE_BYTES, Outline};

/// With more messages than this unread, no further call starts.
const UNSENT_BEFORE_CALLS_WAIT: usize = 64;

/// With more messages than this unread, no further request is read.
const UNSENT_BEFORE_READING_WAITS: usize = 1024;

/// Returns when standard input has ended.
pub async fn serve_stdio(server: Server) -> Result<()> {
    let (input, output) = stdio_pipes();
    let lines = Lines {
        input: BufReader::new(input),
        output: AsyncRwTransport::new_server(tokio::io::empty(), output),
        line: Vec::new(),
        is_skipping: false,
        refusal: None,
        unsent: Backlog { count: watch::Sender::new(0), scheduler: server.scheduler() },
    };
    match server.serve(lines).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        service => _ = service.context("the client's first message is wrong")?.waiting().await?,
    }
    Ok(())
}

/// `receive` can be dropped at any wait, so all of its progress is kept here.
struct Lines {
    input: BufReader<StdioReader>,
    output: AsyncRwTransport<RoleServer, Empty, StdioWriter>,
    line: Vec<u8>,
    /// What comes next is the rest of a line that was too long.
    is_skipping: bool,
    /// An error that is being written. Nothing more is read meanwhile.
    refusal: Option<JoinHandle<io::Result<()>>>,
    unsent: Backlog,
}

/// The messages that are waiting for the client to read them.
#[derive(Clone)]
struct Backlog {
    count: watch::Sender<usize>,
    scheduler: Scheduler,
}

impl Backlog {
    fn change(&self, change: fn(usize) -> usize) {
        self.count.send_modify(|count| {
            *count = change(*count);
            self.scheduler.set_paused(*count > UNSENT_BEFORE_CALLS_WAIT);
        });
    }
}

/// Counts one message as unsent, until it is written or given up.
struct Unsent(Backlog);

impl Unsent {
    fn new(backlog: &Backlog) -> Self {
        backlog.change(|count| count + 1);
        Self(backlog.clone())
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        self.0.change(|count| count - 1);
    }
}

impl Lines {
    /// Of a line that is too long, just enough to show that.
    async fn next_line(&mut self) -> Option<Vec<u8>> {
        loop {
            let room = MAX_MESSAGE_BYTES + 1 - self.line.len();
            (&mut self.input).take(room as u64).read_until(b'\n', &mut self.line).await.ok()?;
            let mut line = Some(std::mem::take(&mut self.line)).filter(|it| !it.is_empty())?;
            let has_ended = line.pop_if(|last| *last == b'\n').is_some();
            if !std::mem::replace(&mut self.is_skipping, !has_ended) {
                return Some(line);
            }
        }
    }
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let unsent = Unsent::new(&self.unsent);
        let send = self.output.send(message);
        async move {
            let _unsent = unsent;
            send.await
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Some(refusal) = &mut self.refusal {
                let written = refusal.await;
                self.refusal = None;
                written.ok()?.ok()?;
            }
            let has_room = |&count: &usize| count <= UNSENT_BEFORE_READING_WAITS;
            _ = self.unsent.count.subscribe().wait_for(has_room).await;
            let line = self.next_line().await?;
            let json = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            let checked = message::check_size(&line);
            let error = match checked.map(|()| serde_json::from_slice(json)) {
                Ok(Ok(message)) => return Some(message),
                Ok(Err(_)) if json.trim_ascii().is_empty() => continue,
                Ok(Err(error)) if error.is_data() => {
                    ErrorData::invalid_request("This is not an MCP message.", None)
                }
                Ok(Err(error)) => ErrorData::parse_error(
                    format!("A message is a JSON object on one line: {error}"),
                    None,
                ),
                Err(advice) => ErrorData::invalid_request(advice, None),
            };
            let outline = Outline::of(json);
            if outline.wants_answer() {
                let refusal = ServerJsonRpcMessage::error(error, outline.id);
                self.refusal = Some(tokio::spawn(self.send(refusal)));
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.output.close().await
    }
}
