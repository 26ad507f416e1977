//! jq's builtins: those of jaq's that agree with jq, ours in Rust, and ours in `prelude.jq`.

/// A builtin that takes values and gives one.
macro_rules! native {
    ($name:expr, |$input:pat_param, [$($argument:ident),*]| $body:expr) => {(
        $name,
        jaq_core::native::v(<[&str]>::len(&[$(stringify!($argument)),*])),
        jaq_core::Native::new(|call| {
            crate::builtins::apply(call, |$input, [$($argument),*]| $body)
        }),
    )};
}

mod collections;
mod effects;
mod formats;
mod math;
mod regex;
mod text;
mod time;
mod updates;

use jaq_core::load::parse::Def;
use jaq_core::native::{Fun, bome};
use jaq_core::{Cv, ValXs, load};

use crate::program::Data;
use crate::value::{Outcome, Value};

type Builtin = Fun<Data>;

const JAQS_DEFINITIONS: &str = "all any empty error false first getpath isempty last map not \
    recurse repeat select tostring true until while";

pub fn definitions() -> Vec<Def<&'static str>> {
    let jaqs =
        jaq_core::defs().filter(|it| JAQS_DEFINITIONS.split(' ').any(|name| name == it.name));
    let ours = load::parse(include_str!("prelude.jq"), |parser| parser.defs());
    jaqs.chain(ours.expect("the prelude parses")).collect()
}

pub fn natives() -> Vec<Builtin> {
    let jaqs = jaq_core::funs().filter_map(|(name, arguments, run)| {
        let name = match name {
            "error_empty" | "first" | "path" | "skip" => name,
            "limit" => "_limit",
            "range" => "_range",
            _ => return None,
        };
        Some((name, arguments, run))
    });
    let ours = [
        collections::builtins(),
        effects::builtins(),
        formats::builtins(),
        math::builtins(),
        regex::builtins(),
        text::builtins(),
        time::builtins(),
        updates::builtins(),
    ];
    jaqs.chain(ours.into_iter().flatten()).collect()
}

fn apply<'a, const N: usize>(
    (mut context, input): Cv<'a, Data>,
    body: fn(Value, [Value; N]) -> Outcome,
) -> ValXs<'a, Value> {
    let mut arguments = std::array::from_fn(|_| context.pop_var());
    arguments.reverse();
    bome(body(input, arguments))
}
