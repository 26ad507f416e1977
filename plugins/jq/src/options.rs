//! The command line.

use crate::print::{Indent, Style};
use crate::value::{Map, Value};
use crate::{console, inputs, parse};

#[derive(Default)]
pub struct Options {
    pub filter: String,
    pub files: Vec<String>,
    pub has_null_input: bool,
    pub reads_lines: bool,
    pub slurps: bool,
    pub is_raw: bool,
    pub style: Style,
    /// What follows each output.
    pub ending: &'static str,
    pub sets_status: bool,
    filter_is_file: bool,
    operands: Operands,
    named: Map,
    positional: Vec<Value>,
}

/// What the words after the filter are.
#[derive(Default)]
enum Operands {
    #[default]
    Files,
    Strings,
    Json,
}

impl Options {
    pub fn parse(mut words: impl Iterator<Item = String>) -> Result<Self, String> {
        let style = Style { indent: Indent::Spaces(2), is_streamed: true, ..Style::default() };
        let mut options = Self { style, ending: "\n", ..Self::default() };
        let mut filter = None;
        let mut takes_options = true;
        while let Some(word) = words.next() {
            match word.strip_prefix('-').filter(|rest| takes_options && !rest.is_empty()) {
                Some("-") => takes_options = false,
                Some(long) if long.starts_with('-') => options.take(&word, &mut words)?,
                Some(letters) => letters
                    .chars()
                    .try_for_each(|letter| options.take(&format!("-{letter}"), &mut words))?,
                None if filter.is_none() => filter = Some(word),
                None => match options.operands {
                    Operands::Files => options.files.push(word),
                    Operands::Strings => options.positional.push(word.into()),
                    Operands::Json => options.positional.push(json("--jsonargs", &word)?),
                },
            }
        }
        options.filter = match filter {
            Some(path) if options.filter_is_file => inputs::read_file(&path)?,
            Some(filter) => filter,
            None => ".".into(),
        };
        Ok(options)
    }

    fn take(
        &mut self,
        option: &str,
        rest: &mut impl Iterator<Item = String>,
    ) -> Result<(), String> {
        match option {
            "-n" | "--null-input" => self.has_null_input = true,
            "-R" | "--raw-input" => self.reads_lines = true,
            "-s" | "--slurp" => self.slurps = true,
            "-r" | "--raw-output" => self.is_raw = true,
            "-j" | "--join-output" | "--raw-output0" => {
                self.is_raw = true;
                self.ending = if option == "--raw-output0" { "\0" } else { "" };
            }
            "-a" | "--ascii-output" => self.style.is_ascii = true,
            "-S" | "--sort-keys" => self.style.sorts_keys = true,
            "-c" | "--compact-output" => self.style.indent = Indent::None,
            "--tab" => self.style.indent = Indent::Tab,
            "--indent" => {
                self.style.indent = match rest.next().and_then(|word| word.parse().ok()) {
                    Some(0) => Indent::None,
                    Some(count @ 1..=7) => Indent::Spaces(count),
                    _ => return Err("--indent takes a number between 0 and 7".into()),
                }
            }
            "-e" | "--exit-status" => self.sets_status = true,
            "-f" | "--from-file" => self.filter_is_file = true,
            // There is no colour, and output is always written before more input is awaited.
            "-M" | "--monochrome-output" | "--unbuffered" => {}
            "--args" => self.operands = Operands::Strings,
            "--jsonargs" => self.operands = Operands::Json,
            "--arg" | "--argjson" | "--rawfile" | "--slurpfile" => {
                let (name, word) = (rest.next().zip(rest.next()))
                    .ok_or_else(|| format!("{option} takes two parameters: a name and a value"))?;
                let value = match option {
                    "--arg" => word.into(),
                    "--argjson" => json(option, &word)?,
                    "--rawfile" => inputs::read_file(&word)?.into(),
                    _ => parse::all(&inputs::read_file(&word)?)
                        .map_err(|why| format!("Bad JSON in {option} {name} {word}: {why}"))?
                        .into(),
                };
                self.named.entry(name.into()).or_insert(value);
            }
            "-V" | "--version" => {
                console::print(|out| out.push_str("jq-1.7.1 (built in, on jaq)\n"));
                console::exit(0)
            }
            _ => console::lacks(&format!("the option {option}")),
        }
        Ok(())
    }

    /// Each with its `$`.
    pub fn variables(&self) -> Vec<(String, Value)> {
        let environment: Map =
            std::env::vars().map(|(name, value)| (name.into(), value.into())).collect();
        let arguments = Value::object([
            ("positional", self.positional.clone().into()),
            ("named", self.named.clone().into()),
        ]);
        let named = self.named.iter().map(|(name, value)| (format!("${name}"), value.clone()));
        named.chain([("$ENV".into(), environment.into()), ("$ARGS".into(), arguments)]).collect()
    }
}

fn json(option: &str, text: &str) -> Result<Value, String> {
    parse::one(text).map_err(|why| format!("invalid JSON text passed to {option}: {why}"))
}
