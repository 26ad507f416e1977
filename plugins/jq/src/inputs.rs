//! The stream of inputs, which the main loop and `input` share. As in jq, files run together.

use std::cell::{Cell, OnceCell, RefCell};
use std::fs::File;
use std::io::{self, Read};

use crate::console;
use crate::options::Options;
use crate::parse::Parser;
use crate::value::Value;

thread_local! {
    static INPUTS: RefCell<Option<Inputs>> = const { RefCell::new(None) };
    /// The file that was opened last.
    static NAME: RefCell<Option<String>> = const { RefCell::new(None) };
    static MISSED_A_FILE: Cell<bool> = const { Cell::new(false) };
    /// Why relative paths name nothing.
    static NO_DIRECTORY: OnceCell<io::ErrorKind> = const { OnceCell::new() };
}

struct Inputs {
    parser: Parser<Files>,
    reads_lines: bool,
    slurps: bool,
}

struct Files {
    waiting: std::vec::IntoIter<String>,
    open: Option<Box<dyn Read>>,
}

pub fn start(options: &Options) {
    let names = if options.files.is_empty() { vec!["-".into()] } else { options.files.clone() };
    let parser = Parser::new(Files { waiting: names.into_iter(), open: None }, 64 << 10);
    INPUTS.set(Some(Inputs { parser, reads_lines: options.reads_lines, slurps: options.slurps }));
}

pub fn next() -> Result<Option<Value>, String> {
    INPUTS.with_borrow_mut(|inputs| {
        let Some(Inputs { parser, reads_lines, slurps }) = inputs else { return Ok(None) };
        if !*slurps {
            return if *reads_lines { Ok(parser.line()) } else { parser.next() };
        }
        let whole = if *reads_lines { parser.rest() } else { parser.all()?.into() };
        *inputs = None;
        Ok(Some(whole))
    })
}

pub fn name() -> Option<String> {
    NAME.with_borrow(Clone::clone)
}

/// Where the last input ended, for a message.
pub fn place() -> String {
    let line = INPUTS.with_borrow(|inputs| Some(inputs.as_ref()?.parser.lines + 1));
    match (name(), line) {
        (Some(name), Some(line)) => format!("{name}:{line}"),
        (Some(name), None) => name,
        (None, _) => "<unknown>".into(),
    }
}

pub fn missed_a_file() -> bool {
    MISSED_A_FILE.get()
}

pub fn lose_directory(error: &io::Error) {
    NO_DIRECTORY.with(|cause| *cause.get_or_init(|| error.kind()));
}

pub fn read_file(path: &str) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = open(path).and_then(|mut file| file.read_to_end(&mut bytes));
    read.map_err(|error| complaint(path, &error))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn open(path: &str) -> io::Result<Box<dyn Read>> {
    Ok(match (path, NO_DIRECTORY.with(|cause| cause.get().copied())) {
        ("-" | "/dev/stdin" | "/dev/fd/0", _) => Box::new(io::stdin()),
        ("/dev/null", _) => Box::new(io::empty()),
        (_, Some(cause)) if !path.starts_with('/') => return Err(cause.into()),
        _ if std::fs::metadata(path)?.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        _ => Box::new(File::open(path)?),
    })
}

fn complaint(path: &str, error: &io::Error) -> String {
    let words = error.to_string();
    let words = words.split(" (os error").next().unwrap_or_default();
    format!("error: Could not open {path}: {words}")
}

fn miss(path: &str, error: &io::Error) {
    console::warn(&format!("jq: {}\n", complaint(path, error)));
    MISSED_A_FILE.set(true);
}

impl Read for Files {
    /// Never fails: a file that cannot be read is reported and passed over.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        console::flush();
        loop {
            match self.open.as_mut().map(|file| file.read(buffer)) {
                None | Some(Ok(0)) => {}
                Some(Err(error)) => miss(&name().unwrap_or_default(), &error),
                Some(read) => return read,
            }
            self.open = None;
            let Some(path) = self.waiting.next() else { return Ok(0) };
            self.open = open(&path).map_err(|error| miss(&path, &error)).ok();
            NAME.set(Some(if path == "-" { "<stdin>".into() } else { path }));
        }
    }
}
