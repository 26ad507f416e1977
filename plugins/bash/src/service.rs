//! The commands that this call answers for its native programs: `tool`, and real bash's way to jobs.

use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use bstr::ByteSlice;
use mortise_sdk::process::Channel;
use mortise_sdk::served::{Invocation, Service, StandardStream};

use crate::jobs::handover;
use crate::paths::base_name;
use crate::runtime::{self, Task};
use crate::stream::Stream;
use crate::tool::{self, Caller, Mentions};

/// Each takes a few of the call's 512 handles. More wait for their turn.
const MAX_ANSWERS: usize = 64;

const STREAMS: [StandardStream; 3] =
    [StandardStream::Input, StandardStream::Output, StandardStream::Error];

pub struct Server {
    service: Service,
    waiting: Rc<Channel>,
    mentions: Option<Mentions>,
}

impl Server {
    /// `None` if there is nothing to serve.
    pub fn start(mentions: Option<Mentions>, has_jobs: bool) -> Result<Option<Self>, String> {
        let tool = mentions.as_ref().map(|_| tool::NAME.to_str_lossy().into_owned());
        let names: Vec<_> =
            tool.into_iter().chain(has_jobs.then(|| handover::COMMAND.into())).collect();
        if names.is_empty() {
            return Ok(None);
        }
        let service = Service::start(&names)?;
        Ok(Some(Self { waiting: service.waiting()?.into(), service, mentions }))
    }

    /// Never ends. Dropping the future cancels the calls that are under way.
    pub async fn run(&self) {
        let mut answers: Vec<Task<'_, ()>> = Vec::new();
        poll_fn(|context| {
            while answers.len() < MAX_ANSWERS
                && let Some(invocation) = self.service.accept()
            {
                answers.push(Box::pin(self.answer(invocation)));
            }
            answers.retain_mut(|answer| answer.as_mut().poll(context).is_pending());
            if answers.len() < MAX_ANSWERS {
                runtime::watch(&self.waiting);
            }
            Poll::Pending
        })
        .await
    }

    async fn answer(&self, invocation: Invocation) {
        let Ok(killed) = invocation.ended().map(Rc::new) else { return };
        let arguments = invocation.arguments();
        let open = |descriptor: usize| invocation.open(STREAMS[descriptor]).map(Stream::over);
        let directory = invocation.directory();
        let Some((name, arguments)) = arguments.split_first() else { return };
        let command = async {
            match &self.mentions {
                Some(mentions) if base_name(name) == tool::NAME => {
                    let caller =
                        Caller { open: &open, directory: &directory, limit: Some(mentions) };
                    tool::run(arguments, &caller).await
                }
                _ => handover::answer(arguments, &open).await,
            }
        };
        let status = runtime::unless(runtime::end_of(&killed), command).await;
        if let Some(status) = status {
            Invocation::exit(invocation, status);
        }
    }
}
