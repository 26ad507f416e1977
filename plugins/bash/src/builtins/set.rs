//! `set` and `shopt`.

use std::rc::Rc;

use bstr::ByteSlice;

use super::Call;
use crate::Bytes;
use crate::shell::{Flow, Options, Shell};
use crate::syntax::Lacks;

pub fn set(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    if let Some(arguments) = options(&mut shell.options, arguments)? {
        shell.arguments = Rc::new(arguments.to_vec().into());
    }
    Ok(0)
}

/// Returns the new positional parameters, if there are any.
pub fn options<'a>(
    options: &mut Options,
    mut rest: &'a [Bytes],
) -> Result<Option<&'a [Bytes]>, Lacks> {
    while let [word, after @ ..] = rest {
        let [sign @ (b'-' | b'+'), letters @ ..] = &word[..] else { return Ok(Some(rest)) };
        if word == b"--" {
            return Ok(Some(after));
        }
        rest = after;
        for letter in letters.chunks(1).chain(letters.is_empty().then_some(&[][..])) {
            let name = if letter == b"o" {
                rest.split_off_first().map_or(letter, Vec::as_slice)
            } else {
                letter
            };
            *match name {
                b"a" | b"allexport" => &mut options.allexport,
                b"e" | b"errexit" => &mut options.errexit,
                b"f" | b"noglob" => &mut options.noglob,
                b"u" | b"nounset" => &mut options.nounset,
                b"pipefail" => &mut options.pipefail,
                _ => return Err(Lacks(format!("the option `{}` of `set`", name.as_bstr()))),
            } = *sign == b'-';
        }
    }
    Ok(None)
}

pub(super) fn shopt(options: &mut Options, call: &Call) -> Result<(), Lacks> {
    for name in call.operands {
        *match &name[..] {
            _ if call.has(b's') == call.has(b'u') => {
                return Err(Lacks("`shopt` without -s or -u".into()));
            }
            b"dotglob" => &mut options.dotglob,
            b"globstar" => &mut options.globstar,
            b"nullglob" => &mut options.nullglob,
            _ => return Err(Lacks(format!("`shopt {}`", name.as_bstr()))),
        } = call.has(b's');
    }
    Ok(())
}
