//! What is known of each model. `scripts/catalogue.py` makes the data, a line for each model, and
//! only the line in use is parsed.

use mortise_providers::{Api, ModelSettings};

const CATALOGUE: &str = include_str!("catalogue.tsv");

/// Those who serve models of their own making, with their APIs. Their rows come first.
const MAKERS: [(&str, Api); 8] = [
    ("anthropic", Api::Messages),
    ("openai", Api::Responses),
    ("google", Api::Gemini),
    ("deepseek", Api::Chat),
    ("xai", Api::Responses),
    ("kimi", Api::Chat),
    ("zai", Api::Chat),
    ("mistral", Api::Chat),
];

#[derive(Clone, Copy)]
pub(super) struct Row {
    pub(super) provider: &'static str,
    /// One that ends in `*` stands for a family.
    pub(super) id: &'static str,
    /// As opposed to retired, or a family.
    is_listed: bool,
    facts: &'static str,
}

impl Row {
    pub(super) fn facts(&self) -> ModelSettings {
        serde_json::from_str(self.facts).expect("the catalogue is tested")
    }
}

pub(super) fn listed() -> impl Iterator<Item = Row> {
    rows().filter(|row| row.is_listed)
}

/// The model `id`, as the preset named `provider` serves it.
pub(super) fn at(provider: &str, id: &str) -> Option<ModelSettings> {
    let own = rows().skip_while(|row| row.provider != provider);
    closest(own.take_while(|row| row.provider == provider), id).map(|row| row.facts())
}

/// The model `id`, as its maker serves it, with the API that it does so on.
pub(super) fn at_maker(id: &str) -> Option<(ModelSettings, Api)> {
    let api = |row: &Row| MAKERS.iter().find(|maker| maker.0 == row.provider).map(|maker| maker.1);
    let row = closest(rows().take_while(|row| api(row).is_some()), id)?;
    Some((row.facts(), api(&row)?))
}

fn rows() -> impl Iterator<Item = Row> {
    CATALOGUE.lines().filter_map(|line| {
        let (provider, rest) = line.split_once('\t')?;
        let (id, rest) = rest.split_once('\t')?;
        let (shown, facts) = rest.split_once('\t')?;
        Some(Row { provider, id, is_listed: shown == "listed", facts })
    })
}

/// The row of that very id, or else of the same model by another spelling, or else of its family.
fn closest(rows: impl Iterator<Item = Row>, id: &str) -> Option<Row> {
    let wanted = plain(id);
    // Spelling out every row would slow the start.
    let initial = |id: &str| bare(id).bytes().next().map(|byte| byte.to_ascii_lowercase());
    let distance = |row: &Row| match row.id.strip_suffix('*') {
        _ if row.id == id => Some(0),
        Some(family) => wanted.starts_with(family).then_some(3),
        None if initial(row.id) != wanted.bytes().next() || plain(row.id) != wanted => None,
        None => Some(if row.id.len() <= id.len() { 1 } else { 2 }),
    };
    rows.filter_map(|row| Some((distance(&row)?, row))).min_by_key(|it| it.0).map(|it| it.1)
}

/// Without what a gateway or a cloud puts before an id.
fn bare(id: &str) -> &str {
    let id = id.rsplit('/').next().unwrap_or(id);
    let vendor = id.split_inclusive('.').position(|part| matches!(part, "anthropic." | "openai."));
    vendor.and_then(|at| id.splitn(at + 2, '.').last()).unwrap_or(id)
}

/// One spelling for `claude-haiku-4-5-20251001`, `anthropic/claude-haiku-4.5:nitro` and
/// `us.anthropic.claude-haiku-4-5-20251001-v1:0`.
fn plain(id: &str) -> String {
    let id = bare(id).split([':', '@']).next().unwrap_or_default();
    let id = id.to_ascii_lowercase().replace('.', "-");
    let id = id.trim_end_matches("-v1");
    let is_date = |text: &str| {
        text.bytes().filter(u8::is_ascii_digit).count() == 6
            && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit())
    };
    match id.rsplit_once("-20") {
        Some((name, rest)) if is_date(rest) => name.into(),
        _ => id.into(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_row_can_be_read() {
        let lines = super::CATALOGUE.lines().filter(|line| !line.starts_with('#'));
        let facts: Vec<_> = super::rows().map(|row| row.facts()).collect();
        assert_eq!(facts.len(), lines.count());
    }
}
