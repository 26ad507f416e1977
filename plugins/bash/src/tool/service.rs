//! `tool` for the native programs that a script starts, real bash among them.

use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use bstr::ByteSlice;
use mortise_sdk::process::Channel;
use mortise_sdk::served::{Invocation, Service, StandardStream};

use super::{Caller, Mentions, NAME};
use crate::runtime::{self, Task};
use crate::stream::Stream;

/// Each takes a few of the call's 512 handles. More wait for their turn.
const MAX_ANSWERS: usize = 64;

const STREAMS: [StandardStream; 3] =
    [StandardStream::Input, StandardStream::Output, StandardStream::Error];

pub struct Server {
    service: Service,
    waiting: Rc<Channel>,
    mentions: Mentions,
}

impl Server {
    pub fn start(mentions: Mentions) -> Result<Self, String> {
        let service = Service::start(&[NAME.to_str_lossy().into_owned()])?;
        Ok(Self { waiting: service.waiting()?.into(), service, mentions })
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
        let caller = Caller { open: &open, directory: &directory, limit: Some(&self.mentions) };
        let command = super::run(arguments.get(1..).unwrap_or_default(), &caller);
        let status = runtime::unless(runtime::end_of(&killed), command).await;
        if let Some(status) = status {
            Invocation::exit(invocation, status);
        }
    }
}
