//! `test` and `[`, and the operators that `[[ ]]` shares with them.

use std::cmp::Ordering;

use bstr::ByteSlice;
use mortise_sdk::files::Access;
use mortise_sdk::process::Program;

use super::declare::split_subscript;
use super::integer;
use crate::Bytes;
use crate::paths::{normalized, parent};
use crate::runtime::Task;
use crate::shell::{Flow, Runnable, Shell, Stop, is_system, may_run};
use crate::syntax::Lacks;

/// The letter of an operator such as `-f`.
pub fn unary(word: &[u8]) -> Option<u8> {
    match word {
        [b'-', letter] if b"abcdefghknoprstuvwxzGLNORS".contains(letter) => Some(*letter),
        _ => None,
    }
}

pub fn numeric(operator: &[u8]) -> Option<fn(Ordering) -> bool> {
    Some(match operator {
        b"-eq" => Ordering::is_eq,
        b"-ne" => Ordering::is_ne,
        b"-lt" => Ordering::is_lt,
        b"-le" => Ordering::is_le,
        b"-gt" => Ordering::is_gt,
        b"-ge" => Ordering::is_ge,
        _ => return None,
    })
}

pub fn is_binary(word: &[u8]) -> bool {
    numeric(word).is_some()
        || matches!(word, b"=" | b"==" | b"!=" | b"<" | b">" | b"-nt" | b"-ot" | b"-ef")
}

/// The binary operators that are not numeric.
pub fn compare(shell: &Shell, left: &[u8], operator: &[u8], right: &[u8]) -> bool {
    let modified = |path| shell.directory.stat(path).and_then(|found| found.modified()).ok();
    match operator {
        b"-nt" => modified(left) > modified(right),
        b"-ot" => modified(left) < modified(right),
        b"-ef" => shell.directory.is_same_file(left, right),
        b"<" => left < right,
        b">" => left > right,
        _ => (left == right) == (operator != b"!="),
    }
}

pub async fn apply_unary(shell: &mut Shell, letter: u8, operand: &[u8]) -> Flow<bool> {
    let lacks =
        || Stop::from(Lacks(format!("the test `-{} {}`", char::from(letter), operand.as_bstr())));
    match letter {
        b'n' => return Ok(!operand.is_empty()),
        b'z' => return Ok(operand.is_empty()),
        b't' => return Ok(false),
        b'o' | b'R' => return Err(lacks()),
        b'v' => {
            let (name, key) = split_subscript(operand);
            if key.is_some_and(|key| key.find_byteset("$@*").is_some()) {
                return Err(lacks());
            }
            let key = key.map(|key| shell.key(&name, key.into())).transpose()?;
            return Ok(shell.lookup(&name, key.as_ref()).is_some());
        }
        _ => {}
    }

    // A hidden file's kind and size are no secret. The end of a link may be out of sight.
    let is_listed = || {
        shell.holds_right("read", parent(operand))
            && !shell.directory.lstat(operand).is_ok_and(|found| found.is_symlink())
    };
    let is_in_sight = operand.is_empty() || shell.holds_right("read", operand) || is_listed();
    let known = if is_in_sight { test_file(shell, letter, operand) } else { None };
    if let Some(answer) = known {
        return Ok(answer);
    }
    // The jail shows more, such as the system's python at the end of a virtualenv's link.
    let native = shell.which(b"test").filter(|path| may_run(b"test", path));
    let is_sure = is_in_sight || (native.is_some() && is_system(operand));
    let answer = match native {
        Some(path) => {
            let words = [
                b"test".into(),
                vec![b'-', if letter == b'a' { b'e' } else { letter }],
                operand.into(),
            ];
            Box::pin(shell.start(Runnable::Program(Program::Native(path)), &words)).await? == 0
        }
        None => test_file(shell, letter, operand).ok_or_else(lacks)?,
    };
    if !answer && !is_sure {
        shell.clues.note_test(normalized(&shell.directory.absolute(operand).unwrap_or_default()));
    }
    Ok(answer)
}

/// `None` if WASI cannot tell. What the sandbox hides is not there, as in the jail.
fn test_file(shell: &Shell, letter: u8, path: &[u8]) -> Option<bool> {
    let directory = &shell.directory;
    let found =
        if matches!(letter, b'L' | b'h') { directory.lstat(path) } else { directory.stat(path) };
    let Ok(found) = found else { return (!path.starts_with(b"/dev/")).then_some(false) };
    Some(match letter {
        b'a' | b'e' => true,
        b'f' => found.is_file(),
        b'd' => found.is_dir(),
        b's' => found.len() > 0,
        b'L' | b'h' => found.is_symlink(),
        b'b' | b'c' | b'p' | b'S' if found.is_file() || found.is_dir() => false,
        b'r' => directory.allows(path, Access::Read),
        b'w' => directory.allows(path, Access::Write),
        b'x' => directory.allows(path, Access::Execute),
        _ => return None,
    })
}

pub async fn test(shell: &mut Shell, name: &[u8], arguments: &[Bytes]) -> Flow {
    let mut words: Vec<_> = arguments.iter().map(Vec::as_slice).collect();
    let ended = match name == b"[" && words.pop() != Some(b"]") {
        true => Err(Stop::Abandon("missing `]'".into())),
        false => by_count(shell, &words).await,
    };
    match ended {
        Err(Stop::Abandon(message)) => {
            shell.fail(2, format!("{}: {message}", name.as_bstr())).await
        }
        ended => Ok(u8::from(!ended?)),
    }
}

/// POSIX says what up to four arguments mean, whatever they look like.
fn by_count<'a>(shell: &'a mut Shell, words: &'a [&'a [u8]]) -> Task<'a, Flow<bool>> {
    Box::pin(async move {
        match *words {
            [] => Ok(false),
            [word] => Ok(!word.is_empty()),
            [left, operator, right] if is_binary(operator) => binary(shell, left, operator, right),
            [left, b"-a", right] => Ok(!left.is_empty() && !right.is_empty()),
            [left, b"-o", right] => Ok(!left.is_empty() || !right.is_empty()),
            [b"!", ref rest @ ..] if rest.len() <= 3 => Ok(!by_count(shell, rest).await?),
            [b"(", ref inner @ .., b")"] if (1..=2).contains(&inner.len()) => {
                by_count(shell, inner).await
            }
            [word, _] if unary(word).is_none() => {
                Err(Stop::Abandon(format!("{}: unary operator expected", word.as_bstr())))
            }
            [_, word, _] => {
                Err(Stop::Abandon(format!("{}: binary operator expected", word.as_bstr())))
            }
            _ => {
                let mut rest = words;
                let value = expression(shell, &mut rest).await?;
                if rest.is_empty() {
                    Ok(value)
                } else {
                    Err(Stop::Abandon("too many arguments".into()))
                }
            }
        }
    })
}

fn binary(shell: &Shell, left: &[u8], operator: &[u8], right: &[u8]) -> Flow<bool> {
    let number = |text: &[u8]| {
        integer(text).ok_or_else(|| {
            Stop::Abandon(format!("{}: integer expression expected", text.as_bstr()))
        })
    };
    Ok(match numeric(operator) {
        Some(holds) => holds(number(left)?.cmp(&number(right)?)),
        None => compare(shell, left, operator, right),
    })
}

/// Terms joined by `-a` and `-o`.
async fn expression(shell: &mut Shell, rest: &mut &[&[u8]]) -> Flow<bool> {
    let (mut any, mut all, mut negated) = (false, true, false);
    loop {
        let (value, length) = match **rest {
            [] => return Err(Stop::Abandon("argument expected".into())),
            [b"!", ..] => {
                (negated, *rest) = (!negated, &rest[1..]);
                continue;
            }
            [b"(", ..] => {
                *rest = &rest[1..];
                shell.descend(1)?;
                let value = Box::pin(expression(shell, rest)).await;
                shell.ascend(1);
                let value = value?;
                if !matches!(rest, [b")", ..]) {
                    return Err(Stop::Abandon("`)' expected".into()));
                }
                (value, 1)
            }
            [left, operator, right, ..] if is_binary(operator) => {
                (binary(shell, left, operator, right)?, 3)
            }
            [operator, operand, ..] if let Some(letter) = unary(operator) => {
                (apply_unary(shell, letter, operand).await?, 2)
            }
            [word, ..] => (!word.is_empty(), 1),
        };
        *rest = &rest[length..];
        all &= value != std::mem::take(&mut negated);
        match rest {
            [b"-a", ..] => {}
            [b"-o", ..] => any |= std::mem::replace(&mut all, true),
            _ => return Ok(any || all),
        }
        *rest = &rest[1..];
    }
}
