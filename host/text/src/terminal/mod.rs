//! A program's output as a person would see it on a terminal: no colour codes, the last frame of
//! whatever was redrawn, and a note in place of what is not text.
//!
//! ```
//! let shown = mortise_text::terminal::render(b"\x1b[31mcopying\x1b[0m 1%\rcopying 100%\r\n");
//! assert_eq!(shown, "copying 100%\n");
//! ```

mod binary;
mod escapes;
mod rows;

use self::binary::{Run, is_odd};
use self::escapes::Parser;
use self::rows::Rows;
use crate::{UTF_8, detect, is_mostly_utf8};

/// U+2400 stands for NUL, and the other controls follow it in order.
const CONTROL_PICTURES: u32 = 0x2400;

/// Takes output in pieces of any size. It is endlessly wide, and nothing scrolls away.
#[derive(Default)]
pub struct Screen {
    rows: Rows,
    parser: Parser,
    /// Binary data that may yet go on.
    run: Option<Run>,
}

impl Screen {
    pub fn feed(&mut self, bytes: &[u8]) {
        if self.run.is_none() && !bytes.iter().copied().any(is_odd) {
            return self.parser.feed(bytes, &mut self.rows);
        }
        bytes.split_inclusive(|&byte| byte == b'\n').for_each(|line| self.sift(line));
    }

    fn sift(&mut self, line: &[u8]) {
        let Some(data) = binary::find(line, self.run.is_some()) else {
            return self.add_text(line, true);
        };
        let (run, start) = match &mut self.run {
            Some(run) => (run, 0),
            none => {
                self.parser.feed(&line[..data.start], &mut self.rows);
                (none.insert(Run::default()), data.start)
            }
        };
        run.extend(&line[start..data.end], &mut self.rows);
        self.parser = Parser::default();
        self.add_text(&line[data.end..], false);
    }

    fn add_text(&mut self, text: &[u8], is_whole_line: bool) {
        self.parser.feed(text, &mut self.rows);
        self.run.take_if(|run| run.is_ended_by(text, is_whole_line));
    }

    /// Removes the start of what is shown, as far as no later output can change it. Calling this
    /// after each piece keeps the screen small.
    pub fn take_settled(&mut self) -> Vec<u8> {
        if self.run.is_some() { Vec::new() } else { self.rows.take_settled() }
    }

    /// What is shown and has not been taken.
    pub fn shown(&self) -> &[u8] {
        self.rows.text()
    }
}

/// What a [`Screen`] shows, as text.
pub struct Spelt {
    pub text: String,
    /// Names the encoding, if some lines were not UTF-8.
    pub note: Option<String>,
}

/// One command can print files of several encodings, so only lines that are not UTF-8 get a guess.
pub fn spell(shown: &[u8]) -> Spelt {
    let lines = || shown.split_inclusive(|&byte| byte == b'\n');
    let mut encoding = UTF_8;
    let mut text = match str::from_utf8(shown) {
        Ok(text) => text.to_owned(),
        Err(_) => {
            let others: Vec<_> = lines().filter(|line| !is_mostly_utf8(line)).collect();
            encoding = detect(&others.concat());
            let encoding_of = |line| if is_mostly_utf8(line) { UTF_8 } else { encoding };
            lines().map(|line| encoding_of(line).decode_without_bom_handling(line).0).collect()
        }
    };
    if text.bytes().any(is_odd) {
        let picture = |c: char| {
            let control = u8::try_from(c).ok().filter(|&byte| is_odd(byte));
            control.and_then(|byte| char::from_u32(CONTROL_PICTURES + u32::from(byte))).unwrap_or(c)
        };
        text = text.chars().map(picture).collect();
    }
    let name = encoding.name();
    let note = (encoding != UTF_8).then(|| format!("[What is not UTF-8 is shown as {name}.]"));
    Spelt { text, note }
}

/// All of a program's output at once.
pub fn render(output: &[u8]) -> String {
    let mut screen = Screen::default();
    screen.feed(output);
    match spell(screen.shown()) {
        Spelt { text, note: None } => text,
        Spelt { text, note: Some(note) } => format!("{}\n\n{note}", text.trim_end_matches('\n')),
    }
}

/// How many bytes at the start are the rest of a character that was cut.
pub fn cut_character_length(bytes: &[u8]) -> usize {
    bytes.iter().take(3).take_while(|&&byte| !rows::starts_character(byte)).count()
}

/// A number of bytes, in round terms.
pub fn size(bytes: u64) -> String {
    match bytes {
        1 => "1 byte".into(),
        ..0x800 => format!("{bytes} bytes"),
        0x800..0x20_0000 => format!("{} KiB", bytes >> 10),
        _ => format!("{} MiB", bytes >> 20),
    }
}
