//! `stat`, with a format.

use std::fs::Metadata;
use std::time::{Duration, UNIX_EPOCH};

use bstr::ByteSlice;

use super::native::SPECIAL_FILES;
use super::{Job, Options, job};
use crate::Bytes;
use crate::escapes::control;
use crate::listing::Kind;

/// Since 1970.
pub fn modified(found: &Metadata) -> Duration {
    found.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default()
}

pub fn kind(found: &Metadata) -> &'static str {
    match found {
        _ if found.is_dir() => "directory",
        _ if found.is_symlink() => "symbolic link",
        _ if !found.is_file() => "weird file",
        _ if found.len() == 0 => "regular empty file",
        _ => "regular file",
    }
}

/// A format with `%` and a letter for each value, as `stat` and `find` have.
pub struct Template(Vec<Item>);

enum Item {
    Byte(u8),
    Value(u8),
}

impl Template {
    pub fn parse(mut rest: &[u8], letters: &[u8], has_escapes: bool) -> Option<Self> {
        let mut items = Vec::new();
        while let Some(&byte) = rest.split_off_first() {
            items.push(match byte {
                b'%' => match *rest.split_off_first()? {
                    b'%' => Item::Byte(byte),
                    letter => Item::Value(letters.contains(&letter).then_some(letter)?),
                },
                b'\\' if has_escapes => match *rest.split_off_first()? {
                    b'0' if !rest.first().is_some_and(u8::is_ascii_digit) => Item::Byte(0),
                    letter => Item::Byte(control(letter)?),
                },
                _ => Item::Byte(byte),
            });
        }
        Some(Self(items))
    }

    pub fn fill(&self, value: impl Fn(u8) -> Bytes) -> Bytes {
        bstr::concat(self.0.iter().map(|item| match *item {
            Item::Byte(byte) => vec![byte],
            Item::Value(letter) => value(letter),
        }))
    }
}

pub fn stat(arguments: &[Bytes]) -> Option<Job> {
    let options = Options::parse(arguments, "c|format= printf=")
        .filter(|it| it.given.len() == 1)?
        .with_operands()?;
    let template = Template::parse(&options.given[0].1, b"nsFYa", options.has("printf"))?;
    options.operands.iter().all(|name| name != b"-").then_some(())?;
    job(async move |context| {
        let is_special =
            |name: &Bytes| context.directory.lstat(name).is_ok_and(|it| Kind::of(&it).is_special());
        if options.given[0].1.contains_str("%F") && options.operands.iter().any(is_special) {
            return context.hand_over(SPECIAL_FILES).await;
        }
        for name in &options.operands {
            let found = context.directory.lstat(name);
            let Some(found) = context.attempt("cannot statx", name, found) else { continue };
            let text = template.fill(|letter| match letter {
                b'n' => name.clone(),
                b's' => found.len().to_string().into(),
                b'Y' => modified(&found).as_secs().to_string().into(),
                b'a' if found.is_symlink() => "777".into(),
                b'a' => format!("{:o}", context.directory.mode(name).unwrap_or(0)).into(),
                _ => kind(&found).into(),
            });
            context.out.extend(text.bytes().chain(options.has("c").then_some(b'\n')));
        }
        Ok(())
    })
}
