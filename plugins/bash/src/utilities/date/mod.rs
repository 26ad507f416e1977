//! `date`, which only tells the time.

mod phrase;
mod words;

use bstr::ByteSlice;
use calendar::{Dialect, Format, Moment};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use self::phrase::{Phrase, Unclear};
use super::{Job, Options, job};
use crate::Bytes;
use crate::shell::Shell;

pub const UNKNOWN_ZONE: &str = "read this TZ";

/// The zone that a program would have. Without `TZ` that is the user's own, which the host names.
pub fn zone(shell: &Shell) -> Option<TimeZone> {
    match shell.variables.exported().into_iter().find(|(name, _)| name == b"TZ") {
        Some((_, setting)) => calendar::zone(setting.to_str().ok()?),
        None => calendar::zone(&std::env::var("TZ").unwrap_or_default()),
    }
}

pub fn date(arguments: &[Bytes]) -> Option<Job> {
    let options = Options::parse(
        arguments,
        "d|date= r|reference= u|utc|universal I|iso-8601? R|rfc-email|rfc-2822 rfc-3339=",
    )?;
    let format = Format::parse(format(&options)?, Dialect::Coreutils)?;
    let phrase = match options.value("d") {
        Some(_) if options.has("r") => return None,
        Some(text) => Some(Phrase::parse(text.to_str().ok()?)?),
        None => None,
    };
    job(async move |context| {
        let zone = if options.has("u") { Some(TimeZone::UTC) } else { zone(&context.shell) };
        let Some(zone) = zone else { return context.hand_over(UNKNOWN_ZONE).await };
        let instant = match (phrase, options.value("r")) {
            (Some(phrase), _) => phrase.instant(Timestamp::now(), &zone),
            (_, Some(path)) => {
                let modified = context.directory.stat(path).and_then(|found| found.modified());
                let Some(time) = context.attempt("cannot access", path, modified) else {
                    return Ok(());
                };
                Timestamp::try_from(time).map_err(Unclear::from)
            }
            _ => Ok(Timestamp::now()),
        };
        match instant.map(|instant| Moment::new(instant, &zone)) {
            Ok(moment) if moment.clock.year() >= 1000 => context.line(format.apply(&moment)),
            Ok(_) | Err(Unclear::Far) => return context.hand_over("reach this year").await,
            Err(Unclear::Twice) => {
                return context.hand_over("choose between two times that read alike").await;
            }
            Err(Unclear::Invalid) => {
                let text = options.value("d").unwrap_or_default();
                context.complain(format!("invalid date ‘{}’", text.as_bstr()));
            }
        }
        Ok(())
    })
}

/// `None` if there are several.
fn format(options: &Options) -> Option<&[u8]> {
    let named = options.given.iter().filter(|(name, _)| matches!(*name, "I" | "R" | "rfc-3339"));
    let named = named.map(|(name, detail)| {
        let format = match (*name, detail.to_str().ok()?) {
            ("R", _) => "%a, %d %b %Y %H:%M:%S %z",
            ("I", "") | (_, "d" | "date") => "%F",
            ("I", "h" | "hour" | "hours") => "%FT%H%:z",
            ("I", "m" | "min" | "minute" | "minutes") => "%FT%R%:z",
            ("I", "s" | "sec" | "second" | "seconds") => "%FT%T%:z",
            ("I", "n" | "ns") => "%FT%T,%N%:z",
            (_, "s" | "sec" | "second" | "seconds") => "%F %T%:z",
            (_, "n" | "ns") => "%F %T.%N%:z",
            _ => return None,
        };
        Some(format.as_bytes())
    });
    let mut all = named.chain(options.operands.iter().map(|word| word.strip_prefix(b"+")));
    let first = all.next().unwrap_or(Some(b"%a %b %e %H:%M:%S %Z %Y"));
    first.filter(|_| all.next().is_none())
}
