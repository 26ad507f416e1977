//! From a filter's text to something that runs.

use jaq_core::compile::Undefined;
use jaq_core::data::JustLut;
use jaq_core::load::lex::Expect;
use jaq_core::load::parse::{Def, Term};
use jaq_core::load::{self, Arena, File, Lexer, Loader, Parser};
use jaq_core::{Compiler, Filter};

use crate::value::Value;
use crate::{builtins, console, rewrite};

pub type Data = JustLut<Value>;
pub type Program = Filter<Data>;

/// jq has these, and this does not.
const MISSING: &str = "$__loc__ bsearch builtins drem erf erfc fdim fma frexp gamma get_jq_origin \
    get_prog_origin get_search_list input_line_number j0 j1 jn ldexp lgamma lgamma_r logb modf \
    modulemeta nextafter nexttoward pow10 remainder scalb scalbln significand tgamma y0 y1 yn";

/// `variables` are the names of those that the run starts with.
pub fn compile(filter: &str, variables: &[String]) -> Result<Program, String> {
    let mut body = parse(filter)?;
    rewrite::to_jq(&mut body);
    // jaq takes a main filter only as text, and definitions as terms.
    let main = Def { name: "_main", args: Vec::new(), body };
    let mut definitions: Vec<Def<&str>> = builtins::definitions();
    definitions.push(main);
    let arena = Arena::default();
    let modules = Loader::new(definitions).load(&arena, File { code: "_main", path: () });
    let compiler = Compiler::default()
        .with_funs(builtins::natives())
        .with_global_vars(variables.iter().map(String::as_str));
    compiler.compile(modules.expect("one name is a filter")).map_err(|errors| {
        let undefined =
            errors.into_iter().flat_map(|(_, errors)| errors).map(|error| match error {
                (name, _) if MISSING.split(' ').any(|it| it == name) => console::lacks(name),
                (name, Undefined::Filter(arity)) => format!("{name}/{arity} is not defined"),
                (name, _) => format!("{name} is not defined"),
            });
        undefined.collect::<Vec<_>>().join("; ")
    })
}

fn parse(filter: &str) -> Result<Term<&str>, String> {
    let tokens = Lexer::new(filter).lex().map_err(|errors| match &errors[0] {
        (Expect::Digit, _) => console::lacks("numbers that end in a point. Write 1.0"),
        (Expect::Unicode, _) => console::lacks("this \\u escape. Write the character itself"),
        (expected, rest) => syntax_error(expected.as_str(), rest),
    })?;
    if let Some("import" | "include" | "module") = tokens.first().map(|token| token.0) {
        console::lacks("modules");
    }
    Parser::new(&tokens).parse(Parser::term).map_err(|errors| {
        let (expected, found) = &errors[0];
        let at = found.map_or(filter.len(), |token| load::span(filter, token.0).start);
        let (before, rest) = filter.split_at(at);
        if rest.starts_with("?//") {
            console::lacks("`?//`");
        }
        if before.ends_with('.') && rest.starts_with(|c: char| c.is_ascii_digit()) {
            console::lacks("numbers that start with a point. Write 0.5");
        }
        syntax_error(expected.as_str(), rest)
    })
}

fn syntax_error(expected: &str, rest: &str) -> String {
    match rest {
        "" => format!("syntax error: expected {expected} at the end of the filter"),
        _ => format!("syntax error: expected {expected} at `{rest:.40}`"),
    }
}
