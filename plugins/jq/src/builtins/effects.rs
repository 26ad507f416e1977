//! Builtins that read more input, write to standard error or end the run.

use jaq_core::native::v;
use jaq_core::{Native, ValT};

use super::Builtin;
use crate::value::{Error, Value, fail};
use crate::{console, inputs};

pub fn builtins() -> Vec<Builtin> {
    vec![
        native!("input", |_, []| {
            inputs::next().map_err(Error::str)?.map_or_else(|| fail("No more inputs"), Ok)
        }),
        (
            "inputs",
            v(0),
            Native::new(|_| {
                let rest = std::iter::from_fn(|| inputs::next().transpose());
                Box::new(rest.map(|input| Ok(input.map_err(Error::str)?)))
            }),
        ),
        native!("input_filename", |_, []| Ok(inputs::name().map(Value::from).unwrap_or_default())),
        native!("debug", |value, []| {
            console::warn(&format!("[\"DEBUG:\",{value}]\n"));
            Ok(value)
        }),
        native!("stderr", |value, []| {
            console::warn(value.clone().into_string().as_text().unwrap_or_default());
            Ok(value)
        }),
        native!("halt", |_, []| console::exit(0)),
        native!("halt_error", |value, [status]| {
            let Some(status) = status.as_number() else {
                return value.refuse("halt_error/1: number required");
            };
            match value {
                Value::Null => {}
                Value::String(text) => console::warn(&text),
                _ => console::warn(&format!("{value}\n")),
            }
            console::exit(status as i64 as u8)
        }),
    ]
}
