//! The commands that need the shell's own state.

mod declare;
mod jump;
mod navigate;
mod printf;
mod read;
mod set;
pub mod test;

use bstr::ByteSlice;

use crate::runtime::Task;
use crate::shell::{Flow, Shell, Stop};
use crate::syntax::{Assignment, Lacks};
use crate::{Bytes, jobs};

pub use self::printf::{echo, format};

/// Bash's other builtins. A script that names one goes to real bash.
const MISSING: &str = ". alias bg bind builtin caller compgen complete compopt dirs disown enable eval fc fg \
    getopts hash help history logout popd pushd source suspend times trap type ulimit umask unalias";

fn is_missing(name: &[u8]) -> bool {
    MISSING.split(' ').any(|missing| missing.as_bytes() == name)
}

/// The options that a builtin has here, as for `getopts`. `None` if it reads its own.
pub fn find(name: &[u8]) -> Option<Option<&'static str>> {
    Some(Some(match name {
        b":" | b"true" | b"false" | b"echo" | b"test" | b"[" | b"set" | b"let" | b"shift"
        | b"exit" | b"return" | b"break" | b"continue" => return Some(None),
        b"cd" | b"pwd" => "LP",
        b"command" => "v",
        b"declare" | b"typeset" | b"local" => "aAgirx",
        b"export" => "n",
        b"readonly" => "aA",
        b"exec" => "",
        b"mapfile" | b"readarray" => "td:",
        b"printf" => "v:",
        b"read" => "ra:d:u:",
        b"shopt" => "su",
        b"unset" => "fv",
        _ if jobs::is_command(name) => return Some(None),
        _ if is_missing(name) => "",
        _ => return None,
    }))
}

/// A builtin's arguments.
struct Call<'a> {
    options: Vec<(u8, &'a [u8])>,
    operands: &'a [Bytes],
}

impl<'a> Call<'a> {
    fn parse(name: &[u8], mut operands: &'a [Bytes]) -> Result<Self, Lacks> {
        let mut options = Vec::new();
        while let Some(known) = find(name).flatten()
            && let [word, rest @ ..] = operands
            && let [b'-' | b'+', letters @ ..] = &word[..]
            && !letters.is_empty()
            && (word[0] == b'-' || known.contains('g'))
        {
            operands = rest;
            let mut letters = if word == b"--" { break } else { letters };
            while let Some(&letter) = letters.split_off_first() {
                let at = known
                    .as_bytes()
                    .find_byte(letter)
                    .filter(|_| letter != b':' && word[0] == b'-');
                let at =
                    at.ok_or_else(|| Lacks(format!("`{} {}`", name.as_bstr(), word.as_bstr())))?;
                let value = match known[at + 1..].starts_with(':') {
                    true if letters.is_empty() => {
                        operands.split_off_first().map_or(&[][..], Vec::as_slice)
                    }
                    true => std::mem::take(&mut letters),
                    false => &[],
                };
                options.push((letter, value));
            }
        }
        Ok(Self { options, operands })
    }

    fn value(&self, letter: u8) -> Option<&'a [u8]> {
        self.options.iter().rfind(|(given, _)| *given == letter).map(|(_, value)| *value)
    }

    fn has(&self, letter: u8) -> bool {
        self.value(letter).is_some()
    }
}

/// Whether `name` is a builtin, or what this use of it lacks. `arguments` may be only the first few.
pub fn check(name: &[u8], arguments: &[Bytes], is_complete: bool) -> Result<bool, Lacks> {
    if find(name).is_none() {
        return Ok(false);
    }
    let lacks = || Err(Lacks(format!("`{}`", name.as_bstr())));
    let call = Call::parse(name, arguments)?;
    match (name, call.operands) {
        (b"set", []) if is_complete => return lacks(),
        (b"set", _) => _ = set::options(&mut Default::default(), arguments)?,
        (b"shopt", []) if is_complete => return lacks(),
        (b"shopt", _) => set::shopt(&mut Default::default(), &call)?,
        (b"printf", [format, ..]) => printf::check(format)?,
        // It could go on for as long as there are words.
        (b"command", [name, ..]) if name == b"command" && !call.has(b'v') => {
            return Err(Lacks("`command command`".into()));
        }
        (b"command", [name, arguments @ ..]) if !call.has(b'v') => {
            check(name, arguments, is_complete)?;
        }
        (b"let" | b"read" | b"unset" | b"export", operands) => {
            let text = operands.join(&b' ');
            let names = text
                .split(|c| !c.is_ascii_alphanumeric() && *c != b'_')
                .filter(|name| *name != b"_");
            names
                .into_iter()
                .try_for_each(|name| crate::syntax::check_variable(&name.to_str_lossy()))?;
        }
        _ if jobs::is_command(name) => {
            let is_understood = is_complete && jobs::Request::parse(name, arguments).is_some();
            if !is_understood {
                return lacks();
            }
        }
        _ if is_missing(name) => return lacks(),
        _ => {}
    }
    Ok(true)
}

/// `declared` holds the arguments that were written as assignments.
pub fn run<'a>(
    shell: &'a mut Shell,
    words: &'a [Bytes],
    declared: Vec<Assignment<Bytes>>,
) -> Task<'a, Flow> {
    Box::pin(async move {
        let (name, arguments) = (&words[0][..], &words[1..]);
        if name != b"printf" {
            check(name, arguments, true)?;
        }
        let call = Call::parse(name, arguments)?;
        let ended = match name {
            b":" | b"true" => Ok(0),
            b"false" => Ok(1),
            b"echo" => shell.print(&echo(arguments)).await,
            b"printf" => printf::printf(shell, &call).await,
            b"test" | b"[" => test::test(shell, name, arguments).await,
            b"cd" => navigate::cd(shell, &call).await,
            b"pwd" => navigate::pwd(shell, &call).await,
            b"read" => read::read(shell, &call).await,
            b"mapfile" | b"readarray" => read::mapfile(shell, &call).await,
            b"set" => set::set(shell, arguments),
            b"shopt" => set::shopt(&mut shell.options, &call).map(|()| 0).map_err(Stop::from),
            b"unset" => declare::unset(shell, &call),
            b"let" => {
                arguments.iter().try_fold(1, |_, text| Ok(u8::from(shell.calculate(text)? == 0)))
            }
            b"command" if call.has(b'v') => describe(shell, call.operands).await,
            b"command" | b"exec" if call.operands.is_empty() => Ok(0),
            b"command" if find(&call.operands[0]).is_some() => {
                return run(shell, call.operands, declared).await;
            }
            b"command" => shell.execute(call.operands).await,
            b"exec" => Err(Stop::Exit(shell.execute(call.operands).await?)),
            b"shift" | b"exit" | b"return" | b"break" | b"continue" => {
                jump::jump(shell, name, arguments).await
            }
            _ if jobs::is_command(name) => {
                let status = jobs::run(name, arguments, &|number| shell.stream(number)).await;
                shell.note_outside_changes();
                Ok(status)
            }
            _ => declare::declare(shell, name, &call, declared),
        };
        match ended {
            Err(Stop::Abandon(message)) => {
                shell.fail(1, format!("{}: {message}", name.as_bstr())).await
            }
            ended => ended,
        }
    })
}

pub fn integer(text: &[u8]) -> Option<i64> {
    text.trim_ascii().to_str().ok()?.parse().ok()
}

/// `command -v`.
async fn describe(shell: &mut Shell, names: &[Bytes]) -> Flow {
    let mut out = Bytes::new();
    for name in names {
        let is_installed =
            || mortise_sdk::process::commands().iter().any(|command| command.as_bytes() == name);
        let is_own = find(name).is_some() || name == crate::tool::NAME;
        let found = if is_own || shell.functions.contains_key(name) {
            Some(name.clone())
        } else if name.contains(&b'/') {
            let is_program = test::apply_unary(shell, b'x', name).await?
                && test::apply_unary(shell, b'f', name).await?;
            is_program.then(|| name.clone())
        } else {
            shell.which(name).or_else(|| {
                (crate::utilities::exists(name) || is_installed()).then(|| name.clone())
            })
        };
        out.extend(found.into_iter().flat_map(|found| found.into_iter().chain([b'\n'])));
    }
    Ok(shell.print(&out).await?.max(u8::from(out.is_empty() && !names.is_empty())))
}
