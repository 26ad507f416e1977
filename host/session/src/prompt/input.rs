//! Turns what the user gave into a message.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use mortise_core::{Content, MAX_IMAGE_BYTES, Message, UserMessage};

use super::{Accept, Library, Skill, files, front_matter, templates};

/// For one file, or for piped input. As text it is twice the largest context window.
pub const MAX_INPUT_BYTES: usize = 8 << 20;

/// With all its attachments. Anthropic takes no larger request.
const MAX_PROMPT_BYTES: usize = 32 << 20;

/// No path is longer, so the search for the end of one stops here.
const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone, Debug, Default)]
pub struct Input {
    /// As typed. A leading `/template` or `/skill:NAME` is expanded, and each `@path` that names a
    /// file which tools may read is attached.
    pub text: String,
    /// Files that the user named outright, which must be there. One may be a pipe.
    pub files: Vec<PathBuf>,
    /// Text or an image. It is data, so nothing in it is expanded.
    pub piped: Vec<u8>,
    /// Each is checked, since one that a server refuses would spoil every later request.
    pub images: Vec<Vec<u8>>,
}

/// Something that a prompt can start with, after a slash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub name: String,
    pub description: String,
    pub argument_hint: String,
}

impl From<&str> for Input {
    fn from(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl Library {
    pub fn compose(&self, input: Input, skills: &[Skill]) -> Result<Message> {
        let (mut content, mut bytes) = (Vec::new(), 0);
        let mut add = |blocks: Vec<Content>| {
            for block in blocks {
                let (Content::Text { text: data } | Content::Image { data, .. }) = &block;
                bytes += data.len();
                content.push(block);
            }
            ensure!(
                bytes <= MAX_PROMPT_BYTES,
                "the prompt is over {} with its attachments; let the model read large files with its tools",
                files::size(MAX_PROMPT_BYTES)
            );
            Ok(())
        };
        add(vec![Content::text(self.expand(input.text.trim(), skills)?)])?;
        for name in &input.files {
            let real = self.files.named(&self.files.workspace.join(name));
            let attached = real.and_then(|real| attach(name, &real, Accept::Any));
            add(attached.with_context(|| format!("cannot attach {}", name.display()))?)?;
        }
        let mut attached: HashSet<_> = input.files.into_iter().collect();
        for name in self.mentions(&input.text).filter(|name| attached.insert(name.clone())) {
            let real = self.files.granted(&self.files.workspace.join(&name));
            let blocks = real.and_then(|real| attach(&name, &real, Accept::Regular));
            add(self.files.or_warn(&name, blocks).unwrap_or_default())?;
        }
        ensure!(
            input.piped.len() <= MAX_INPUT_BYTES,
            "the piped input is over {}; put it in a file for the model to read with its tools",
            files::size(MAX_INPUT_BYTES)
        );
        add(vec![block(input.piped).context("cannot use the piped input")?])?;
        for (number, bytes) in (1..).zip(input.images) {
            add(vec![image(bytes).with_context(|| format!("cannot use image {number}"))?])?;
        }

        content.retain(|block| !matches!(block, Content::Text { text } if text.trim().is_empty()));
        ensure!(!content.is_empty(), "the prompt is empty");
        Ok(Message::User(UserMessage { content }))
    }

    pub fn commands(&self, skills: &[Skill]) -> Vec<Command> {
        let templates = self.templates().into_iter().filter_map(|(name, path)| {
            let text = self.files.text(&path).ok()?;
            let front_matter::Document { mut fields, body } = front_matter::parse(&text).ok()?;
            let first_line = || body.lines().next().unwrap_or_default().to_owned();
            let description = fields.remove("description").unwrap_or_else(first_line);
            let argument_hint = fields.remove("argument-hint").unwrap_or_default();
            Some(Command { name, description, argument_hint })
        });
        let skills = skills.iter().map(|skill| Command {
            name: format!("skill:{}", skill.name),
            description: skill.description.clone(),
            argument_hint: String::new(),
        });
        templates.chain(skills).collect()
    }

    /// Text that starts with a slash and names no template is left alone: it may be a path.
    fn expand(&self, text: &str, skills: &[Skill]) -> Result<String> {
        let Some(command) = text.strip_prefix('/') else { return Ok(text.into()) };
        let (name, rest) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
        if let Some(name) = name.strip_prefix("skill:") {
            let skill = skills.iter().find(|skill| skill.name.eq_ignore_ascii_case(name));
            let skill = skill.with_context(|| format!("there is no skill named `{name}`"))?;
            return self.invoke(skill, rest.trim());
        }
        let mut templates = self.templates().into_iter();
        let Some((_, path)) = templates.find(|(known, _)| known.eq_ignore_ascii_case(name)) else {
            return Ok(text.into());
        };
        let filled = (self.files.text(&path))
            .and_then(|text| templates::fill(front_matter::parse(&text)?.body, rest.trim()));
        filled.with_context(|| format!("cannot use the template {}", path.display()))
    }

    /// The files named as `@path` or `@"a path"`, with or without punctuation after it.
    fn mentions(&self, text: &str) -> impl Iterator<Item = PathBuf> {
        let mut end = 0;
        text.match_indices('@').filter_map(move |(at, _)| {
            let before = text[..at].chars().next_back();
            if at < end || before.is_some_and(|c| !c.is_whitespace() && c != '(') {
                return None;
            }
            let near = &text[at + 1..text.floor_char_boundary(at + MAX_PATH_BYTES)];
            let (word, rest) = templates::first_word(near);
            end = at + 1 + near.len() - rest.len();
            let bare = word.trim_end_matches(|c: char| !c.is_alphanumeric());
            let mut names = [&word, bare].into_iter();
            names.find(|name| self.files.workspace.join(name).is_file()).map(PathBuf::from)
        })
    }
}

fn attach(name: &Path, real: &Path, accept: Accept) -> Result<Vec<Content>> {
    Ok(match block(files::read_bytes(real, MAX_INPUT_BYTES, accept)?)? {
        Content::Text { text } => {
            vec![Content::text(format!("<file name={name:?}>\n{text}\n</file>"))]
        }
        image => vec![Content::text(format!("<file name={name:?}/>")), image],
    })
}

fn block(bytes: Vec<u8>) -> Result<Content> {
    if image_kind(&bytes).is_some() {
        image(bytes)
    } else {
        files::decode(bytes).map(Content::text)
    }
}

fn image_kind(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("png"),
        [0xff, 0xd8, 0xff, ..] => Some("jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("webp"),
        _ => None,
    }
}

fn image(bytes: Vec<u8>) -> Result<Content> {
    let kind = image_kind(&bytes).context("it is not PNG, JPEG, GIF or WebP")?;
    ensure!(
        bytes.len() <= MAX_IMAGE_BYTES,
        "the image is over {} KiB; scale it down",
        MAX_IMAGE_BYTES >> 10
    );
    Ok(Content::Image { data: BASE64_STANDARD.encode(bytes), mime_type: format!("image/{kind}") })
}
