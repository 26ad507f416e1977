//! The shell's parser and word expansion, and the argument parsers of its utilities, of which
//! `date` and `ls` use calendar and jiff.
//!
//! There is no sandbox here, so no command, builtin, redirection or utility is ever run. Globbing is
//! off, and a word that holds a command is passed over.
//!
//! The plugin is a `cdylib`, so its modules are compiled in. They use base64, bstr, calendar, hex,
//! jiff, md_5, memchr, mortise_sdk, mortise_text, prefilter, regex_automata, regex_syntax, rustix,
//! serde_json and sha2.
//!
//! Seeds: tests/fuzz/seeds/shell/*

#![no_main]
#![expect(dead_code, unused_imports, reason = "most of the plugin is never run here")]

#[path = "../../../../plugins/bash/src"]
mod plugin {
    pub mod builtins;
    pub mod escapes;
    pub mod expand;
    pub mod explain;
    pub mod jobs;
    pub mod listing;
    pub mod needs;
    pub mod paths;
    pub mod pattern;
    pub mod plan;
    pub mod regex;
    pub mod runtime;
    pub mod service;
    pub mod shell;
    pub mod stale;
    pub mod stream;
    pub mod syntax;
    pub mod tool;
    pub mod transcript;
    pub mod utilities;
}

use std::time::Duration;

use plugin::*;
use regex::{Flags, Regex, Syntax};
use shell::{Flow, Shell};
use syntax::{Assigned, Budget, Expansion, Kind, Operation, Part, Simple, Subscript, Word};

type Bytes = Vec<u8>;

/// Far below the product's, so that no one input takes long.
const BUDGET: usize = 200_000;
const TIMEOUT: Duration = Duration::from_millis(100);

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    let Ok(script) = syntax::parse(source, &Budget(BUDGET.into())) else { return };
    let mut shell = Shell::default();
    shell.options.noglob = true;
    shell.arguments = std::rc::Rc::new(["a b", "", "é*"].map(Bytes::from).into());
    runtime::run(TIMEOUT, async {
        for command in script.lines.iter().flatten().flatten().flat_map(|it| &it.stages) {
            if let Kind::Simple(simple) = &command.kind {
                _ = expand(&mut shell, simple).await;
            }
        }
    });
});

async fn expand(shell: &mut Shell, simple: &Simple) -> Flow<()> {
    for assignment in simple.assignments.iter().chain(&simple.declared) {
        let elements = match &assignment.value {
            Assigned::One(element) => std::slice::from_ref(element),
            Assigned::Array(elements) => elements,
        };
        if elements.iter().all(|it| it.key.iter().chain([&it.value]).all(is_pure)) {
            let expanded = shell.expand_assignment(assignment).await?;
            shell.assign(expanded)?;
        }
    }
    if !simple.words.iter().all(is_pure) {
        return Ok(());
    }
    match &shell.fields(&simple.words).await?[..] {
        [name, pattern, text] if name == b"match" => {
            if let Some(regex) = Regex::new(pattern, Syntax::Extended, Flags::default())
                && let Some(found) = regex.subject(text).find(0)
            {
                assert_eq!(regex.subject(text).groups(found.clone())[0], Some(found));
            }
        }
        // This only reads the arguments. The job that it gives is dropped.
        [name, arguments @ ..] => drop(utilities::prepare(name, arguments)),
        [] => {}
    }
    Ok(())
}

fn is_pure(word: &Word) -> bool {
    word.iter().all(|part| {
        let Part::Expansion { of, .. } = part else { return true };
        let parameter = match &**of {
            Expansion::Command(_) => return false,
            Expansion::Arithmetic(word) | Expansion::QuotedList(word) => return is_pure(word),
            Expansion::Parameter(parameter) => parameter,
        };
        let has_pure_subscript = match &parameter.subscript {
            Subscript::One(word) => is_pure(word),
            Subscript::None | Subscript::All { .. } => true,
        };
        has_pure_subscript
            && match &parameter.operation {
                Operation::IfUnset { word, .. } | Operation::Trim { pattern: word, .. } => {
                    is_pure(word)
                }
                Operation::Replace { pattern, with, .. } => is_pure(pattern) && is_pure(with),
                Operation::Slice { offset, length } => {
                    is_pure(offset) && length.iter().all(is_pure)
                }
                Operation::Value
                | Operation::Length
                | Operation::Keys
                | Operation::Indirect
                | Operation::Quote
                | Operation::Case { .. } => true,
            }
    })
}
