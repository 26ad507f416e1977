//! `ls`, one name a line.

mod long;

use std::cmp::Reverse;
use std::io::ErrorKind::{NotFound, PermissionDenied};

use mortise_sdk::files::Details;

use self::long::Long;
use super::{Context, Job, Options, date, job};
use crate::listing::Kind;
use crate::paths::join;
use crate::shell::{Flow, Stop};
use crate::{Bytes, runtime};

/// These change the long form's sizes or times.
const LONG_SETTINGS: &[&str] = &["TIME_STYLE", "LS_BLOCK_SIZE", "BLOCK_SIZE", "BLOCKSIZE"];

struct Entry {
    name: Bytes,
    path: Bytes,
    kind: Kind,
    /// Only where an option needs them, and they can be had.
    details: Option<Details>,
}

struct Lister {
    options: Options,
    long: Option<Long>,
}

pub fn ls(arguments: &[Bytes]) -> Option<Job> {
    let mut options = Options::parse(
        arguments,
        "1 a|all A|almost-all d|directory F|classify p R|recursive r|reverse S t color? \
         group-directories-first l g o n|numeric-uid-gid G|no-group h|human-readable full-time \
         time-style=",
    )?;
    // The output is never a terminal.
    options.values("color").all(|when| matches!(when, b"never" | b"auto")).then_some(())?;
    options.operands.extend(options.operands.is_empty().then(|| b".".into()));
    let long = options.last_of(&Long::OPTIONS).and(Some(Long::new(&options)?));
    let mut lister = Lister { options, long };
    job(async move |context| {
        if let Some(long) = &mut lister.long {
            if let Some(name) =
                LONG_SETTINGS.iter().find(|it| context.shell.variables.text(it).is_some())
            {
                return context.hand_over(&format!("follow {name}")).await;
            }
            match date::zone(&context.shell) {
                Some(zone) => long.zone = zone,
                None => return context.hand_over(date::UNKNOWN_ZONE).await,
            }
        }
        lister.run(context).await
    })
}

impl Lister {
    async fn run(&self, context: &mut Context) -> Flow<()> {
        let options = &self.options;
        context.failure = 2;
        let mut named: Vec<_> =
            options.operands.iter().filter_map(|path| self.operand(context, path)).collect();
        self.sort(context, &mut named);
        let (mut pending, files): (Vec<_>, Vec<_>) =
            named.into_iter().partition(|entry| entry.kind.is_dir() && !options.has("d"));
        self.print(context, &files, &pending)?;
        let mut is_first = files.is_empty();
        pending.reverse();
        while let Some(Entry { path, kind, .. }) = pending.pop() {
            let listed = context.directory.list(&path);
            let Some(mut names) = context.attempt("cannot open directory", &path, listed) else {
                continue;
            };
            if options.operands.len() > 1 || options.has("R") {
                context.line(
                    [if std::mem::take(&mut is_first) { &b""[..] } else { b"\n" }, &path, b":"]
                        .concat(),
                );
            }
            match options.last_of(&["a", "A"]) {
                Some("a") => names.extend([(b".".into(), kind), (b"..".into(), kind)]),
                Some(_) => {}
                None => names.retain(|(name, _)| !name.starts_with(b".")),
            }
            let mut entries: Vec<_> = names
                .into_iter()
                .map(|(name, kind)| self.entry(context, join(&path, &name), name, kind))
                .collect();
            self.sort(context, &mut entries);
            if let Some(long) = &self.long {
                context.line(long.total(&entries));
            }
            self.print(context, &entries, &[])?;
            let is_entered = |entry: &Entry| {
                options.has("R") && entry.kind.is_dir() && !matches!(&entry.name[..], b"." | b"..")
            };
            pending.extend(entries.into_iter().rev().filter(is_entered));
            context.flush_if_due().await?;
            runtime::step().await;
        }
        Ok(())
    }

    fn operand(&self, context: &mut Context, path: &[u8]) -> Option<Entry> {
        let follows = self.long.is_none() && self.options.last_of(&["d", "F"]).is_none();
        // A link to a file, to nothing or to what is out of sight stands for itself.
        let found = match follows.then(|| context.directory.stat(path)) {
            Some(Ok(found)) if found.is_dir() => Ok(found),
            Some(Err(error)) if !matches!(error.kind(), NotFound | PermissionDenied) => Err(error),
            _ => context.directory.lstat(path),
        };
        let kind = Kind::of(&context.attempt("cannot access", path, found)?);
        Some(self.entry(context, path.into(), path.into(), kind))
    }

    fn entry(&self, context: &mut Context, path: Bytes, name: Bytes, kind: Kind) -> Entry {
        let mut details = None;
        if self.long.is_some() || self.options.last_of(&["S", "t", "F"]).is_some() {
            let status = context.status;
            let found = context.directory.details(&path);
            details = context.attempt("cannot access", &path, found);
            // GNU counts this as a minor problem.
            context.status = status.max(details.is_none().into());
        }
        Entry { name, path, kind, details }
    }

    fn sort(&self, context: &Context, entries: &mut [Entry]) {
        let order = self.options.last_of(&["S", "t"]);
        let measure = |entry: &Entry| {
            let details = entry.details.as_ref()?;
            Some(match order? {
                "S" => (details.size as i64, 0),
                _ => (details.modified_seconds, details.modified_nanoseconds),
            })
        };
        entries.sort_unstable_by(|one, other| {
            (Reverse(measure(one)), &one.name).cmp(&(Reverse(measure(other)), &other.name))
        });
        if self.options.has("r") {
            entries.reverse();
        }
        if self.options.has("group-directories-first") {
            entries.sort_by_cached_key(|Entry { kind, path, .. }| {
                !(kind.is_dir() || kind.is_symlink() && context.directory.is_directory(path))
            });
        }
    }

    /// As in GNU's, the directories that are listed later widen the columns too.
    fn print(&self, context: &mut Context, entries: &[Entry], later: &[Entry]) -> Flow<()> {
        let long = self.long.as_ref();
        if long.is_some() && entries.iter().any(|entry| matches!(entry.letter(), 'b' | 'c')) {
            return Err(Stop::Refused(
                "The script was stopped here: the built-in ls cannot show a device's numbers. Use /usr/bin/ls.".into(),
            ));
        }
        let mut columns = long.into_iter().flat_map(|it| it.columns(entries.iter().chain(later)));
        for entry in entries {
            context.out.extend(columns.next().unwrap_or_default());
            context.out.extend(&entry.name);
            let shows_target = long.is_some() && entry.kind.is_symlink();
            let mark = match shows_target.then(|| context.directory.link_target(&entry.path)) {
                Some(Ok(target)) => {
                    context.out.extend(b" -> ".iter().chain(&target));
                    self.target_mark(context, &entry.path)
                }
                Some(Err(_)) => "",
                None => self.mark(entry.letter(), entry.details.as_ref()),
            };
            context.line(mark);
        }
        Ok(())
    }

    fn target_mark(&self, context: &Context, link: &[u8]) -> &'static str {
        let is_marked = self.options.last_of(&["F", "group-directories-first"]).is_some();
        let target = is_marked.then(|| context.directory.details(&context.directory.real(link)?));
        target.and_then(Result::ok).map_or("", |it| self.mark(letter(&it), Some(&it)))
    }

    fn mark(&self, letter: char, details: Option<&Details>) -> &'static str {
        match (self.options.last_of(&["F", "p"]), letter) {
            (Some(_), 'd') => "/",
            (Some("F"), 'l') => "@",
            (Some("F"), 'p') => "|",
            (Some("F"), 's') => "=",
            (Some("F"), '-') if details.is_some_and(|it| it.mode & 0o111 != 0) => "*",
            _ => "",
        }
    }
}

impl Entry {
    /// The first letter of its long form.
    fn letter(&self) -> char {
        match &self.details {
            Some(details) => letter(details),
            None if self.kind.is_dir() => 'd',
            None if self.kind.is_symlink() => 'l',
            None if self.kind.is_file() => '-',
            None => '?',
        }
    }
}

fn letter(details: &Details) -> char {
    b"?pc?d?b?-?l?s???"[(details.mode >> 12 & 0xF) as usize].into()
}
