//! `exit`, `return`, `break`, `continue` and `shift`, which each take one number.

use std::rc::Rc;

use bstr::ByteSlice;

use super::integer;
use crate::Bytes;
use crate::shell::{Flow, Shell, Stop};
use crate::syntax::Lacks;

pub(super) async fn jump(shell: &mut Shell, name: &[u8], arguments: &[Bytes]) -> Flow {
    let number = match arguments {
        [] => None,
        [text] if let Some(number) = integer(text) => Some(number),
        [text] if matches!(name, b"exit" | b"return") => Some(
            shell
                .fail(
                    2,
                    format!("{}: {}: numeric argument required", name.as_bstr(), text.as_bstr()),
                )
                .await?
                .into(),
        ),
        _ => return Err(Lacks(format!("`{}` with anything but one number", name.as_bstr())).into()),
    };
    let status = number.map_or(shell.status, |number| number as u8);
    let count = usize::try_from(number.unwrap_or(1)).unwrap_or(usize::MAX);
    match name {
        b"exit" => Err(Stop::Exit(status)),
        b"return" if shell.variables.scopes.is_empty() => {
            shell.fail(2, "return: can only `return' from a function or sourced script").await
        }
        b"return" => Err(Stop::Return(status)),
        b"shift" if count == usize::MAX => Err(Stop::Abandon("shift count out of range".into())),
        b"shift" if count > shell.arguments.len() => Ok(1),
        b"shift" => {
            Rc::make_mut(&mut shell.arguments).drain(..count);
            Ok(0)
        }
        _ if shell.loops == 0 => {
            shell
                .fail(
                    0,
                    format!(
                        "{}: only meaningful in a `for', `while', or `until' loop",
                        name.as_bstr()
                    ),
                )
                .await
        }
        _ if number.is_some_and(|number| number < 1) => {
            Err(Lacks("a loop count below 1".into()).into())
        }
        b"break" => Err(Stop::Break(count.min(shell.loops))),
        _ => Err(Stop::Continue(count.min(shell.loops))),
    }
}
