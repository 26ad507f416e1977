//! A history, and a place in it.

mod compacting;
mod entries;
mod places;
mod plugins;
mod window;

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use async_trait::async_trait;
use mortise_core::{
    Compaction, CompactionReason, History, Mend, Message, Model, Position, RunError, ThinkingLevel,
    Unanswered, Usage, json_line,
};

pub use self::compacting::ToSummarise;
pub use self::entries::StoredEntry;
pub use self::window::SessionWindow;
use crate::briefing::Briefings;
use crate::context::Context;
use crate::format::{Briefed, Entry, MAX_LINE_BYTES, Mended, ModelChange, Outline, ThinkingChange};
use crate::log::{Log, READ_BYTES};
use crate::replay::Branch;
use crate::scan::Scan;
use crate::tree::{Node, Tree};
use crate::{Briefing, CompactionSettings, Header, mend};

pub struct Session {
    pub compaction: CompactionSettings,
    /// Damage that was found and worked around. The caller takes these and tells the user.
    pub warnings: Vec<String>,
    header: Header,
    log: Log,
    tree: Tree,
    /// What the next entry follows.
    leaf: Option<usize>,
    context: Context,
    /// `None` until the branch has had a prompt.
    briefings: Option<Briefings>,
    choices: Choices,
}

/// What the user last chose on the current branch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Choices {
    /// The provider's name and the model's id.
    pub model: Option<(String, String)>,
    pub thinking: Option<ThinkingLevel>,
}

pub struct TreeMessage {
    pub id: String,
    /// The message before it.
    pub parent_id: Option<String>,
    /// It is on the branch that the conversation is on.
    pub is_current: bool,
    pub message: Message,
}

impl Session {
    /// Kept at `path` from its first entry on, or else only in memory.
    pub fn new(header: Header, path: Option<PathBuf>) -> Self {
        Self::assemble(Log::new(path, json_line(&header)), header, Tree::default())
    }

    /// Goes on from the file's last entry. A file that is missing or empty is given `fresh`.
    pub fn open(path: &Path, fresh: Header) -> Result<Self> {
        let open = || {
            let mut log = Log::lock(path)?;
            let mut scan = Scan::of(&log, |_| false)?;
            let aside = scan.torn_at.map(|start| log.set_aside(start)).transpose()?;
            if scan.header.is_none() {
                log.make_private()?;
                log.append(json_line(scan.header.insert(fresh)).as_bytes())?;
            } else if scan.lacks_newline {
                log.append(b"\n")?;
            }
            let mut session = Self::load(log, scan)?;
            session.warnings.extend(aside.map(|aside| {
                format!(
                    "the session ended in an unfinished line, which is now in {}",
                    aside.display()
                )
            }));
            anyhow::Ok(session)
        };
        open().with_context(|| format!("cannot open the session {}", path.display()))
    }

    /// For looking at or forking. The file is left as it is, and may be in use.
    pub fn peek(path: &Path) -> Result<Self> {
        let peek = || {
            let log = Log::peek(path)?;
            let scan = Scan::of(&log, |_| false)?;
            Self::load(log, scan)
        };
        peek().with_context(|| format!("cannot read the session {}", path.display()))
    }

    /// A new session that holds the current branch, and shares its scratch space.
    pub fn fork(&self, mut header: Header, path: Option<PathBuf>) -> Result<Self> {
        header.parent_session = self.path().map(|path| path.to_string_lossy().into_owned());
        header.scratch.clone_from(&self.header.scratch);
        let mut fork = Self::new(header, path);
        let (mut reader, mut batch) = (self.log.reader(), Vec::new());
        for at in self.tree.branch(self.leaf) {
            let Node { id, kind, span, .. } = &self.tree.nodes[at];
            let (line, start) = (reader.line(span)?, fork.log.length + batch.len() as u64);
            batch.extend([line.trim_end().as_bytes(), b"\n"].concat());
            let span = start..fork.log.length + batch.len() as u64;
            let node = Node { id: id.clone(), parent: fork.tree.last(), kind: *kind, span };
            fork.tree.add(node, serde_json::from_str::<Outline<'_>>(line)?.usage());
            if batch.len() >= READ_BYTES || Some(at) == self.leaf {
                fork.log.append(&std::mem::take(&mut batch))?;
            }
        }
        fork.move_to(fork.tree.last())?;
        Ok(Self { compaction: self.compaction, warnings: self.warnings.clone(), ..fork })
    }

    fn load(log: Log, scan: Scan) -> Result<Self> {
        let mut session = Self::assemble(log, scan.header.context("it is empty")?, scan.tree);
        if let Some(first) = scan.damaged.first() {
            let count = scan.damaged.len();
            session.warnings.push(format!(
                "the session has {count} damaged line(s), the first being line {first}; all the rest was read"
            ));
        }
        session.move_to(session.tree.last())?;
        Ok(session)
    }

    fn assemble(log: Log, header: Header, tree: Tree) -> Self {
        let (compaction, warnings, context, choices) = Default::default();
        Self {
            compaction,
            warnings,
            header,
            log,
            tree,
            leaf: None,
            context,
            briefings: None,
            choices,
        }
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn path(&self) -> Option<&Path> {
        self.log.path.as_deref()
    }

    pub fn usage(&self) -> Usage {
        self.tree.usage
    }

    /// The server's latest count, plus an estimate for what has come since.
    pub fn context_tokens(&self) -> u64 {
        self.context.tokens
    }

    pub fn choices(&self) -> &Choices {
        &self.choices
    }

    /// The provider and id of the model to go on with: the latest that was chosen, but for any that
    /// was asked and has never answered.
    pub fn model(&self) -> Option<(String, String)> {
        Branch::to(self.leaf, &self.tree, &self.log).standing_model()
    }

    /// Records whatever differs from the last time.
    pub fn choose(&mut self, choices: Choices) -> io::Result<()> {
        if let Some((provider, model_id)) = choices.model.clone()
            && choices.model != self.choices.model
        {
            let node = self.write(&Entry::ModelChange(ModelChange { provider, model_id }))?;
            if self.context.depends_on_model {
                self.move_to(Some(node))?;
            }
        }
        if choices.thinking != self.choices.thinking {
            let change = ThinkingChange { thinking_level: choices.thinking };
            self.write(&Entry::ThinkingLevelChange(change))?;
        }
        self.choices = choices;
        Ok(())
    }

    /// Records how things stand `now`, and gives the briefing for the system prompt. Once a model
    /// has answered under one, that one stays, and what has changed is added to the context.
    pub fn brief(&mut self, now: Briefing) -> io::Result<Briefing> {
        let is_first = self.briefings.is_none() || !self.context.is_answered;
        let is_known = self
            .briefings
            .as_ref()
            .is_some_and(|known| known.latest == now && (!is_first || known.first == now));
        if !is_known {
            let entry = Briefed { is_first, briefing: now };
            let node = self.write(&Entry::Briefing(&entry))?;
            let Briefed { briefing, .. } = entry;
            match &mut self.briefings {
                None => {
                    self.briefings = Some(Briefings { first: briefing.clone(), latest: briefing })
                }
                // The news of earlier changes has to go.
                Some(_) if is_first => self.move_to(Some(node))?,
                Some(known) => known.update(briefing, &mut self.context, node),
            }
        }
        Ok(self.briefings.as_ref().map(|known| known.first.clone()).unwrap_or_default())
    }

    /// The context as a person would read it: without the news of changes to the system prompt.
    pub fn conversation(&self) -> impl Iterator<Item = &Message> {
        self.readable().map(|(message, _)| message)
    }

    /// The same past its first `skipped` messages, with the details and receipts of results read
    /// from the history, since a context that was loaded has none.
    pub fn conversation_in_full(&self, skipped: usize) -> impl Iterator<Item = Message> {
        let mut reader = self.log.reader();
        self.readable().skip(skipped).map(move |(message, node)| {
            let mut message = message.clone();
            if let Message::ToolResult(shown) = &mut message
                && let Some(node) = node.map(|at| &self.tree.nodes[at])
                && let Ok(line) = reader.line(&node.span)
                && let Ok(Message::ToolResult(stored)) = node.kind.message(line)
            {
                shown.result.details = stored.result.details;
                shown.result.receipt = stored.result.receipt;
            }
            message
        })
    }

    /// The messages of the context that the user sent, which a summary and a plugin's are not.
    pub fn sent_by_user(&self) -> impl Iterator<Item = &Message> {
        let stored = self.readable().filter_map(|(message, node)| node.and(Some(message)));
        stored.filter(|message| matches!(message, Message::User(user) if user.plugin.is_none()))
    }

    /// Each message that a person would read, with its place in the tree.
    fn readable(&self) -> impl Iterator<Item = (&Message, Option<usize>)> {
        let all = self.context.messages.iter().zip(&self.context.sources);
        all.filter(|(_, source)| !source.is_note || source.node.is_none())
            .map(|(message, source)| (message, source.node))
    }

    /// Goes on from just after the entry `id`, or with `None` from the start. Nothing is deleted.
    pub fn branch(&mut self, id: Option<&str>) -> Result<()> {
        let find = |id| {
            self.tree.find(id).with_context(|| {
                format!("the session has no entry `{id}`; `mortise session tree` shows them")
            })
        };
        Ok(self.move_to(id.map(find).transpose()?)?)
    }

    pub fn leaf_id(&self) -> Option<&str> {
        Some(&self.tree.nodes[self.leaf?].id)
    }

    /// Every message of every branch, oldest first, each read when it is asked for.
    pub fn messages(&self) -> impl Iterator<Item = TreeMessage> {
        let (nodes, branch) = (&self.tree.nodes, self.tree.branch(self.leaf));
        let (mut reader, earlier) = (self.log.reader(), self.tree.earlier_messages());
        nodes.iter().enumerate().filter(|(_, node)| node.kind.is_message()).filter_map(
            move |(at, node)| {
                Some(TreeMessage {
                    message: node.kind.message(reader.line(&node.span).ok()?).ok()?,
                    id: node.id.clone(),
                    parent_id: earlier[at].map(|at| nodes[at].id.clone()),
                    is_current: branch.binary_search(&at).is_ok(),
                })
            },
        )
    }

    fn write(&mut self, entry: &Entry<'_>) -> io::Result<usize> {
        let id = self.tree.new_id();
        let line = entry.line(&id, self.leaf_id());
        if line.len() >= MAX_LINE_BYTES {
            let limit = MAX_LINE_BYTES >> 20;
            return Err(io::Error::other(format!(
                "a message is over {limit} MiB; send less at once"
            )));
        }
        let span = self.log.append(line.as_bytes())?;
        let (kind, usage) = entry.outline();
        Ok(*self.leaf.insert(self.tree.add(Node { id, parent: self.leaf, kind, span }, usage)))
    }

    fn move_to(&mut self, leaf: Option<usize>) -> io::Result<()> {
        let branch = Branch::to(leaf, &self.tree, &self.log);
        (self.context, self.briefings) = branch.context(&mut self.warnings)?;
        self.choices = branch.choices();
        self.leaf = leaf;
        Ok(())
    }

    /// What `--session` takes to find this session, as one word of a shell.
    fn argument(&self) -> Option<String> {
        let path = self.path()?;
        let is_id = self.header.id.bytes().all(|byte| byte.is_ascii_hexdigit());
        Some(if is_id && path.ends_with(self.header.file_name()) {
            self.header.id.clone()
        } else {
            format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
        })
    }
}

#[async_trait]
impl History for Session {
    fn context(&self) -> &[Message] {
        &self.context.messages
    }

    fn tokens(&self) -> u64 {
        self.context_tokens()
    }

    fn unanswered(&self) -> Unanswered {
        self.context.unanswered()
    }

    fn position(&self) -> Option<Position> {
        Some(Position {
            session: self.header.id.clone(),
            prompt: self.last_prompt_id()?.to_owned(),
            entry: self.leaf_id()?.to_owned(),
        })
    }

    fn id(&self) -> &str {
        &self.header.id
    }

    fn epoch(&self) -> &str {
        &self.context.epoch
    }

    fn append(&mut self, message: &Message) -> io::Result<()> {
        let node = self.write(&Entry::Message { message })?;
        self.context.push_measured(message.clone(), node);
        Ok(())
    }

    async fn sync(&mut self) -> io::Result<()> {
        self.log.sync().await
    }

    fn should_compact(&self, reason: CompactionReason, window: Option<u64>) -> bool {
        self.compaction.plan(&self.context, reason, window).is_some()
    }

    async fn compact(
        &mut self,
        model: &dyn Model,
        reason: CompactionReason,
        focus: &str,
    ) -> Result<Compaction, RunError> {
        self.compact_with(model, reason, focus, None).await
    }

    fn mended(&self, mends: &[Mend]) -> Option<Vec<Message>> {
        let mut messages = self.context.messages.clone();
        mend::apply(mends, &mut messages, &self.context.sources).then_some(messages)
    }

    fn mend(&mut self, mends: &[Mend]) -> io::Result<()> {
        self.write(&Entry::Mend(Mended { left_out: mends.into() }))?;
        self.context.mend(mends);
        Ok(())
    }

    fn note_refusal(&mut self) -> io::Result<Option<String>> {
        self.write(&Entry::Refusal)?;
        self.context.is_refused = true;
        Ok(self.argument().map(|session| format!("mortise --session {session} -p /compact")))
    }
}
