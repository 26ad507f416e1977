//! The editor's MCP servers.

use agent_client_protocol_schema::v1::{self as acp, Error, ErrorCode};
use mortise::{McpEndpoint, McpProgram, McpServer, McpTransport};

use crate::wire::error;

pub fn server(server: acp::McpServer) -> Result<McpServer, Error> {
    match server {
        acp::McpServer::Stdio(acp::McpServerStdio { name, command, args, env, .. }) => {
            let command = command.to_string_lossy().into_owned();
            let env = env.into_iter().map(|it| (it.name, it.value)).collect();
            let program = McpProgram { command, args, env, ..McpProgram::default() };
            Ok(McpServer::new(&name, McpTransport::Stdio(program)))
        }
        acp::McpServer::Http(acp::McpServerHttp { name, url, headers, .. }) => {
            let headers = headers.into_iter().map(|it| (it.name, it.value)).collect();
            let endpoint = McpEndpoint { url, headers, ..McpEndpoint::default() };
            Ok(McpServer::new(&name, McpTransport::Http(endpoint)))
        }
        _ => Err(error(
            ErrorCode::InvalidParams,
            "an MCP server must use stdio or streamable HTTP; turn off the one that does not",
        )),
    }
}
