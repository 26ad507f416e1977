//! The agent loop: context, model, tool calls, results, and round again. It does no I/O itself.

mod batch;

use std::sync::Arc;

use mortise_core::{Event, Message, Model, ModelError, Observer, Request, StopReason, Toolbox};

pub struct Agent {
    pub model: Arc<dyn Model>,
    pub tools: Arc<dyn Toolbox>,
    pub system: String,
    pub history: Vec<Message>,
}

/// How a run ended, with the text to show for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The model asked for no more tools.
    Answered(String),
    /// The model's answer was cut at its output limit.
    CutShort(String),
    /// The tools ended the run.
    Terminated(String),
}

impl Agent {
    /// Runs until the model stops calling tools. Dropping the future aborts the run.
    pub async fn run(
        &mut self,
        prompt: Message,
        observer: &Observer,
    ) -> Result<Outcome, ModelError> {
        self.record(prompt, observer);
        loop {
            observer(Event::TurnStart);
            let request = Request {
                system: &self.system,
                messages: &self.history,
                tools: self.tools.specs(),
            };
            let reply =
                self.model.reply(request, &|delta| observer(Event::MessageUpdate(delta))).await?;
            self.record(Message::Assistant(reply.clone()), observer);

            // Servers get the stop reason wrong both ways, so the calls themselves decide.
            if reply.tool_calls().next().is_none() {
                return Ok(match reply.stop_reason {
                    StopReason::Length => Outcome::CutShort(reply.text()),
                    _ => Outcome::Answered(reply.text()),
                });
            }

            let results = batch::run(&*self.tools, &reply, observer).await;
            let last_words = results.iter().all(|message| message.result.terminate).then(|| {
                results.iter().map(|message| message.result.text()).collect::<Vec<_>>().join("\n")
            });
            for result in results {
                self.record(Message::ToolResult(result), observer);
            }
            if let Some(text) = last_words {
                return Ok(Outcome::Terminated(text));
            }
        }
    }

    fn record(&mut self, message: Message, observer: &Observer) {
        observer(Event::MessageEnd(&message));
        self.history.push(message);
    }
}
