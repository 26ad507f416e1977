//! `grep`: its options, and the files that it reads.

mod files;
mod matcher;
mod search;

use bstr::ByteSlice;

use self::files::{File, files};
use self::matcher::Matcher;
use self::search::{Report, Search};
use super::context::{Input, lines};
use super::{Context, Job, Options, job};
use crate::Bytes;
use crate::shell::Flow;
use crate::stream::Stream;
use crate::syntax::Lacks;

const KNOWN: &str = "E|extended-regexp F|fixed-strings G|basic-regexp e|regexp= f|file= i|y|ignore-case \
    v|invert-match w|word-regexp x|line-regexp c|count l|files-with-matches L|files-without-match \
    m|max-count= o|only-matching q|quiet|silent s|no-messages H|with-filename h|no-filename n|line-number \
    A|after-context= B|before-context= C|context= a|text I r|recursive include= exclude= exclude-dir= \
    Z|null line-buffered color|colour?";

pub fn grep(arguments: &[Bytes]) -> Option<Job> {
    let mut options = Options::parse(arguments, KNOWN)?;
    if !options.has("e") && !options.has("f") {
        let pattern = (!options.operands.is_empty()).then(|| options.operands.remove(0))?;
        options.given.push(("e", pattern));
    }
    options.values("color").all(|when| matches!(when, b"" | b"never" | b"auto")).then_some(())?;
    let patterns: Vec<Bytes> =
        options.values("e").flat_map(|text| text.split_str("\n")).map(Bytes::from).collect();
    // What a file of patterns holds is not known yet, and only fixed strings are all understood.
    let matcher =
        Matcher::new(&patterns, &options).filter(|_| !options.has("f") || options.has("F"))?;
    let around = options.number("C", 0)?;
    let search = Search {
        matcher,
        report: match options.last_of(&["l", "L"]) {
            _ if options.has("q") => Report::Nothing,
            Some(name) => Report::Name { if_selected: name == "l" },
            None if options.has("c") => Report::Count,
            None if options.has("o") => Report::Matches,
            None => Report::Lines,
        },
        inverts: options.has("v"),
        numbers: options.has("n"),
        ends_names_with_nul: options.has("Z"),
        binary: options.last_of(&["a", "I"]),
        most: options.number("m", u64::MAX).filter(|&most| most > 0)?,
        before: options.number("B", around)?,
        after: options.number("A", around)?,
        separates: options.last_of(&["A", "B", "C"]).is_some(),
        has_printed: false.into(),
    };
    // GNU has special cases for these.
    let is_odd = (options.has("o") && (search.inverts || search.separates))
        || (search.inverts && patterns == [b""]);
    job(async move |context| run(context, &options, patterns, search).await).filter(|_| !is_odd)
}

async fn run(
    context: &mut Context,
    options: &Options,
    mut patterns: Vec<Bytes>,
    mut search: Search,
) -> Flow<()> {
    context.failure = 2;
    context.is_prompt |= options.has("line-buffered");
    for name in options.values("f") {
        let Some(text) = context.read_all(name).await? else { return Ok(()) };
        patterns.extend(lines(&text, b'\n').map(Bytes::from));
        search.matcher = Matcher::new(&patterns, options)
            .ok_or_else(|| Lacks(format!("grep with the patterns in {}", name.as_bstr())))?;
    }
    let shows_names = options.last_of(&["H", "h"]).map(|name| name == "H");
    let mut any = false;
    for (file, contents) in files(options, context.directory.clone()) {
        let File { path, was_found, unlisted, .. } = file;
        let is_directory = unlisted.is_some();
        let opened = match (unlisted, contents) {
            (Some(error), _) => Err(error),
            (_, Some(text)) => {
                Ok(Input::new(Stream::holding(text, context.directory.absolute(&path).ok()), &path))
            }
            _ => context.try_open(if was_found && path == b"-" { b"./-" } else { &path }),
        };
        let name: &[u8] = if path == b"-" && !was_found { b"(standard input)" } else { &path };
        let shows_name = shows_names.unwrap_or(was_found || options.operands.len() > 1);
        let error = match opened {
            Ok(input)
                if matches!(search.report, Report::Lines | Report::Matches)
                    && search.most > 1
                    && context.is_output(&input) =>
            {
                "input file is also the output".into()
            }
            Ok(input) => {
                any |= search.file(context, input, name, shows_name).await?;
                if any && search.report == Report::Nothing {
                    context.status = 0;
                    return Ok(());
                }
                continue;
            }
            Err(error) => error,
        };
        if options.has("s") {
            context.status = 2
        } else {
            context.complain(format!("{}: {error}", name.as_bstr()))
        }
        if !is_directory && context.directory.is_directory(&path) {
            search.summarize(context, 0, name, shows_name);
        }
    }
    context.status = context.status.max(u8::from(!any));
    Ok(())
}
