//! From a server's content to text and images.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mortise_sandbox::{Block, Image};
use serde_json::Value;

/// Takes content blocks, or the contents of a resource.
pub fn blocks<'a>(content: impl IntoIterator<Item = &'a Value>) -> Vec<Block> {
    content.into_iter().map(block).collect()
}

fn block(content: &Value) -> Block {
    let field = |name: &str| content[name].as_str();
    let media_type = field("mimeType").unwrap_or("data");
    if content["resource"].is_object() {
        return block(&content["resource"]);
    }
    if let Some(text) = field("text") {
        return Block::Text(text.into());
    }
    let Some(encoded) = field("data").or(field("blob")) else {
        let about = [field("uri"), field("name"), field("description")].into_iter().flatten();
        return Block::Text(format!("[A resource: {}]", about.collect::<Vec<_>>().join(", ")));
    };
    let is_image = field("type") == Some("image") || media_type.starts_with("image/");
    match BASE64_STANDARD.decode(encoded) {
        Ok(data) if is_image => Block::Image(Image { media_type: media_type.into(), data }),
        Ok(data) => Block::Text(match String::from_utf8(data) {
            Ok(text) if media_type.starts_with("text/") || media_type.ends_with("json") => text,
            _ => format!("[Left out: {media_type:.100}, which is neither text nor an image.]"),
        }),
        Err(_) => Block::Text(format!("[Left out: {media_type:.100}, which is not Base64.]")),
    }
}
