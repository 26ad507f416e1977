//! Asking the user for a grant.

use std::mem::discriminant;
use std::sync::Arc;

use async_trait::async_trait;

use crate::ToolCall;

/// A front end that can put a question to the user. It gets one question at a time, and one whose
/// call is stopped is dropped.
///
/// ```
/// use mortise_core::{Answer, Approver, Question};
///
/// /// Lets tools reach one host, and nothing else that they lack.
/// struct OnlyDocs;
///
/// #[async_trait::async_trait]
/// impl Approver for OnlyDocs {
///     async fn ask(&self, question: &Question) -> Answer {
///         let is_docs = question.wanted.iter().all(|it| it.capability.starts_with("net:docs.rs:"));
///         if is_docs { Answer::Run } else { Answer::No }
///     }
///
///     fn warn(&self, message: &str) {
///         eprintln!("{message}");
///     }
/// }
/// ```
#[async_trait]
pub trait Approver: Send + Sync {
    async fn ask(&self, question: &Question) -> Answer;

    /// Tells the user that their answer could not be carried out in full.
    fn warn(&self, message: &str);

    /// Puts a plugin's or a server's question, so that it cannot pass for one of Mortise's. `None`
    /// cancels it.
    async fn inquire(&self, _inquiry: &Inquiry) -> Option<InquiryReply> {
        None
    }
}

/// A plugin's or an MCP server's question. All but `from` is its own text, and no answer grants anything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inquiry {
    pub from: Inquirer,
    pub text: String,
    /// With none, it asks for text.
    pub options: Vec<String>,
}

/// By its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Inquirer {
    Plugin(String),
    Server(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InquiryReply {
    /// A place in [`Inquiry::options`].
    Option(usize),
    Text(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Question {
    pub plugin: String,
    pub tool: String,
    /// The call that asks, with its id, its parent's, and its arguments as hooks left them. A hook
    /// asks with none.
    pub call: Option<Arc<ToolCall>>,
    pub wanted: Vec<Wanted>,
    /// A yes cannot be remembered, so offer only `Once` and `No`.
    pub once_only: bool,
    /// Why it is asked, if the call does not show that.
    pub occasion: Option<String>,
    /// A script that a yes would run outside the jail. Show all of it.
    pub command: Option<String>,
    /// A lasting yes holds for all the bundled tools.
    pub is_shared: bool,
    /// The capability for the directory around what is wanted, if that is on offer.
    pub directory: Option<String>,
    /// What is wanted is a hidden `.env` file, which programs could see as empty.
    pub can_be_empty: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wanted {
    pub capability: String,
    /// The default protection that a yes would lift, or what else it would give.
    pub warning: Option<String>,
}

/// One that the question does not offer counts as `No`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    No,
    /// With a reason, which the model is told.
    NoBecause(String),
    /// For this call.
    Once,
    /// Until Mortise exits.
    Run,
    /// Stored, for this exact plugin or for the bundled ones.
    Always,
    /// [`Question::directory`], until Mortise exits.
    DirectoryForRun,
    /// [`Question::directory`], stored.
    DirectoryAlways,
    /// Programs see the file as empty. This is stored.
    Empty,
}

impl Question {
    /// The answers on offer, from the narrowest yes to no. A reason is left for the user to give.
    pub fn answers(&self) -> Vec<Answer> {
        let has_directory = self.directory.is_some();
        let answers = [
            (Answer::Once, true),
            (Answer::Run, !self.once_only),
            (Answer::Always, !self.once_only),
            (Answer::DirectoryForRun, has_directory),
            (Answer::DirectoryAlways, has_directory),
            (Answer::Empty, self.can_be_empty),
            (Answer::NoBecause(String::new()), self.call.is_some()),
            (Answer::No, true),
        ];
        answers
            .into_iter()
            .filter_map(|(answer, is_offered)| is_offered.then_some(answer))
            .collect()
    }

    pub fn offers(&self, answer: &Answer) -> bool {
        self.answers().iter().any(|offered| discriminant(offered) == discriminant(answer))
    }
}
