//! Running a `sed` script over its input.

use bstr::ByteSlice;

use super::script::{Action, Address, Command};
use crate::pattern::characters;
use crate::shell::{Flow, Stop};
use crate::stream::CHUNK_BYTES;
use crate::utilities::context::{Context, Input, MAX_HELD_BYTES};
use crate::{Bytes, escapes, runtime};

/// Where `l` folds its lines.
const LISTING_WIDTH: usize = 69;

/// The pattern space or the hold space.
#[derive(Clone, Default)]
struct Space {
    text: Bytes,
    /// It holds a last line that had no line break, and is printed without one.
    is_unended: bool,
}

impl Space {
    fn append(&mut self, delimiter: u8, other: &Self) {
        self.text.push(delimiter);
        self.text.extend_from_slice(&other.text);
        self.is_unended = other.is_unended;
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Range {
    Waiting,
    /// Since this line.
    Open(u64),
    Closed,
}

/// How the script ended for one line.
enum Ending {
    Print,
    Delete,
    /// `D`: again, with what is left.
    Restart,
    Quit {
        prints: bool,
        status: u8,
    },
}

pub struct Editor<'a> {
    script: &'a [Command],
    ranges: Vec<Range>,
    is_quiet: bool,
    delimiter: u8,
    /// `$` needs a look ahead, which would hold up a slow pipe for nothing if there were none.
    looks_ahead: bool,

    names: &'a [Bytes],
    input: Option<Input>,
    block: Bytes,
    used: usize,
    number: u64,
    is_last: bool,

    pattern: Space,
    hold: Space,
    scratch: Bytes,
    has_replaced: bool,
    appended: Vec<(u8, &'a [u8])>,
    /// The last thing printed lacks its line break.
    owes_break: bool,
}

impl<'a> Editor<'a> {
    pub fn new(script: &'a [Command], names: &'a [Bytes], is_quiet: bool, delimiter: u8) -> Self {
        let start = |command: &Command| {
            if matches!(command.from, Some(Address::Line(0))) {
                Range::Open(0)
            } else {
                Range::Waiting
            }
        };
        let has_last = |command: &Command| {
            [&command.from, &command.to].iter().any(|it| matches!(it, Some(Address::Last)))
        };
        Self {
            script,
            ranges: script.iter().map(start).collect(),
            is_quiet,
            delimiter,
            looks_ahead: script.iter().any(has_last),
            names,
            input: None,
            block: Bytes::new(),
            used: 0,
            number: 0,
            is_last: false,
            pattern: Space::default(),
            hold: Space::default(),
            scratch: Bytes::new(),
            has_replaced: false,
            appended: Vec::new(),
            owes_break: false,
        }
    }

    /// The status, if the script quit.
    pub async fn run(&mut self, context: &mut Context) -> Flow<Option<u8>> {
        let mut restarts = false;
        while restarts || self.has_more(context).await? {
            if !restarts {
                self.pattern.text.clear();
                self.read_line(context).await?;
            }
            let ending = self.cycle(context).await?;
            if matches!(ending, Ending::Print | Ending::Quit { prints: true, .. }) && !self.is_quiet
            {
                self.print_pattern(&mut context.out);
            }
            if !self.appended.is_empty() && !matches!(ending, Ending::Quit { prints: false, .. }) {
                self.append(context).await?;
            }
            if let Ending::Quit { status, .. } = ending {
                self.input.iter().for_each(|input| input.leave(self.block.len() - self.used));
                return Ok(Some(status));
            }
            if context.out.len() >= CHUNK_BYTES {
                context.flush().await?;
            }
            restarts = matches!(ending, Ending::Restart);
        }
        Ok(None)
    }

    async fn has_more(&mut self, context: &mut Context) -> Flow<bool> {
        while self.used == self.block.len() {
            if let Some(input) = &mut self.input
                && let Some(block) = context.read_lines(input, self.delimiter).await?
            {
                (self.block, self.used) = (block, 0);
                continue;
            }
            let Some(name) = self.names.split_off_first() else { return Ok(false) };
            let opened = context.try_open(name);
            if opened.is_err() && context.directory.is_directory(name) {
                context.warn(format!("read error on {}: Is a directory", name.as_bstr()));
                return Err(Stop::Exit(4));
            }
            self.input = opened
                .map_err(|error| {
                    context.complain(format!("can't read {}: {error}", name.as_bstr()))
                })
                .ok();
        }
        Ok(true)
    }

    /// Adds the next line to the pattern space. There must be one.
    async fn read_line(&mut self, context: &mut Context) -> Flow<()> {
        let rest = &self.block[self.used..];
        let end = memchr::memchr(self.delimiter, rest);
        self.pattern.text.extend_from_slice(&rest[..end.unwrap_or(rest.len())]);
        self.pattern.is_unended = end.is_none();
        self.used += end.map_or(rest.len(), |end| end + 1);
        (self.number, self.has_replaced) = (self.number + 1, false);
        self.is_last = self.looks_ahead && !self.has_more(context).await?;
        Ok(())
    }

    fn print(&mut self, out: &mut Bytes, text: &[u8], end: Option<u8>) {
        if std::mem::replace(&mut self.owes_break, end.is_none()) {
            out.push(self.delimiter);
        }
        out.extend_from_slice(text);
        out.extend(end);
    }

    fn print_pattern(&mut self, out: &mut Bytes) {
        let text = std::mem::take(&mut self.pattern.text);
        self.print(out, &text, (!self.pattern.is_unended).then_some(self.delimiter));
        self.pattern.text = text;
    }

    /// What `a` and `r` queued.
    async fn append(&mut self, context: &mut Context) -> Flow<()> {
        for (letter, text) in std::mem::take(&mut self.appended) {
            if letter == b'a' {
                self.print(&mut context.out, text, Some(b'\n'));
            } else {
                let contents = match context.try_open(text) {
                    Ok(_) => context.read_all(text).await?,
                    // GNU passes over a file that it cannot read, but it could have read this one.
                    Err(error) if error == "Permission denied" => {
                        return Err(Stop::Refused(format!(
                            "The script was stopped here: sed cannot read {}: {error}",
                            text.as_bstr()
                        )));
                    }
                    Err(_) => None,
                };
                self.print(&mut context.out, &contents.unwrap_or_default(), None);
                self.owes_break = false;
            }
        }
        Ok(())
    }

    fn is_at(&self, address: &Address) -> bool {
        match *address {
            Address::Line(line) => self.number == line,
            Address::Last => self.is_last,
            Address::Matching(ref regex) => regex.is_match(&self.pattern.text),
            Address::Every(first, step) => {
                self.number >= first && (self.number - first).is_multiple_of(step)
            }
            Address::Following(count) => count == 0,
        }
    }

    fn selects(&mut self, index: usize) -> bool {
        let Command { from, to, .. } = &self.script[index];
        let Some(from) = from else { return true };
        let Some(to) = to else { return self.is_at(from) };
        let number = self.number;
        let (is_selected, is_over) = match (self.ranges[index], from, to) {
            (Range::Open(_), _, &Address::Line(last)) => (number <= last, number >= last),
            (Range::Open(since), _, &Address::Following(count)) => (true, number >= since + count),
            (Range::Open(_), ..) => (true, self.is_at(to)),
            // A first line that `n` or a branch passed over still opens its range, once.
            (range, &Address::Line(first), _) if range == Range::Closed || number < first => {
                return false;
            }
            (_, from, _) if !matches!(from, Address::Line(_)) && !self.is_at(from) => return false,
            (_, _, &Address::Line(last)) => (number <= last || self.is_at(from), number >= last),
            (_, _, Address::Matching(_)) => (true, false),
            _ => (true, self.is_at(to)),
        };
        self.ranges[index] = match self.ranges[index] {
            _ if is_over => Range::Closed,
            open @ Range::Open(_) => open,
            _ => Range::Open(number),
        };
        is_selected
    }

    async fn cycle(&mut self, context: &mut Context) -> Flow<Ending> {
        let mut next = 0;
        while let Some(command) = self.script.get(next) {
            let index = next;
            next += 1;
            if runtime::runs_out(self.pattern.text.len() + 1) {
                runtime::stop_if_late().await;
            }
            if self.selects(index) == command.is_negated {
                next = if let Action::Block(end) = command.action { end } else { next };
                continue;
            }
            let out = &mut context.out;
            match &command.action {
                Action::Block(_) => {}
                &Action::Branch(letter, target) => {
                    if letter == b'b' || std::mem::take(&mut self.has_replaced) == (letter == b't')
                    {
                        next = target;
                        // A script can loop for ever.
                        runtime::step().await;
                        if out.len() >= CHUNK_BYTES {
                            context.flush().await?;
                        }
                    }
                }
                Action::Text(b'i', text) => self.print(out, text, Some(self.delimiter)),
                Action::Text(b'c', text) => {
                    if !matches!(self.ranges[index], Range::Open(_)) {
                        self.print(out, text, Some(self.delimiter));
                    }
                    return Ok(Ending::Delete);
                }
                Action::Text(letter, text) => self.appended.push((*letter, text)),
                &Action::Quit(letter, status) => {
                    self.pattern.is_unended &= self.is_quiet;
                    return Ok(Ending::Quit { prints: letter == b'q', status });
                }
                Action::Substitute(substitution) => {
                    if substitution.apply(&self.pattern.text, &mut self.scratch) {
                        std::mem::swap(&mut self.pattern.text, &mut self.scratch);
                        self.has_replaced = true;
                        context.check_held(self.pattern.text.len(), MAX_HELD_BYTES)?;
                        if substitution.prints {
                            self.print_pattern(&mut context.out);
                        }
                    }
                }
                Action::Translate(pairs) => {
                    let translate = |c: &[u8]| {
                        pairs.iter().find(|(from, _)| from == c).map_or(c, |(_, to)| to).to_vec()
                    };
                    self.pattern.text = bstr::concat(characters(&self.pattern.text).map(translate));
                }
                &Action::Plain(letter @ (b'n' | b'N')) => {
                    if !self.has_more(context).await? {
                        return Ok(Ending::Print);
                    }
                    if letter == b'N' {
                        self.pattern.text.push(self.delimiter);
                    } else {
                        if !self.is_quiet {
                            self.print_pattern(&mut context.out);
                        }
                        self.pattern.text.clear();
                    }
                    self.append(context).await?;
                    self.read_line(context).await?;
                }
                &Action::Plain(letter) => {
                    if let Some(ending) = self.plain(letter, out) {
                        runtime::step().await;
                        return Ok(ending);
                    }
                }
            }
            context.check_held(self.pattern.text.len() + self.hold.text.len(), MAX_HELD_BYTES)?;
        }
        Ok(Ending::Print)
    }

    fn plain(&mut self, letter: u8, out: &mut Bytes) -> Option<Ending> {
        let delimiter = self.delimiter;
        let first_break = || self.pattern.text.find_byte(delimiter);
        match letter {
            b'D' if let Some(end) = first_break() => {
                self.pattern.text.drain(..=end);
                return Some(Ending::Restart);
            }
            b'd' | b'D' => return Some(Ending::Delete),
            b'P' if let Some(end) = first_break() => {
                let line = self.pattern.text[..end].to_vec();
                self.print(out, &line, Some(delimiter));
            }
            b'p' | b'P' => self.print_pattern(out),
            b'=' => self.print(out, self.number.to_string().as_bytes(), Some(delimiter)),
            b'l' => self.print(out, &listing(&self.pattern.text), Some(delimiter)),
            b'g' => self.pattern.clone_from(&self.hold),
            b'h' => self.hold.clone_from(&self.pattern),
            b'G' => self.pattern.append(delimiter, &self.hold),
            b'H' => self.hold.append(delimiter, &self.pattern),
            b'x' => std::mem::swap(&mut self.pattern, &mut self.hold),
            _ => self.pattern.text.clear(),
        }
        None
    }
}

fn listing(text: &[u8]) -> Bytes {
    let (mut out, mut width) = (Bytes::new(), 0);
    for &byte in text {
        let mut shown = Bytes::new();
        match byte {
            b'\\' => shown.extend(br"\\"),
            b' '..=b'~' => shown.push(byte),
            _ => escapes::escape(byte, &mut shown),
        }
        if width + shown.len() > LISTING_WIDTH {
            out.extend(b"\\\n");
            width = 0;
        }
        width += shown.len();
        out.extend(shown);
    }
    out.push(b'$');
    out
}
