//! Starts each MCP server.

use anyhow::Result;
use mortise::servers::Download;
use mortise::{McpTransport, Mortise};

use super::{Mark, Report};
use crate::commands::servers::summary;

pub(super) async fn check(report: &mut Report, mortise: &Mortise, offline: bool) -> Result<()> {
    for server in mortise.catalog().servers() {
        let name = server.description().name();
        if offline && matches!(server.description().transport, McpTransport::Http(_)) {
            report.line(Mark::Note, "mcp", &format!("{name}: not tried, because of --offline"))?;
            continue;
        }
        match mortise.start_server(server, Download::Ask).await {
            Ok(news) => {
                report.line(Mark::Ok, "mcp", &format!("{name}: {}", summary(mortise, server)))?;
                news.iter().try_for_each(|news| report.line(Mark::Note, "mcp", news))?;
            }
            Err(error) => report.line(Mark::Failed, "mcp", &format!("{name}: {error:#}"))?,
        }
    }
    Ok(())
}
