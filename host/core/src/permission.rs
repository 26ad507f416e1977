//! Asking the user for a grant.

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
}

#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    pub plugin: String,
    pub tool: String,
    /// The call that asks, with its id, its parent's, and its arguments as hooks left them. A hook
    /// asks with none.
    pub call: Option<Arc<ToolCall>>,
    pub wanted: Vec<Wanted>,
    /// A yes cannot be remembered, so offer only `Once` and `No`.
    pub once_only: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wanted {
    pub capability: String,
    /// The default protection that a yes would lift, or what else it would give.
    pub warning: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    No,
    /// For this call.
    Once,
    /// Until Mortise exits.
    Run,
    /// Stored, for this exact plugin.
    Always,
}
