//! What the user sent from the editor, as a prompt.

use agent_client_protocol_schema::v1::{ContentBlock, EmbeddedResourceResource, ResourceLink};
use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use mortise::{Input, MAX_INPUT_BYTES};
use url::Url;

/// What the editor embeds is data, so no `@path` or `/command` in it takes effect.
pub fn input(blocks: Vec<ContentBlock>) -> Result<Input> {
    let mut input = Input::default();
    let mut follows_name = false;
    for block in blocks {
        let (words, is_name) = match block {
            ContentBlock::Text(block) => (block.text, false),
            ContentBlock::ResourceLink(link) => (mention(link), true),
            ContentBlock::Resource(block) => (embed(block.resource, &mut input)?, true),
            ContentBlock::Image(image) => {
                input.images.push(decode(&image.data)?);
                continue;
            }
            _ => bail!("a prompt can hold text, images and files, but no sound"),
        };
        // A name must not run into its neighbours.
        let is_joined = input.text.ends_with(|c: char| !c.is_whitespace())
            && words.starts_with(|c: char| !c.is_whitespace());
        if is_joined && (is_name || follows_name) {
            input.text.push(' ');
        }
        input.text += &words;
        follows_name = is_name;
    }
    Ok(input)
}

/// A file is named as the user would type it, so it is attached if tools may read it.
fn mention(ResourceLink { uri, .. }: ResourceLink) -> String {
    let url = Url::parse(&uri).ok().filter(|url| url.scheme() == "file");
    match url.as_ref().and_then(|url| Some((url.to_file_path().ok()?, url.fragment()))) {
        Some((path, lines)) => {
            let path = path.to_string_lossy().replace('"', "\\\"");
            format!("@\"{path}\"{}", lines.map(|it| format!(" ({it})")).unwrap_or_default())
        }
        None => format!("<{uri}>"),
    }
}

/// Gives the name that stands for it in the text.
fn embed(resource: EmbeddedResourceResource, input: &mut Input) -> Result<String> {
    let (uri, text) = match resource {
        EmbeddedResourceResource::TextResourceContents(it) => (it.uri, it.text),
        EmbeddedResourceResource::BlobResourceContents(it) => {
            let bytes = decode(&it.blob)?;
            if it
                .mime_type
                .is_some_and(|kind| kind.starts_with("image/") && !kind.ends_with("+xml"))
            {
                input.images.push(bytes);
                return Ok(format!("<{}>", it.uri));
            }
            let text = String::from_utf8(bytes).ok().with_context(|| {
                format!("{} is neither text nor an image; name its path instead", it.uri)
            })?;
            (it.uri, text)
        }
        _ => bail!("embedded context must be text or an image"),
    };
    input.piped.extend(format!("<file name={uri:?}>\n{text}\n</file>\n").into_bytes());
    ensure!(
        input.piped.len() <= MAX_INPUT_BYTES,
        "the attached text is over {} MiB; let the model read large files with its tools",
        MAX_INPUT_BYTES >> 20
    );
    Ok(format!("<{uri}>"))
}

fn decode(data: &str) -> Result<Vec<u8>> {
    BASE64_STANDARD.decode(data).context("an attachment's data is not Base64")
}
