//! `printf` and `echo`.

use bstr::ByteSlice;

use super::Call;
use super::declare::identifier;
use crate::escapes::{Dialect, backslashed, digits, unescape, unescape_one};
use crate::shell::{Flow, Shell};
use crate::syntax::Lacks;
use crate::{Bytes, runtime};

/// One call's output, which is made whole before it is written.
const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// What a 64-bit mantissa holds exactly.
const MAX_FLOAT_DIGITS: usize = 18;

pub fn echo(mut words: &[Bytes]) -> Bytes {
    let (mut unescapes, mut ends_line) = (false, true);
    while let [word, rest @ ..] = words
        && let [b'-', letters @ ..] = &word[..]
        && !letters.is_empty()
        && letters.iter().all(|letter| b"neE".contains(letter))
    {
        ends_line &= !letters.contains(&b'n');
        unescapes = letters
            .iter()
            .rfind(|&&letter| letter != b'n')
            .map_or(unescapes, |&letter| letter == b'e');
        words = rest;
    }
    let mut out = Bytes::new();
    for (index, word) in words.iter().enumerate() {
        out.extend((index > 0).then_some(b' '));
        if !unescapes {
            out.extend(word);
        } else if !unescape(word, Dialect::Echo, &mut out) {
            return out;
        }
    }
    out.extend(ends_line.then_some(b'\n'));
    out
}

pub(super) async fn printf(shell: &mut Shell, call: &Call<'_>) -> Flow {
    let Some((pattern, arguments)) = call.operands.split_first() else {
        return shell.fail(2, "printf: usage: printf [-v var] format [arguments]").await;
    };
    let (out, invalid) = match format(pattern, arguments) {
        // Printing changes nothing in the shell, so real bash can do just this part.
        Err(lacks) if !call.has(b'v') => {
            return shell.run_in_bash(lacks, r#"printf -- "$@""#, call.operands).await;
        }
        formatted => formatted?,
    };
    runtime::runs_out(out.len());
    for argument in &invalid {
        shell.fail(1, format!("printf: {}: invalid number", argument.as_bstr())).await?;
    }
    let status = match call.value(b'v') {
        Some(name) => shell.set(identifier(name)?, out).map(|()| 0)?,
        None => shell.print(&out).await?,
    };
    Ok(status.max(u8::from(!invalid.is_empty())))
}

pub(super) fn check(pattern: &[u8]) -> Result<(), Lacks> {
    Printer { is_checking: true, ..Printer::default() }.print(pattern)
}

/// The output, and the arguments that should have been numbers.
pub fn format<'a>(pattern: &[u8], arguments: &'a [Bytes]) -> Result<(Bytes, Vec<&'a [u8]>), Lacks> {
    let mut printer = Printer { arguments, ..Printer::default() };
    printer.print(pattern).map(|()| (printer.out, printer.invalid))
}

#[derive(Default)]
struct Printer<'a> {
    out: Bytes,
    arguments: &'a [Bytes],
    invalid: Vec<&'a [u8]>,
    /// Nobody reads the output, so it needs no padding.
    is_checking: bool,
}

impl<'a> Printer<'a> {
    fn print(&mut self, pattern: &[u8]) -> Result<(), Lacks> {
        loop {
            let (mut rest, before) = (pattern, self.arguments.len());
            while let Some(&byte) = rest.split_off_first() {
                match byte {
                    b'\\' => drop(unescape_one(&mut rest, Dialect::Format, &mut self.out)),
                    b'%' if rest.starts_with(b"%") => self.out.extend(rest.split_off_first()),
                    b'%' if self.directive(&mut rest)? => {}
                    b'%' => return Ok(()),
                    _ => self.out.push(byte),
                }
            }
            if self.arguments.is_empty() || self.arguments.len() == before {
                return Ok(());
            }
        }
    }

    fn next(&mut self) -> &'a [u8] {
        self.arguments.split_off_first().map_or(&[], Vec::as_slice)
    }

    fn integer(&mut self) -> i128 {
        let argument = self.next();
        if let [b'\'' | b'"', rest @ ..] = argument {
            return bstr::decode_utf8(rest)
                .0
                .map_or(rest.first().map_or(0, |&byte| byte.into()), |c| u32::from(c).into());
        }
        let text = argument.trim_ascii_start();
        let (radix, digits) =
            match text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text) {
                [b'0', b'x' | b'X', digits @ ..] => (16, digits),
                digits @ [b'0', ..] => (8, digits),
                digits => (10, digits),
            };
        let values: Vec<_> =
            digits.iter().map_while(|&digit| char::from(digit).to_digit(radix)).collect();
        if values.len() < digits.len() || (values.is_empty() && !argument.is_empty()) {
            self.invalid.push(argument);
        }
        let value = values.into_iter().fold(0, |value: i128, digit| {
            (value * i128::from(radix) + i128::from(digit)).min(u64::MAX.into())
        });
        if text.starts_with(b"-") { -value } else { value }
    }

    /// A width or precision.
    fn size(&mut self, rest: &mut &[u8]) -> Option<i128> {
        match rest.strip_prefix(b"*") {
            Some(after) => {
                *rest = after;
                Some(self.integer().clamp(-1 << 30, 1 << 30))
            }
            None => digits(rest, 10, 9).map(Into::into),
        }
    }

    /// Takes what follows a `%`. False if the output ends here.
    fn directive(&mut self, rest: &mut &[u8]) -> Result<bool, Lacks> {
        let whole = *rest;
        let lacks = || Lacks(format!("the format `%{:.12}`", whole.to_str_lossy()));
        let flags =
            rest.split_off(..rest.find_not_byteset("-+ 0'").unwrap_or(0)).unwrap_or_default();
        let width = self.size(rest).unwrap_or(0);
        let precision = rest.strip_prefix(b".").and_then(|after| {
            *rest = after;
            usize::try_from(self.size(rest).unwrap_or(0)).ok()
        });
        *rest = &rest[rest.find_not_byteset("lhjz").unwrap_or(0)..];
        let letter = *rest.split_off_first().ok_or_else(lacks)?;
        let is_text = b"sqcb".contains(&letter);
        let padding =
            (width.unsigned_abs() as usize).max(precision.filter(|_| !is_text).unwrap_or(0));
        if self.out.len() + padding > MAX_OUTPUT_BYTES {
            return Err(Lacks("room for over 64 MiB from one `printf`".into()));
        }
        let (width, precision) = if self.is_checking {
            (0, precision.map(|it| it.min(MAX_FLOAT_DIGITS + 1)))
        } else {
            (width, precision)
        };

        let (mut goes_on, mut is_negative) = (true, false);
        let mut body = match letter {
            b's' => self.next().into(),
            b'q' => backslashed(self.next()),
            b'c' => vec![self.next().first().copied().unwrap_or(0)],
            b'b' => {
                let mut text = Bytes::new();
                goes_on = unescape(self.next(), Dialect::Argument, &mut text);
                text
            }
            b'd' | b'i' => {
                let value = self.integer().clamp(i64::MIN.into(), i64::MAX.into());
                is_negative = value < 0;
                value.unsigned_abs().to_string().into()
            }
            b'u' => (self.integer() as u64).to_string().into(),
            b'o' => format!("{:o}", self.integer() as u64).into(),
            b'x' => format!("{:x}", self.integer() as u64).into(),
            b'X' => format!("{:X}", self.integer() as u64).into(),
            b'f' => {
                let argument = self.next().trim_ascii_start();
                is_negative = argument.starts_with(b"-");
                let number =
                    argument.strip_prefix(b"-").or(argument.strip_prefix(b"+")).unwrap_or(argument);
                fixed(number, precision.unwrap_or(6))
                    .ok_or_else(|| Lacks(format!("`%f` of `{}`", argument.as_bstr())))?
            }
            _ => return Err(lacks()),
        };
        match precision {
            Some(most) if is_text && letter != b'c' => body.truncate(most),
            Some(0) if body == b"0" && !is_text && letter != b'f' => body.clear(),
            Some(least) if !is_text && letter != b'f' => {
                drop(body.splice(..0, vec![b'0'; least.saturating_sub(body.len())]))
            }
            _ => {}
        }
        let sign =
            [b'+', b' '].into_iter().find(|sign| flags.contains(sign) && b"dif".contains(&letter));
        let sign = if is_negative { Some(b'-') } else { sign };
        let room = (width.unsigned_abs() as usize)
            .saturating_sub(body.len() + usize::from(sign.is_some()));
        let (sign, spaces) = (sign.as_slice(), vec![b' '; room]);
        self.out.extend(if flags.contains(&b'-') || width < 0 {
            [sign, &body, &spaces].concat()
        } else if flags.contains(&b'0') && !is_text && (precision.is_none() || letter == b'f') {
            [sign, &vec![b'0'; room], &body].concat()
        } else {
            [&spaces, sign, &body].concat()
        });
        Ok(goes_on)
    }
}

/// Rounds a plain decimal as bash does, which first makes it a float with a 64-bit mantissa.
fn fixed(number: &[u8], places: usize) -> Option<Bytes> {
    let (whole, fraction) = number.split_once_str(".").unwrap_or((number, b""));
    let digits = [b"0", whole, fraction].concat();
    if whole.len() + fraction.len().max(places) > MAX_FLOAT_DIGITS
        || !digits.iter().all(u8::is_ascii_digit)
    {
        return None;
    }
    let (value, scale): (u128, _) =
        (digits.to_str().ok()?.parse().ok()?, 10_u128.pow(fraction.len() as u32));
    let scaled = value * 10_u128.pow(places as u32);
    let (quotient, remainder) = (scaled / scale, scaled % scale);
    let rounds_up = if remainder * 2 == scale {
        // A tie in decimal is one in binary only if nothing is lost on the way.
        let mut shifted = value;
        while shifted / scale < 1 << 63 {
            shifted *= 2;
        }
        match shifted % scale {
            0 => quotient % 2 == 1,
            lost => lost * 2 > scale,
        }
    } else {
        remainder * 2 > scale
    };
    let mut text = format!("{:01$}", quotient + u128::from(rounds_up), places + 1);
    if places > 0 {
        text.insert(text.len() - places, '.');
    }
    Some(text.into())
}
