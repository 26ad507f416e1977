//! `find`.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::fs::{self, Metadata};
use std::time::{SystemTime, UNIX_EPOCH};

use bstr::ByteSlice;

use super::context::quoted;
use super::launch::batches;
use super::options::number;
use super::stat::{Template, modified};
use super::{Context, Job, job};
use crate::Bytes;
use crate::listing::Kind;
use crate::paths::{base_name, join, reason};
use crate::pattern::Pattern;
use crate::runtime::{self, Task};
use crate::shell::Flow;

/// Brackets and `!` within one another.
const MAX_NESTING: usize = 32;

enum Test {
    /// True if all are, stopping at the first that is not.
    All(Vec<Test>),
    Any(Vec<Test>),
    Not(Box<Test>),
    Name(Pattern),
    Path(Pattern),
    Kind(u8),
    Empty,
    Newer(Bytes),
    /// How the size in these units, rounded up, must compare with the number.
    Size(u64, Ordering, u64),
    /// The same for the age, in units of so many seconds.
    Age(u64, Ordering, u64),
    Print(Template),
    Prune,
    Delete,
    Run(Vec<Bytes>),
    /// `-exec ... {} +`, and the paths gathered for it.
    Gather(Vec<Bytes>, RefCell<Vec<Bytes>>),
}

struct Parser<'a> {
    rest: &'a [Bytes],
    depths: std::ops::RangeInclusive<usize>,
    /// A directory comes after what is in it.
    is_bottom_up: bool,
    has_action: bool,
    prunes: bool,
    /// The most that any test is nested.
    nesting: usize,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<&'a [u8]> {
        self.rest.split_off_first().map(Vec::as_slice)
    }

    fn is_at(&self, words: &[&str]) -> bool {
        self.rest.first().is_some_and(|next| words.iter().any(|word| word.as_bytes() == next))
    }

    fn eat(&mut self, words: &[&str]) -> bool {
        self.is_at(words) && self.next().is_some()
    }

    fn any(&mut self, nesting: usize) -> Option<Test> {
        let mut choices = Vec::new();
        while choices.is_empty() || self.eat(&["-o", "-or"]) {
            let mut all = vec![self.test(nesting)?];
            while !self.rest.is_empty() && !self.is_at(&["-o", "-or", ")"]) {
                self.eat(&["-a", "-and"]);
                all.push(self.test(nesting)?);
            }
            choices.push(Test::All(all));
        }
        Some(Test::Any(choices))
    }

    fn comparison(text: &[u8]) -> Option<(Ordering, u64)> {
        Some(match text {
            [b'+', digits @ ..] => (Ordering::Greater, number(digits)?),
            [b'-', digits @ ..] => (Ordering::Less, number(digits)?),
            digits => (Ordering::Equal, number(digits)?),
        })
    }

    fn test(&mut self, nesting: usize) -> Option<Test> {
        let word = self.next().filter(|_| nesting <= MAX_NESTING)?;
        self.has_action |= word.starts_with(b"-print") || matches!(word, b"-delete" | b"-exec");
        self.is_bottom_up |= matches!(word, b"-delete" | b"-depth");
        self.nesting = self.nesting.max(nesting);
        self.prunes |= word == b"-prune";
        let print = |format: &[u8]| Template::parse(format, b"pfs", true).map(Test::Print);
        Some(match word {
            b"(" => self.any(nesting + 1).filter(|_| self.eat(&[")"]))?,
            b"!" | b"-not" => Test::Not(self.test(nesting + 1)?.into()),
            b"-name" | b"-iname" => {
                Test::Name(Pattern::new(self.next()?).ignoring_case(word[1] == b'i'))
            }
            b"-path" | b"-ipath" | b"-wholename" => {
                Test::Path(Pattern::new(self.next()?).ignoring_case(word[1] == b'i'))
            }
            b"-type" if let [kind @ (b'f' | b'd' | b'l')] = self.next()? => Test::Kind(*kind),
            b"-empty" => Test::Empty,
            b"-newer" => Test::Newer(self.next()?.into()),
            b"-mmin" | b"-mtime" => {
                let (order, count) =
                    Self::comparison(self.next()?).filter(|it| *it != (Ordering::Less, 0))?;
                Test::Age(if word == b"-mmin" { 60 } else { 86_400 }, order, count)
            }
            b"-size" => {
                let (letter, text) = self.next()?.split_last()?;
                let (order, count) = Self::comparison(text)?;
                Test::Size(1 << (10 * b"ckMG".find_byte(*letter)?), order, count)
            }
            b"-maxdepth" | b"-mindepth" => {
                let (depth, (least, most)) =
                    (number(self.next()?)?, self.depths.clone().into_inner());
                self.depths = if word == b"-maxdepth" { least..=depth } else { depth..=most };
                Test::All(Vec::new())
            }
            b"-depth" | b"-true" => Test::All(Vec::new()),
            b"-print" => print(br"%p\n")?,
            b"-print0" => print(br"%p\0")?,
            b"-printf" => print(self.next()?)?,
            b"-prune" => Test::Prune,
            b"-delete" => Test::Delete,
            b"-exec" => {
                let end = (1..self.rest.len()).find(|&at| {
                    self.rest[at] == b";" || self.rest[at - 1..=at] == [&b"{}"[..], b"+"]
                })?;
                let (words, gathers) = (&self.rest[..end], self.rest[end] == b"+");
                self.rest = &self.rest[end + 1..];
                let start = &words[..end - 1];
                match gathers {
                    true if start.is_empty()
                        || start.iter().any(|word| word.contains_str("{}")) =>
                    {
                        return None;
                    }
                    true => Test::Gather(start.into(), RefCell::default()),
                    false => Test::Run(words.into()),
                }
            }
            _ => return None,
        })
    }
}

struct Entry {
    path: Bytes,
    kind: Kind,
    depth: usize,
    is_listed: bool,
}

pub fn find(arguments: &[Bytes]) -> Option<Job> {
    let count = arguments
        .iter()
        .take_while(|word| !word.starts_with(b"-") && !matches!(&word[..], b"(" | b"!"))
        .count();
    let roots = if count == 0 { vec![b".".into()] } else { arguments[..count].to_vec() };
    let mut parser = Parser {
        rest: &arguments[count..],
        depths: 0..=usize::MAX,
        is_bottom_up: false,
        has_action: false,
        prunes: false,
        nesting: 0,
    };
    let mut tests = if parser.rest.is_empty() { Vec::new() } else { vec![parser.any(0)?] };
    let Parser { rest: [], depths, is_bottom_up, has_action, prunes, nesting } = parser else {
        return None;
    };
    if !has_action {
        tests.push(Test::Print(Template::parse(br"%p\n", b"p", true)?));
    }
    // GNU refuses `-prune` with `-delete`, which would delete what was meant to be spared.
    let test = (!(prunes && is_bottom_up)).then_some(Test::All(tests))?;

    job(async move |context| {
        // `-exec` starts its command from within the expression.
        context.shell.descend(nesting)?;
        for reference in test
            .leaves()
            .into_iter()
            .filter_map(|test| if let Test::Newer(path) = test { Some(path) } else { None })
        {
            if let Err(error) = context.directory.lstat(reference) {
                complain(context, reference, &error);
                return Ok(());
            }
        }
        for root in roots {
            let mut pending = Vec::new();
            match context.directory.lstat(&root) {
                Ok(found) => pending.push(Entry {
                    path: root,
                    kind: Kind::of(&found),
                    depth: 0,
                    is_listed: false,
                }),
                Err(error) => complain(context, &root, &error),
            }
            while let Some(mut entry) = pending.pop() {
                let enters = entry.kind.is_dir() && entry.depth < *depths.end();
                let is_due = !(is_bottom_up && enters) || entry.is_listed;
                if is_due && depths.contains(&entry.depth) {
                    test.apply(context, &mut entry).await?;
                }
                if enters && !entry.is_listed {
                    let listed = context
                        .directory
                        .list(&entry.path)
                        .map_err(|error| complain(context, &entry.path, &error));
                    let child = |(name, kind): (Bytes, _)| Entry {
                        path: join(&entry.path, &name),
                        kind,
                        depth: entry.depth + 1,
                        is_listed: false,
                    };
                    let children: Vec<_> = listed.into_iter().flatten().rev().map(child).collect();
                    pending.extend(
                        is_bottom_up
                            .then_some(Entry { is_listed: true, ..entry })
                            .into_iter()
                            .chain(children),
                    );
                    context.flush_if_full().await?;
                    runtime::step().await;
                }
            }
        }
        for test in test.leaves() {
            let Test::Gather(start, paths) = test else { continue };
            for words in batches(start, paths.take(), usize::MAX) {
                context.status |= u8::from(!run(context, &words).await?);
            }
        }
        Ok(())
    })
}

fn complain(context: &mut Context, path: &[u8], error: &std::io::Error) {
    context.complain(format!("{}: {}", quoted(path), reason(error)));
}

async fn run(context: &mut Context, words: &[Bytes]) -> Flow<bool> {
    context.flush().await?;
    Ok(context.shell.execute(words).await? == 0)
}

impl Test {
    fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::All(tests) | Self::Any(tests) => tests.iter().flat_map(Self::leaves).collect(),
            Self::Not(test) => test.leaves(),
            leaf => vec![leaf],
        }
    }

    fn apply<'a>(&'a self, context: &'a mut Context, entry: &'a mut Entry) -> Task<'a, Flow<bool>> {
        Box::pin(async move {
            runtime::stop_if_late().await;
            match self {
                Self::All(tests) | Self::Any(tests) => {
                    runtime::runs_out(tests.len());
                    let decisive = matches!(self, Self::Any(_));
                    for test in tests {
                        if test.apply(context, entry).await? == decisive {
                            return Ok(decisive);
                        }
                    }
                    Ok(!decisive)
                }
                Self::Not(test) => Ok(!test.apply(context, entry).await?),
                Self::Run(words) => {
                    run(
                        context,
                        &words
                            .iter()
                            .map(|word| word.replace("{}", &entry.path))
                            .collect::<Vec<_>>(),
                    )
                    .await
                }
                leaf => Ok(leaf.holds(context, entry).unwrap_or_else(|error| {
                    complain(context, &entry.path, &error);
                    false
                })),
            }
        })
    }

    fn holds(
        &self,
        context: &mut Context,
        Entry { path, kind, is_listed, .. }: &mut Entry,
    ) -> std::io::Result<bool> {
        let directory = &context.directory;
        let stat = || directory.lstat(path);
        match self {
            Self::Name(pattern) => return Ok(pattern.matches(base_name(path))),
            Self::Path(pattern) => return Ok(pattern.matches(path)),
            Self::Kind(b'f') => return Ok(kind.is_file()),
            Self::Kind(b'd') => return Ok(kind.is_dir()),
            Self::Kind(_) => return Ok(kind.is_symlink()),
            Self::Empty if kind.is_dir() => return Ok(directory.list(path)?.is_empty()),
            Self::Empty => return Ok(kind.is_file() && stat()?.len() == 0),
            Self::Newer(other) => {
                return Ok(modified(&stat()?) > modified(&directory.lstat(other)?));
            }
            Self::Size(unit, order, count) => {
                return Ok(stat()?.len().div_ceil(*unit).cmp(count) == *order);
            }
            Self::Age(unit, order, count) => {
                let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
                let age = (now.as_secs_f64() - modified(&stat()?).as_secs_f64()) / *unit as f64;
                // GNU rounds days down, and minutes up unless it is asked for fewer.
                let age = if *unit == 60 && order.is_ge() { age.ceil() } else { age.floor() };
                return Ok((age as i64).cmp(&(*count as i64)) == *order);
            }
            Self::Print(template) => context.out.extend(template.fill(|letter| match letter {
                b'p' => path.clone(),
                b'f' if path.ends_with(b"/") => join(base_name(path), b""),
                b'f' => base_name(path).into(),
                _ => stat().as_ref().map_or(0, Metadata::len).to_string().into(),
            })),
            Self::Prune => *is_listed = true,
            Self::Delete if path == b"." => {}
            Self::Delete if kind.is_dir() => {
                context.shell.note_removal();
                fs::remove_dir(directory.locate(path)?)?
            }
            Self::Delete => fs::remove_file(directory.locate(path)?)?,
            Self::Gather(_, paths) => paths.borrow_mut().push(path.clone()),
            Self::All(_) | Self::Any(_) | Self::Not(_) | Self::Run(_) => {
                unreachable!("`apply` has these")
            }
        }
        Ok(true)
    }
}
