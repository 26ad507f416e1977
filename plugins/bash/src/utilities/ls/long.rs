//! The columns of `ls -l`.

use calendar::{Dialect, Format, Moment};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use mortise_sdk::files::{Account, Details};

use super::Entry;
use crate::Bytes;
use crate::utilities::Options;

/// Half of an average year. A file that is older, or from the future, shows its year.
const RECENT: SignedDuration = SignedDuration::from_secs(31_556_952 / 2);

pub struct Long {
    pub zone: TimeZone,
    old: Format,
    recent: Format,
    is_human: bool,
    is_numeric: bool,
    has_owner: bool,
    has_group: bool,
}

/// The cells before a file's time, each with whether it is aligned to the left.
type Cells = Vec<(String, bool)>;

impl Long {
    pub const OPTIONS: [&str; 5] = ["l", "g", "o", "n", "full-time"];

    pub fn new(options: &Options) -> Option<Self> {
        let style = match options.last_of(&["time-style", "full-time"]) {
            Some("full-time") => b"full-iso",
            _ => options.value("time-style").unwrap_or(b"locale"),
        };
        let [old, recent]: [&[u8]; 2] = match style {
            b"locale" => [b"%b %e  %Y", b"%b %e %H:%M"],
            b"iso" => [b"%Y-%m-%d ", b"%m-%d %H:%M"],
            b"long-iso" => [b"%F %R"; 2],
            b"full-iso" => [b"%F %T.%N %z"; 2],
            [b'+', format @ ..] if !format.contains(&b'\n') => [format; 2],
            _ => return None,
        };
        Some(Self {
            zone: TimeZone::UTC,
            old: Format::parse(old, Dialect::Coreutils)?,
            recent: Format::parse(recent, Dialect::Coreutils)?,
            is_human: options.has("h"),
            is_numeric: options.has("n"),
            has_owner: !options.has("g"),
            has_group: !options.has("o") && !options.has("G"),
        })
    }

    pub fn total(&self, entries: &[Entry]) -> String {
        let blocks: u64 = entries.iter().filter_map(|it| Some(it.details.as_ref()?.blocks)).sum();
        let total =
            if self.is_human { human(blocks * 512) } else { blocks.div_ceil(2).to_string() };
        format!("total {total}")
    }

    /// What comes before each entry's name, in columns that are as wide as any of them needs.
    pub fn columns<'a>(&self, entries: impl Iterator<Item = &'a Entry>) -> Vec<Bytes> {
        let rows: Vec<_> = entries.map(|entry| (entry, self.cells(entry))).collect();
        let mut widths = [0; 5];
        for (_, cells) in &rows {
            for (width, (text, _)) in widths.iter_mut().zip(cells) {
                *width = text.chars().count().max(*width);
            }
        }
        let now = Timestamp::now();
        let lines = rows.into_iter().map(|(entry, cells)| {
            let mut line = Bytes::new();
            for (width, (text, is_left)) in widths.into_iter().zip(cells) {
                let gap = " ".repeat(width - text.chars().count());
                let parts = if is_left { [&*text, &gap, " "] } else { [&*gap, &text, " "] };
                line.extend(parts.into_iter().flat_map(str::bytes));
            }
            line.extend(self.time(entry.details.as_ref(), now));
            line.push(b' ');
            line
        });
        lines.collect()
    }

    fn cells(&self, entry: &Entry) -> Cells {
        let details = entry.details.as_ref();
        let unknown = |is_left| ("?".to_owned(), is_left);
        let account = |account: &Account| match account.name.as_ref().filter(|_| !self.is_numeric) {
            Some(name) => (name.clone(), true),
            None => (account.id.to_string(), false),
        };
        let size = |size: u64| (if self.is_human { human(size) } else { size.to_string() }, false);
        let cells = [
            Some((mode(entry), true)),
            Some(details.map_or_else(|| unknown(false), |it| (it.links.to_string(), false))),
            self.has_owner.then(|| details.map_or_else(|| unknown(true), |it| account(&it.owner))),
            self.has_group.then(|| details.map_or_else(|| unknown(true), |it| account(&it.group))),
            Some(details.map_or_else(|| unknown(false), |it| size(it.size))),
        ];
        cells.into_iter().flatten().collect()
    }

    fn time(&self, details: Option<&Details>, now: Timestamp) -> Bytes {
        let instant = details.and_then(|it| {
            Timestamp::new(it.modified_seconds, it.modified_nanoseconds as i32).ok()
        });
        let Some(instant) = instant else {
            let width = self.old.apply(&Moment::new(Timestamp::UNIX_EPOCH, &self.zone)).len();
            let text = details.map_or("?".into(), |it| it.modified_seconds.to_string());
            return format!("{text:>width$}").into();
        };
        let is_recent = instant <= now && now.duration_since(instant) < RECENT;
        let format = if is_recent { &self.recent } else { &self.old };
        format.apply(&Moment::new(instant, &self.zone))
    }
}

fn mode(entry: &Entry) -> String {
    let mut text = String::from(entry.letter());
    let Some(details) = &entry.details else { return text + "?????????" };
    for (shift, special, letters) in [(6, 0o4000, "-xSs"), (3, 0o2000, "-xSs"), (0, 0o1000, "-xTt")]
    {
        let bits = details.mode >> shift;
        text.push(if bits & 4 != 0 { 'r' } else { '-' });
        text.push(if bits & 2 != 0 { 'w' } else { '-' });
        let at = (bits & 1) as usize + 2 * usize::from(details.mode & special != 0);
        text.push_str(&letters[at..=at]);
    }
    text.extend(details.has_acl.then_some('+').or(details.has_context.then_some('.')));
    text
}

/// Rounded up, to one decimal below 10.
fn human(bytes: u64) -> String {
    if bytes < 1024 {
        return bytes.to_string();
    }
    let bytes = u128::from(bytes);
    let mut units = "KMGTPE".chars().zip((1..).map(|power| 1_u128 << (10 * power)));
    let (letter, unit) =
        units.find(|&(_, unit)| bytes.div_ceil(unit) < 1024).expect("no size is over 16 EiB");
    match (bytes * 10).div_ceil(unit) {
        tenths @ ..100 => format!("{}.{}{letter}", tenths / 10, tenths % 10),
        _ => format!("{}{letter}", bytes.div_ceil(unit)),
    }
}
