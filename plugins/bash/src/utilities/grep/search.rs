//! Searching one file, and printing what was found.

use std::cell::Cell;
use std::collections::VecDeque;

use bstr::ByteSlice;

use super::matcher::Matcher;
use crate::Bytes;
use crate::shell::Flow;
use crate::utilities::context::{Context, Input, lines, push_number};

#[derive(Clone, Copy, PartialEq)]
pub enum Report {
    Lines,
    Matches,
    Count,
    Name { if_selected: bool },
    Nothing,
}

pub struct Search {
    pub matcher: Matcher,
    pub report: Report,
    pub inverts: bool,
    pub numbers: bool,
    pub ends_names_with_nul: bool,
    /// `a` to take binary files for text, and `I` to skip them.
    pub binary: Option<&'static str>,
    pub most: u64,
    pub before: usize,
    pub after: usize,
    /// `--` goes between groups of lines.
    pub separates: bool,
    pub has_printed: Cell<bool>,
}

/// How far the search of one file has come.
#[derive(Default)]
struct Progress<'a> {
    name: Option<&'a [u8]>,
    number: u64,
    last_printed: Option<u64>,
    selected: u64,
    /// The lines that may yet be printed as context.
    recent: VecDeque<Bytes>,
    owed: usize,
    has_nul: bool,
    /// A line was selected but is not text.
    has_withheld: bool,
}

impl Search {
    /// Says whether any line was selected.
    pub async fn file(
        &self,
        context: &mut Context,
        mut input: Input,
        name: &[u8],
        shows_name: bool,
    ) -> Flow<bool> {
        let mut progress = Progress { name: shows_name.then_some(name), ..Progress::default() };
        while let Some(mut block) = context.read_lines(&mut input, b'\n').await? {
            let length = block.len();
            let has_nul = || [&block, &input.partial].iter().any(|it| it.find_byte(0).is_some());
            if self.binary != Some("a") && has_nul() {
                if self.binary == Some("I") {
                    progress.selected = 0;
                    break;
                }
                progress.has_nul = true;
                block = block.replace("\0", "\n");
            }
            block.extend((!block.ends_with(b"\n")).then_some(b'\n'));
            if let Some(used) = self.block(&mut context.out, &block, &mut progress) {
                input.leave(length.saturating_sub(used));
                break;
            }
        }
        if progress.has_withheld && self.binary.is_none() {
            context.warn(format!("{}: binary file matches", name.as_bstr()));
        }
        self.summarize(context, progress.selected, name, shows_name);
        Ok(progress.selected > 0)
    }

    pub fn summarize(&self, context: &mut Context, selected: u64, name: &[u8], shows_name: bool) {
        match self.report {
            Report::Count => {
                self.push_name(&mut context.out, shows_name.then_some(name), b':');
                context.line(selected.to_string());
            }
            Report::Name { if_selected } if if_selected == (selected > 0) => {
                self.push_name(&mut context.out, Some(name), b'\n')
            }
            _ => {}
        }
    }

    /// If the search is over, how much of the block it used.
    fn block(&self, out: &mut Bytes, block: &[u8], progress: &mut Progress) -> Option<usize> {
        let mut at = 0;
        while at < block.len() {
            let matched = self.matcher.next_line(block, at).unwrap_or(block.len()..block.len());
            for (stretch, is_selected) in
                [(at..matched.start, self.inverts), (matched.clone(), !self.inverts)]
            {
                at = stretch.start;
                if !is_selected && !self.separates {
                    progress.number += if self.numbers {
                        memchr::memchr_iter(b'\n', &block[stretch]).count() as u64
                    } else {
                        0
                    };
                    continue;
                }
                for line in lines(&block[stretch], b'\n') {
                    at += line.len() + 1;
                    progress.number += 1;
                    if self.line(out, line, is_selected, progress) {
                        return Some(at);
                    }
                }
            }
            at = matched.end;
        }
        None
    }

    /// Says whether the search is over.
    fn line(
        &self,
        out: &mut Bytes,
        line: &[u8],
        is_selected: bool,
        progress: &mut Progress,
    ) -> bool {
        if is_selected && progress.selected < self.most {
            progress.selected += 1;
            match self.report {
                Report::Count => {}
                Report::Name { .. } | Report::Nothing => return true,
                _ if progress.has_nul => {
                    progress.has_withheld = true;
                    return true;
                }
                Report::Matches => {
                    for found in self.matcher.find_all(line) {
                        self.print(out, found, progress.number, b':', progress);
                    }
                }
                Report::Lines => {
                    while let Some(earlier) = progress.recent.pop_front() {
                        self.print(
                            out,
                            &earlier,
                            progress.number - progress.recent.len() as u64 - 1,
                            b'-',
                            progress,
                        );
                    }
                    self.print(out, line, progress.number, b':', progress);
                    progress.owed = self.after;
                }
            }
        } else if progress.owed > 0 {
            progress.owed -= 1;
            self.print(out, line, progress.number, b'-', progress);
        } else if self.before > 0 {
            let mut kept = if progress.recent.len() == self.before {
                progress.recent.pop_front().unwrap_or_default()
            } else {
                Bytes::new()
            };
            line.clone_into(&mut kept);
            progress.recent.push_back(kept);
        }
        progress.selected == self.most && progress.owed == 0
    }

    fn push_name(&self, out: &mut Bytes, name: Option<&[u8]>, mark: u8) {
        if let Some(name) = name {
            out.extend_from_slice(name);
            out.push(if self.ends_names_with_nul { 0 } else { mark });
        }
    }

    fn print(&self, out: &mut Bytes, text: &[u8], number: u64, mark: u8, progress: &mut Progress) {
        let follows = progress.last_printed == Some(number - 1);
        if self.has_printed.replace(true) && self.separates && !follows {
            out.extend(b"--\n");
        }
        if self.binary != Some("a") && !text.is_ascii() && !text.is_utf8() {
            progress.has_withheld = true;
            return;
        }
        progress.last_printed = Some(number);
        self.push_name(out, progress.name, mark);
        if self.numbers {
            push_number(out, number, 0);
            out.push(mark);
        }
        out.extend_from_slice(text);
        out.push(b'\n');
    }
}
