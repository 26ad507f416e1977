//! Redirections.

use std::rc::Rc;

use bstr::ByteSlice;
use mortise_sdk::process::OpenMode;

use super::{Flow, Shell, Stop};
use crate::runtime::{self, Task};
use crate::stream::Stream;
use crate::syntax::{Lacks, Redirect, Target, Word};
use crate::{Bytes, paths};

/// What redirections replaced, and the commands that feed them.
#[derive(Default)]
pub(super) struct Replaced<'a> {
    streams: Vec<(usize, Option<Rc<Stream>>)>,
    feeders: Vec<Task<'a, Flow>>,
}

/// The descriptor that a path such as `/dev/stderr` stands for.
pub(super) fn named_descriptor(path: &[u8]) -> Option<usize> {
    match path.strip_prefix(b"/dev/")? {
        b"stdin" => Some(0),
        b"stdout" => Some(1),
        b"stderr" => Some(2),
        name => name.strip_prefix(b"fd/")?.to_str().ok()?.parse().ok(),
    }
}

impl Shell {
    pub fn open(&self, path: &[u8], mode: OpenMode) -> Result<Rc<Stream>, String> {
        let Some(descriptor) = named_descriptor(path) else {
            return Stream::open(
                self.directory.absolute(path).map_err(|error| paths::reason(&error))?,
                mode,
            );
        };
        // On Linux this opens a file anew, from its start.
        let stream = self.stream(descriptor)?;
        stream.path.clone().map_or(Ok(stream), |path| Stream::open(path, mode))
    }

    /// Runs `body` with the redirections in force. `None` if one of them failed.
    pub(super) async fn redirected(
        &mut self,
        redirects: &[Redirect],
        body: impl AsyncFnOnce(&mut Self) -> Flow,
    ) -> Flow<Option<u8>> {
        let mut replaced = Replaced::default();
        let made = self.redirect(redirects, &mut replaced).await;
        let main = async {
            let mut ended = if matches!(made, Ok(true)) { body(self).await } else { Ok(1) };
            self.report(&mut ended).await;
            for (descriptor, stream) in replaced.streams.into_iter().rev() {
                self.descriptors[descriptor] = stream;
            }
            ended
        };
        let status = if replaced.feeders.is_empty() {
            main.await?
        } else {
            let mut tasks: Vec<Task<Flow>> = replaced.feeders;
            tasks.push(Box::pin(main));
            runtime::together(tasks).await?.pop().unwrap_or_default()
        };
        Ok(made?.then_some(status))
    }

    /// For `exec`.
    pub(super) async fn redirect_for_good(&mut self, redirects: &[Redirect]) -> Flow {
        if redirects.iter().any(|redirect| matches!(redirect.target, Target::Output(_))) {
            return Err(Lacks("`exec` with process substitution".into()).into());
        }
        Ok(u8::from(!self.redirect(redirects, &mut Replaced::default()).await?))
    }

    async fn redirect<'a>(
        &mut self,
        redirects: &'a [Redirect],
        replaced: &mut Replaced<'a>,
    ) -> Flow<bool> {
        for Redirect { descriptor, target } in redirects {
            let opened = match target {
                Target::Read(word) => self.open_word(word, OpenMode::Read).await?.map(Some),
                Target::Write(word) => self.open_word(word, OpenMode::Write).await?.map(Some),
                Target::Append(word) => self.open_word(word, OpenMode::Append).await?.map(Some),
                Target::Copy(from) => {
                    self.stream(*from).map(Some).map_err(|error| format!("{from}: {error}"))
                }
                Target::Close => Ok(None),
                Target::Document(body) => {
                    let text = self.value(body.get().unwrap_or(&Word::new())).await?;
                    Ok(Some(Stream::holding(text, None)))
                }
                Target::Output(list) => {
                    let (reader, feeder) = self.piped(list)?;
                    replaced.feeders.push(feeder);
                    Ok(Some(reader))
                }
            };
            match opened {
                Ok(stream) => replaced.streams.push((
                    *descriptor,
                    std::mem::replace(&mut self.descriptors[*descriptor], stream),
                )),
                Err(error) => return self.fail(1, error).await.map(|_| false),
            }
        }
        Ok(true)
    }

    async fn open_word(
        &mut self,
        word: &Word,
        mode: OpenMode,
    ) -> Result<Result<Rc<Stream>, String>, Stop> {
        let fields = self.fields(std::slice::from_ref(word)).await?;
        let Ok([path]) = <[Bytes; 1]>::try_from(fields) else {
            return Ok(Err("ambiguous redirect".into()));
        };
        self.ask_for_path(&path, mode != OpenMode::Read);
        let opened = self.open(&path, mode);
        if opened.is_err() && mode != OpenMode::Read && self.has_other_names(&path) {
            let what = format!("writing to {}, which has other hard links", path.as_bstr());
            return Err(Lacks(what).into());
        }
        Ok(opened.map_err(|error| format!("{}: {error}", path.as_bstr())))
    }
}
