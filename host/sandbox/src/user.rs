//! `mortise:plugin/user`: a plugin's questions, notices and status item.

use std::time::Duration;

use mortise_core::{Event, Inquirer, Inquiry, InquiryReply};

use crate::bindings::user::{self, NoAnswer};
use crate::guest::Guest;

const MAX_QUESTION_CHARACTERS: usize = 2000;
const MAX_OPTIONS: usize = 256;
/// Also for a status item.
const MAX_OPTION_CHARACTERS: usize = 200;
const MAX_NOTICE_CHARACTERS: usize = 4000;
/// Notices and changes of status, for one instance. A loop could otherwise bury the conversation.
const MAX_SHOWN: usize = 1000;

/// How much of the user's attention an instance has had.
#[derive(Default)]
pub(crate) struct Attention {
    /// After that it asks nothing more, so a loop cannot hold the user.
    is_cancelled: bool,
    shown: usize,
}

impl Guest {
    async fn ask(
        &mut self,
        question: &str,
        options: Vec<String>,
        seconds: Option<u32>,
    ) -> Result<InquiryReply, NoAnswer> {
        if !self.gate.rights.can_ask() {
            return Err(NoAnswer::NobodyThere);
        }
        if self.attention.is_cancelled {
            return Err(NoAnswer::Cancelled);
        }
        let deadline = seconds.map(|it| format!(" (closes in {it} s)")).unwrap_or_default();
        let inquiry = Inquiry {
            from: Inquirer::Plugin(self.gate.asker.plugin.name.clone()),
            text: format!("{question:.MAX_QUESTION_CHARACTERS$}{deadline}"),
            options,
        };
        let limit = seconds.map_or(Duration::MAX, |it| Duration::from_secs(it.into()));
        let reply = tokio::time::timeout(limit, self.gate.inquire(&inquiry)).await;
        let reply = reply.map_err(|_| NoAnswer::TimedOut)?;
        self.attention.is_cancelled = reply.is_none();
        reply.ok_or(NoAnswer::Cancelled)
    }

    fn may_show(&mut self) -> bool {
        self.attention.shown += 1;
        self.attention.shown <= MAX_SHOWN
    }
}

impl user::Host for Guest {
    async fn confirm(&mut self, question: String, seconds: Option<u32>) -> Result<bool, NoAnswer> {
        // The safe one is first, where a dialog starts.
        let reply = self.ask(&question, vec!["No".into(), "Yes".into()], seconds).await?;
        Ok(reply == InquiryReply::Option(1))
    }

    async fn choose(
        &mut self,
        question: String,
        options: Vec<String>,
        seconds: Option<u32>,
    ) -> Result<u32, NoAnswer> {
        if !(1..=MAX_OPTIONS).contains(&options.len()) {
            return Err(NoAnswer::Invalid(format!("a choice has 1 to {MAX_OPTIONS} options")));
        }
        let options = options.iter().map(|it| format!("{it:.MAX_OPTION_CHARACTERS$}")).collect();
        match self.ask(&question, options, seconds).await? {
            InquiryReply::Option(place) => place.try_into().map_err(|_| NoAnswer::Cancelled),
            InquiryReply::Text(_) => Err(NoAnswer::Cancelled),
        }
    }

    async fn input(&mut self, question: String, seconds: Option<u32>) -> Result<String, NoAnswer> {
        match self.ask(&question, Vec::new(), seconds).await? {
            InquiryReply::Text(text) => Ok(text),
            InquiryReply::Option(_) => Err(NoAnswer::Cancelled),
        }
    }

    fn notify(&mut self, text: String) {
        if self.may_show() {
            let text = &format!("{text:.MAX_NOTICE_CHARACTERS$}");
            (self.gate.run.observer)(Event::Notice { plugin: &self.gate.asker.plugin.name, text });
        }
    }

    fn set_status(&mut self, text: Option<String>) {
        if self.may_show() {
            let text = text.map(|text| format!("{text:.MAX_OPTION_CHARACTERS$}"));
            let plugin = &self.gate.asker.plugin.name;
            (self.gate.run.observer)(Event::Status { plugin, text: text.as_deref() });
        }
    }
}
