//! Sends a request again after a failure that may pass.

use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use mortise_core::{
    AssistantMessage, Event, Model, ModelError, ModelInfo, Observer, OnDelta, Recovery, Request,
    RunError, Usage, random,
};

use crate::{Control, Spending};

#[derive(Clone, Copy, Debug)]
pub struct Retries {
    pub attempts: u32,
    /// The first wait. Each later one is twice as long.
    pub backoff: Duration,
    /// A server that asks for longer than this is not waited for.
    pub max_wait: Duration,
}

impl Default for Retries {
    fn default() -> Self {
        // Rate limits are mostly per minute, and these waits add up to about one.
        Self { attempts: 6, backoff: Duration::from_secs(1), max_wait: Duration::from_secs(120) }
    }
}

impl Retries {
    /// Up to a quarter shorter at random, so that clients which failed together come back apart.
    fn backoff(&self, attempt: u32) -> Duration {
        let wait = self.backoff.saturating_mul(2u32.saturating_pow(attempt - 1)).min(self.max_wait);
        wait.mul_f64(1.0 - (random() % 250) as f64 / 1000.0)
    }
}

pub(crate) struct Retrying<'a> {
    pub(crate) model: &'a dyn Model,
    pub(crate) retries: Retries,
    pub(crate) spending: &'a Spending,
    pub(crate) control: &'a Control,
    pub(crate) observer: &'a Observer,
    pub(crate) on_attempt: &'a (dyn Fn() + Sync),
    /// Why the cap on cost kept a request from being sent, which a `ModelError` cannot hold.
    pub(crate) stopped: OnceLock<RunError>,
}

impl Retrying<'_> {
    fn count(&self, usage: &Usage) {
        self.spending.add(usage);
        (self.observer)(Event::Usage(usage));
    }
}

#[async_trait]
impl Model for Retrying<'_> {
    fn info(&self) -> &ModelInfo {
        self.model.info()
    }

    async fn reply(
        &self,
        request: Request<'_>,
        on_delta: OnDelta<'_>,
    ) -> Result<AssistantMessage, ModelError> {
        let Retries { attempts, max_wait, .. } = self.retries;
        let mut attempt = 0;
        let mut has_retried_once = false;
        let mut reply = loop {
            if let Err(refusal) = self.spending.check() {
                let refusal = self.stopped.get_or_init(|| refusal);
                break Err(ModelError::fatal(match refusal {
                    // Under the same cap, a compaction would only stop here again.
                    RunError::CostCap { cap, .. } => format!(
                        "the cost cap of {} was reached before it was done; raise {}",
                        cap.value,
                        cap.name("max_cost")
                    ),
                    other => other.to_string(),
                }));
            }
            (self.on_attempt)();
            let error = match self.model.reply(request, on_delta).await {
                Ok(reply) => {
                    self.count(&reply.usage);
                    break Ok(reply);
                }
                Err(error) => error,
            };
            let ModelInfo { provider, id, .. } = self.info();
            tracing::warn!("request {} to {provider}/{id} failed: {error}", attempt + 1);
            if error.usage != Usage::default() {
                self.count(&error.usage);
            }
            let max_attempts = if self.control.switches().retries { attempts } else { 0 };
            let delay = match error.recovery {
                Recovery::Retry(Some(asked)) if asked > max_wait => {
                    let wait = asked.as_secs();
                    break Err(ModelError::fatal(format!(
                        "{error} (it asks for a wait of {wait} s; try later, or raise max_wait_seconds)"
                    )));
                }
                Recovery::Retry(asked) if attempt < max_attempts => {
                    asked.unwrap_or_else(|| self.retries.backoff(attempt + 1))
                }
                Recovery::RetryOnce if attempt < max_attempts && !has_retried_once => {
                    has_retried_once = true;
                    self.retries.backoff(attempt + 1)
                }
                Recovery::Retry(_) if error.request_limit.is_some() => {
                    let message = format!("{error} (no wait helped; the request may be too large)");
                    break Err(ModelError { message, recovery: Recovery::Compact, ..error });
                }
                _ => break Err(error),
            };
            attempt += 1;
            let max_attempts =
                if error.recovery == Recovery::RetryOnce { attempt } else { max_attempts };
            let given_up = self.control.give_up.notified();
            (self.observer)(Event::AutoRetryStart { attempt, max_attempts, delay, error: &error });
            tracing::info!("retry {attempt} of {max_attempts} in {delay:.1?}");
            if tokio::time::timeout(delay, given_up).await.is_ok() {
                break Err(error);
            }
        };
        if attempt > 0 {
            (self.observer)(Event::AutoRetryEnd { attempt, error: reply.as_ref().err() });
        }
        for warning in reply.iter_mut().flat_map(|reply| reply.warnings.drain(..)) {
            (self.observer)(Event::Warning(&warning));
        }
        reply
    }
}
