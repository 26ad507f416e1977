//! One client, which started this process.

use anyhow::{Context, Result};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::io::stdio_pipes;

use crate::{MAX_MESSAGE_BYTES, Server};

/// Returns when standard input has ended.
pub async fn serve_stdio(server: Server) -> Result<()> {
    let (input, output) = stdio_pipes();
    let transport = AsyncRwTransport::new_server(input, output);
    match server.serve(transport.with_max_line_length(MAX_MESSAGE_BYTES)).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        service => _ = service.context("the client's first message is wrong")?.waiting().await?,
    }
    Ok(())
}
