//! Turns what the user gave into a message.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use mortise_core::{Content, Event, Message, UserMessage};
use mortise_images::{MAX_SOURCE_BYTES, check_format, fit, is_image};
use mortise_text::{Decoded, Document, UTF_8, decode_declared};

use super::mentions::{has_image_name, locate, mentions};
use super::{Accept, Library, Skill, files, front_matter, templates};

/// For the text of one file, or of piped input. It is twice the largest context window.
pub const MAX_INPUT_BYTES: usize = 8 << 20;

/// With all its attachments. Anthropic takes no larger request.
const MAX_PROMPT_BYTES: usize = 32 << 20;

#[derive(Clone, Debug, Default)]
pub struct Input {
    /// As typed. A leading `/template` or `/skill:NAME` is expanded, and each `@path` that names a
    /// file which tools may read is attached.
    pub text: String,
    /// Files that the user named outright, which must be there. One may be a pipe.
    pub files: Vec<PathBuf>,
    /// Text, a document or an image. It is data, so nothing in it is expanded.
    pub piped: Vec<u8>,
    /// PNG, JPEG, GIF or WebP files. Like any image, each is checked and scaled to fit.
    pub images: Vec<Vec<u8>>,
}

/// A template or a skill, which a prompt can start with after a slash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PromptCommand {
    pub name: String,
    pub description: String,
    pub argument_hint: String,
    pub is_skill: bool,
}

impl From<&str> for Input {
    fn from(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl Input {
    /// Whether composing it may read a file or decode an image.
    pub fn may_block(&self) -> bool {
        !self.files.is_empty()
            || !self.images.is_empty()
            || is_image(&self.piped)
            || Document::starting(&self.piped).is_some()
            || self.text.contains('@')
    }

    /// Text, a document or an image, to its end or to one byte past the limit for its kind.
    pub fn read(source: impl Read) -> io::Result<Vec<u8>> {
        read_named(Path::new(""), source)
    }
}

fn read_named(name: &Path, mut source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.by_ref().take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    let limit = match Document::of(name, &bytes) {
        _ if is_image(&bytes) => MAX_SOURCE_BYTES,
        Some(_) => Document::MAX_BYTES,
        None => MAX_INPUT_BYTES,
    };
    if bytes.len() > MAX_INPUT_BYTES {
        source.take((limit - MAX_INPUT_BYTES) as u64).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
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
        let workspace = &self.files.workspace;
        for name in &input.files {
            let path = workspace.join(name);
            let real = self.files.named(&locate(&path).unwrap_or(path));
            let attached = real.and_then(|real| self.attach(name, &real, Accept::Any));
            add(attached.with_context(|| format!("cannot attach {}", name.display()))?)?;
        }
        let mut attached: HashSet<_> = input.files.into_iter().map(Ok).collect();
        for mention in mentions(&input.text, workspace).filter(|it| attached.insert(it.clone())) {
            let (Ok(name) | Err(name)) = &mention;
            let real = match &mention {
                Ok(name) => self.files.granted(&workspace.join(name)),
                Err(_) => Err(anyhow!("there is no such file")),
            };
            let blocks = real.and_then(|real| self.attach(name, &real, Accept::Regular));
            add(self.files.or_warn(name, blocks).unwrap_or_default())?;
        }
        add(self.piped(input.piped)?)?;
        for (number, bytes) in (1..).zip(input.images) {
            let name = format!("image {number}");
            add(self.image(&name, &bytes).with_context(|| format!("cannot use {name}"))?)?;
        }

        content.retain(|block| !matches!(block, Content::Text { text } if text.trim().is_empty()));
        ensure!(!content.is_empty(), "the prompt is empty");
        Ok(Message::User(UserMessage { content, plugin: None }))
    }

    pub fn commands(&self, skills: &[Skill]) -> Vec<PromptCommand> {
        let templates = self.templates().into_iter().filter_map(|(name, path)| {
            let text = self.files.text(&path).ok()?;
            let front_matter::Document { mut fields, body } = front_matter::parse(&text);
            let first_line = || body.lines().next().unwrap_or_default().to_owned();
            let description = fields.remove("description").unwrap_or_else(first_line);
            let argument_hint = fields.remove("argument-hint").unwrap_or_default();
            Some(PromptCommand { name, description, argument_hint, is_skill: false })
        });
        let skills = skills.iter().map(|skill| PromptCommand {
            name: format!("skill:{}", skill.name),
            description: skill.description.clone(),
            argument_hint: String::new(),
            is_skill: true,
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
            .and_then(|text| templates::fill(front_matter::parse(&text).body, rest.trim()));
        filled.with_context(|| format!("cannot use the template {}", path.display()))
    }

    fn attach(&self, name: &Path, real: &Path, accept: Accept) -> Result<Vec<Content>> {
        let bytes = read_named(name, files::open(real, accept)?)?;
        if is_image(&bytes) {
            let label = Content::text(format!("<file name={name:?}/>"));
            return Ok([vec![label], self.image(&name.to_string_lossy(), &bytes)?].concat());
        }
        ensure!(!(bytes.is_empty() && has_image_name(name)), "it is empty; save or fetch it again");
        check_format(&bytes)?;
        let file = |attributes: &str, text: &str| {
            vec![Content::text(format!("<file name={name:?}{attributes}>\n{text}\n</file>"))]
        };
        match Document::of(name, &bytes).map(|kind| (kind, self.document(bytes.clone()))) {
            // A notebook that is not valid is still text.
            None | Some((Document::Notebook, Err(_))) => {}
            Some((_, text)) => return Ok(file("", text?.trim_end())),
        }
        files::check_size(&bytes, MAX_INPUT_BYTES)?;
        let Decoded { text, encoding, .. } = text(&bytes)?;
        let named = (encoding != UTF_8).then(|| format!(" encoding={:?}", encoding.name()));
        Ok(file(&named.unwrap_or_default(), &text))
    }

    fn document(&self, bytes: Vec<u8>) -> Result<String> {
        let text = (self.files.filter)(Document::COMMAND, bytes, MAX_INPUT_BYTES + 1)?;
        ensure!(
            text.len() <= MAX_INPUT_BYTES,
            "its text is over {}; let the model read it with its tools",
            files::size(MAX_INPUT_BYTES)
        );
        Ok(decode_declared(&text, Some(UTF_8)).text.into())
    }

    fn piped(&self, bytes: Vec<u8>) -> Result<Vec<Content>> {
        const FAILED: &str = "cannot use the piped input";
        if is_image(&bytes) {
            return self.image("the piped image", &bytes).context(FAILED);
        }
        check_format(&bytes).context(FAILED)?;
        if Document::starting(&bytes).is_some() {
            return Ok(vec![Content::text(self.document(bytes).context(FAILED)?)]);
        }
        ensure!(
            bytes.len() <= MAX_INPUT_BYTES,
            "the piped input is over {}; put it in a file for the model to read with its tools",
            files::size(MAX_INPUT_BYTES)
        );
        let Decoded { text, encoding, .. } = text(&bytes).context(FAILED)?;
        let note = (encoding != UTF_8 && !text.trim().is_empty())
            .then(|| format!("[The piped input is in {}.]", encoding.name()));
        Ok([text.into_owned()].into_iter().chain(note).map(Content::text).collect())
    }

    /// The user gets the same note as the model, of an image that was scaled or cut.
    fn image(&self, name: &str, bytes: &[u8]) -> Result<Vec<Content>> {
        let content = fit(bytes)?;
        if let Some(Content::Text { text: note }) = content.first() {
            (self.files.observer)(Event::Warning(&format!(
                "{name}: {}",
                note.trim_matches(['[', ']'])
            )));
        }
        Ok(content)
    }
}

/// Of what is neither an image nor a document.
fn text(bytes: &[u8]) -> Result<Decoded<'_>> {
    files::decode(bytes).context(
        "it is not text, a PDF or a spreadsheet, nor a PNG, JPEG, GIF or WebP image; convert it to one of those",
    )
}
