//! Serves an editor over the Agent Client Protocol, at version 1, on standard input and output.
//!
//! Each of the editor's sessions has a driver of its own. What that driver tells goes straight out
//! through the session's `Feed`. What needs an answer or a decision goes to its `Thread`.

mod calls;
mod diff;
mod feed;
mod mcp;
mod prompt;
mod questions;
mod server;
mod settings;
mod thread;
mod wire;

use std::pin::pin;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use mortise::{Home, Setup};
use mortise_tui::outlet::stdout;

use crate::server::Server;

/// Serves until the editor goes away or `stop` returns, and then aborts whatever runs. Each session
/// starts from `setup`, in the directory that the editor names. Gives what `stop` gave.
pub async fn serve<T>(home: &Home, setup: Setup, stop: impl Future<Output = T>) -> Option<T> {
    let server = Server::new(home, setup);
    let mut incoming = wire::read();
    let mut sessions = FuturesUnordered::new();
    let mut stop = pin!(stop);
    let stopped_by = loop {
        let next = async {
            stdout().room_to_respond().await;
            incoming.recv().await
        };
        tokio::select! {
            biased;
            value = &mut stop => break Some(value),
            () = stdout().failed() => break None,
            Some(()) = sessions.next() => {}
            message = next => match message {
                Some(message) => sessions.extend(server.receive(message).map(|it| server.run(it))),
                None => break None,
            },
        }
    };
    server.close();
    while sessions.next().await.is_some() {}
    stopped_by
}
