//! Builtins on numbers.

use super::Builtin;
use crate::value::{Outcome, Value};

macro_rules! unary {
    ($($name:literal => $function:expr,)*) => {
        [$(native!($name, |value, []| Ok($function(number(&value)?).into()))),*]
    };
}

macro_rules! binary {
    ($($name:literal => $function:expr,)*) => {
        [$(native!($name, |_, [x, y]| Ok($function(number(&x)?, number(&y)?).into()))),*]
    };
}

pub fn builtins() -> Vec<Builtin> {
    let unary = unary! {
        "acos" => f64::acos, "acosh" => f64::acosh, "asin" => f64::asin, "asinh" => f64::asinh,
        "atan" => f64::atan, "atanh" => f64::atanh, "cbrt" => f64::cbrt, "ceil" => f64::ceil,
        "cos" => f64::cos, "cosh" => f64::cosh, "exp" => f64::exp, "exp10" => exp10,
        "exp2" => f64::exp2, "expm1" => f64::exp_m1, "fabs" => f64::abs, "floor" => f64::floor,
        "log" => f64::ln, "log10" => f64::log10, "log1p" => f64::ln_1p, "log2" => f64::log2,
        "nearbyint" => f64::round_ties_even, "rint" => f64::round_ties_even, "round" => f64::round,
        "sin" => f64::sin, "sinh" => f64::sinh, "sqrt" => f64::sqrt, "tan" => f64::tan,
        "tanh" => f64::tanh, "trunc" => f64::trunc,
    };
    let binary = binary! {
        "atan2" => f64::atan2, "copysign" => f64::copysign, "fmax" => f64::max, "fmin" => f64::min,
        "fmod" => std::ops::Rem::rem, "hypot" => f64::hypot, "pow" => f64::powf,
    };
    let mut all = vec![
        native!("nan", |_, []| Ok(f64::NAN.into())),
        native!("infinite", |_, []| Ok(f64::INFINITY.into())),
        native!("isnan", |value, []| is(&value, f64::is_nan)),
        native!("isinfinite", |value, []| is(&value, f64::is_infinite)),
        native!("isnormal", |value, []| is(&value, f64::is_normal)),
    ];
    all.extend(unary);
    all.extend(binary);
    all
}

fn number(value: &Value) -> Outcome<f64> {
    value.as_number().map_or_else(|| value.refuse("number required"), Ok)
}

fn is(value: &Value, test: fn(f64) -> bool) -> Outcome {
    Ok(value.as_number().is_some_and(test).into())
}

fn exp10(power: f64) -> f64 {
    10_f64.powf(power)
}
