//! `jq` 1.7 as a `wasi:cli` command, for where the native one may not run.
//!
//! jaq parses and runs the filter. The values, assignments and builtins are this crate's, because
//! jaq's own differ from jq's. What is still missing ends the run through [`console::lacks`].

mod arithmetic;
mod builtins;
mod console;
mod inputs;
mod number;
mod options;
mod parse;
mod paths;
mod print;
mod program;
mod rewrite;
mod value;

use jaq_core::{Ctx, Vars};

use crate::options::Options;
use crate::program::{Data, Program};
use crate::value::Value;

const FALSY: u8 = 1;
const BAD_USAGE: u8 = 2;
const BAD_FILTER: u8 = 3;
const NO_OUTPUT: u8 = 4;
const FAILED: u8 = 5;

fn main() {
    // WASI's C library starts every program in `/`.
    if let Some(directory) = wasip2::cli::environment::initial_cwd()
        && let Err(error) = std::env::set_current_dir(&directory)
    {
        inputs::lose_directory(&error);
    }
    let options = Options::parse(std::env::args().skip(1))
        .unwrap_or_else(|why| console::fail(BAD_USAGE, &why));
    let (names, values): (Vec<_>, Vec<_>) = options.variables().into_iter().unzip();
    let program = program::compile(&options.filter, &names)
        .unwrap_or_else(|why| console::fail(BAD_FILTER, &format!("error: {why}")));
    inputs::start(&options);
    let status = run(&program, &Vars::new(values), &options);
    console::exit(if inputs::missed_a_file() { BAD_USAGE } else { status })
}

/// As in jq, an error in the filter decides the status only if it came from the last input.
fn run(program: &Program, variables: &Vars<Value>, options: &Options) -> u8 {
    let mut has_failed = false;
    let mut was_true = None;
    let mut process = |input| {
        has_failed = false;
        let mut last = None;
        for output in program.id.run((Ctx::<Data>::new(&program.lut, variables.clone()), input)) {
            match output {
                Ok(value) => {
                    last = Some(value.is_true());
                    emit(&value, options);
                }
                Err(exception) => {
                    report(exception.get_err().map_or(Value::Null, |error| error.into_val()));
                    has_failed = true;
                    return;
                }
            }
        }
        was_true = last.or(was_true);
    };
    if options.has_null_input {
        process(Value::Null);
    }
    while !options.has_null_input && !inputs::missed_a_file() {
        match inputs::next() {
            Ok(Some(input)) => process(input),
            Ok(None) => break,
            Err(why) => console::fail(FAILED, &format!("parse error: {why}")),
        }
    }
    match was_true {
        _ if has_failed => FAILED,
        Some(false) if options.sets_status => FALSY,
        None if options.sets_status => NO_OUTPUT,
        _ => 0,
    }
}

fn emit(value: &Value, options: &Options) {
    match value {
        Value::String(text) if options.is_raw && !options.style.is_ascii => {
            if options.ending == "\0" && text.contains('\0') {
                console::fail(
                    FAILED,
                    "error: Cannot dump a string containing NUL with --raw-output0",
                );
            }
            console::print(|out| out.push_str(text));
        }
        _ => console::print(|out| options.style.write(out, value)),
    }
    console::print(|out| out.push_str(options.ending));
}

fn report(error: Value) {
    let place = inputs::place();
    console::warn(&match error {
        Value::String(text) => format!("jq: error (at {place}): {text}\n"),
        other => format!("jq: error (at {place}) (not a string): {other}\n"),
    });
}
