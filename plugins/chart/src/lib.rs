//! `chart`. A query's rows become [`data::Data`], which is drawn as text, or laid out as a
//! [`scene::Scene`] for SVG or PNG.

mod axis;
mod data;
mod layout;
mod raster;
mod scene;
mod svg;
mod text;

use std::path::Path;

use mortise_sdk::sql::Answer;
use mortise_sdk::{Output, Result, bail, tool};
use querying::Destination;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::data::{Data, MAX_ROWS};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Args {
    /// A bound name, or a path
    database: String,
    /// One SELECT of a label and one or more numbers, or of a label, a series' name and a number
    query: String,
    /// For $1, $2…
    #[schemars(extend("items" = { "type": ["string", "number", "boolean", "null"] }))]
    params: Option<Vec<serde_json::Value>>,
    /// More names or paths, to join
    attach: Option<Vec<String>>,
    /// bar by default
    kind: Option<Kind>,
    /// Shown above it
    title: Option<String>,
    /// The .svg or .png file to write
    save_to: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    #[default]
    Bar,
    Line,
}

#[derive(Clone, Copy)]
enum Picture {
    Svg,
    Png,
}

/// Draws a query as bars or lines. The user sees a text version, and saveTo also writes a picture. Up to 8 series, and 60 labels for bars. Example: {"database":"sales","query":"SELECT substr(date, 1, 7) AS month, sum(qty) AS units FROM orders GROUP BY 1","kind":"line","saveTo":"units.png"}
#[tool(needs = ["sql:*", "write:*", "env:HOME"], writes_with = "saveTo")]
fn chart(Args { database, query, params, attach, kind, title, save_to }: Args) -> Result<Output> {
    let picture = save_to.as_deref().map(Picture::of).transpose()?;
    let query = querying::query(&database, query, params, attach)?;
    let Answer { rows, warnings } = query.first(MAX_ROWS)?;
    let data = Data::new(rows, kind.unwrap_or_default(), title.as_deref())?;
    let mut lines = vec![text::draw(&data)];

    if let Some((path, picture)) = save_to.as_deref().zip(picture) {
        let destination = Destination::start(path)?;
        let scene = layout::lay_out(&data);
        let (bytes, missing) = match picture {
            Picture::Svg => (svg::write(&scene).into_bytes(), String::new()),
            Picture::Png => raster::paint(&scene)?,
        };
        destination.draft.write(bytes)?;
        destination.commit()?;
        lines.push(format!("Saved {path}."));
        if !missing.is_empty() {
            lines.push(format!(
                "Its font lacks characters such as {missing:.8}. An SVG shows them."
            ));
        }
    }
    lines.extend(querying::texts(&query, warnings));
    Ok(Output::text(lines.join("\n")).with_details(&json!({ "isFigure": true })))
}

impl Picture {
    fn of(path: &str) -> Result<Self> {
        match Path::new(path).extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("svg") => Ok(Self::Svg),
            Some("png") => Ok(Self::Png),
            _ => bail!("saveTo must end in .svg or .png"),
        }
    }
}
