//! Lists, pipelines and compound commands.

use std::rc::Rc;

use super::variables::Value;
use super::{Flow, Shell, Stop};
use crate::pattern::Pattern;
use crate::runtime::{self, Task};
use crate::stream::Stream;
use crate::syntax::{Chain, Command, Kind, List, Pipeline, Word, literal};

impl Shell {
    pub async fn list(&mut self, list: &List) -> Flow {
        let mut status = 0;
        for chain in list {
            status = self.chain(chain).await?;
        }
        Ok(status)
    }

    async fn chain(&mut self, chain: &Chain) -> Flow {
        for (index, pipeline) in chain.iter().enumerate() {
            if pipeline.after_success.is_some_and(|wanted| wanted != (self.status == 0)) {
                continue;
            }
            let was_testing = self.is_testing;
            // `!` holds off only a `set -e` that is on already, and not one that its command turns on.
            self.is_testing |=
                (pipeline.negated && self.options.errexit) || index + 1 < chain.len();
            let ended = self.pipeline(pipeline).await;
            self.is_testing = was_testing;
            self.status = if pipeline.negated { u8::from(ended? == 0) } else { ended? };
        }
        Ok(self.status)
    }

    /// Applies `set -e`.
    pub(super) fn checked(&self, status: u8) -> Flow {
        if status != 0 && self.options.errexit && !self.is_testing {
            Err(Stop::Exit(status))
        } else {
            Ok(status)
        }
    }

    async fn pipeline(&mut self, Pipeline { stages, negated, .. }: &Pipeline) -> Flow {
        let statuses = match &stages[..] {
            [only] => {
                let status = self.command(only).await?;
                // Any other kind only passes on a status that has been dealt with.
                if !matches!(
                    only.kind,
                    Kind::Simple(_) | Kind::Subshell(_) | Kind::Arithmetic(_) | Kind::Test(_)
                ) {
                    return Ok(status);
                }
                vec![status]
            }
            _ => self.stages(stages).await?,
        };
        let texts = statuses.iter().map(|status| status.to_string().into());
        self.variables.entry("PIPESTATUS").value = Value::Indexed((0..).zip(texts).collect());
        let counted = statuses.into_iter().rfind(|&status| status != 0 || !self.options.pipefail);
        let status = counted.unwrap_or(0);
        if *negated { Ok(status) } else { self.checked(status) }
    }

    async fn stages(&self, stages: &[Command]) -> Flow<Vec<u8>> {
        let (mut tasks, mut input): (Vec<Task<Flow>>, _) = (Vec::new(), None);
        for (index, stage) in stages.iter().enumerate() {
            let mut shell = self.forked();
            if !matches!(stage.kind, Kind::Simple(_)) {
                shell.loops = 0;
            }
            if let Some(input) = input.take() {
                shell.set_stream(0, input);
            }
            if index + 1 < stages.len() {
                let (reader, writer) = pipe()?;
                shell.set_stream(1, writer);
                input = Some(reader);
            }
            tasks.push(Box::pin(async move { Self::settle(shell.command(stage).await) }));
        }
        runtime::together(tasks).await
    }

    /// A subshell that runs as a task of its own, which takes as much stack as several commands.
    fn forked(&self) -> Self {
        Self { depth: self.depth + 3, ..self.clone() }
    }

    /// `list` in a subshell, and the stream that its output comes from.
    pub fn piped<'a>(&self, list: &'a List) -> Flow<(Rc<Stream>, Task<'a, Flow>)> {
        let (mut shell, (reader, writer)) = (self.forked(), pipe()?);
        shell.set_stream(1, writer);
        Ok((reader, Box::pin(async move { Self::settle(shell.list(list).await) })))
    }

    pub(super) fn command<'a>(&'a mut self, command: &'a Command) -> Task<'a, Flow> {
        Box::pin(async move {
            self.descend(1)?;
            runtime::step().await;
            self.line = command.line;
            self.follow_directory();
            let mut ended = match &command.kind {
                Kind::Simple(simple) => self.simple(simple, &command.redirects).await,
                kind => {
                    let ran = self
                        .redirected(&command.redirects, async |shell| shell.compound(kind).await)
                        .await;
                    ran.and_then(|status| status.map_or_else(|| self.checked(1), Ok))
                }
            };
            self.ascend(1);
            self.report(&mut ended).await;
            ended
        })
    }

    async fn succeeds(&mut self, condition: &List) -> Flow<bool> {
        let was_testing = std::mem::replace(&mut self.is_testing, true);
        let ended = self.list(condition).await;
        self.is_testing = was_testing;
        Ok(ended? == 0)
    }

    async fn compound(&mut self, kind: &Kind) -> Flow {
        match kind {
            Kind::Simple(_) => unreachable!("it makes its own redirections"),
            Kind::Group(list) => self.list(list).await,
            Kind::Subshell(list) => {
                Self::settle(Self { loops: 0, ..self.clone() }.list(list).await)
            }
            Kind::If { branches, otherwise } => {
                for (condition, body) in branches {
                    if self.succeeds(condition).await? {
                        return self.list(body).await;
                    }
                }
                self.list(otherwise).await
            }
            Kind::While { until, condition, body } => {
                self.repeat(body, async |shell| Ok(shell.succeeds(condition).await? != *until))
                    .await
            }
            Kind::For { name, words, body } => {
                let mut values = match words {
                    Some(words) => self.fields(words).await?.into_iter(),
                    None => Vec::from((*self.arguments).clone()).into_iter(),
                };
                let next = async |shell: &mut Self| {
                    values.next().map_or(Ok(false), |value| shell.set(name, value).map(|()| true))
                };
                self.repeat(body, next).await
            }
            Kind::Count { start, condition, step, body } => {
                let mut before = start;
                let mut has_failed = false;
                let next = async |shell: &mut Self| {
                    let mut holds = shell.holds(std::mem::replace(&mut before, step)).await?;
                    if holds.is_some() {
                        let is_blank =
                            literal(condition).is_some_and(|text| text.trim_ascii().is_empty());
                        holds = if is_blank { Some(true) } else { shell.holds(condition).await? };
                    }
                    has_failed = holds.is_none();
                    Ok(holds == Some(true))
                };
                let status = self.repeat(body, next).await?;
                Ok(if has_failed { 1 } else { status })
            }
            Kind::Case { subject, arms } => {
                let subject = self.subject(subject).await?;
                for (patterns, body) in arms {
                    for pattern in patterns {
                        if Pattern::new(&self.pattern(pattern).await?).matches(&subject) {
                            return self.list(body).await;
                        }
                    }
                }
                Ok(0)
            }
            Kind::Arithmetic(word) => Ok(u8::from(self.holds(word).await? != Some(true))),
            Kind::Test(condition) => self.condition(condition).await,
            Kind::Function(name, body) => {
                Rc::make_mut(&mut self.functions).insert(name.as_bytes().into(), body.clone());
                Ok(0)
            }
        }
    }

    /// `((word))`, or `None` for a bad expression, which does not give up the line.
    async fn holds(&mut self, word: &Word) -> Flow<Option<bool>> {
        let text = self.text(word).await?;
        Ok(self.try_calculate(&text).await?.map(|value| value != 0))
    }

    async fn repeat(
        &mut self,
        body: &List,
        mut next: impl AsyncFnMut(&mut Self) -> Flow<bool>,
    ) -> Flow {
        self.loops += 1;
        let mut status = 0;
        let ended = loop {
            let round = match next(self).await {
                Ok(true) => self.list(body).await,
                Ok(false) => break Ok(status),
                Err(stop) => Err(stop),
            };
            match round {
                Ok(last) => status = last,
                Err(Stop::Continue(1)) => (status, self.status) = (0, 0),
                Err(Stop::Break(1)) => break Ok(0),
                Err(Stop::Continue(levels)) => break Err(Stop::Continue(levels - 1)),
                Err(Stop::Break(levels)) => break Err(Stop::Break(levels - 1)),
                Err(stop) => break Err(stop),
            }
        };
        self.loops -= 1;
        ended
    }
}

pub(super) fn pipe() -> Flow<(Rc<Stream>, Rc<Stream>)> {
    Stream::pipe().map_err(|error| {
        Stop::Refused(format!("The script was stopped: cannot make a pipe: {error}. Run such commands with bash -c '...'."))
    })
}
