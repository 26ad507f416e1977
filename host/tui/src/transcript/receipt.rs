//! What a call touched.

use std::collections::BTreeSet;

use mortise::Receipt;

use crate::text::one_line;

/// A few words for each kind of thing.
pub fn summary(receipt: &Receipt) -> Vec<String> {
    let counted = |verb: &str, set: &BTreeSet<String>, one: &str, many: &str| match set.len() {
        0 => None,
        count if receipt.omitted > 0 && count > 1 => Some(format!("{verb} {count}+ {many}")),
        1 => Some(format!("{verb} 1 {one}")),
        count => Some(format!("{verb} {count} {many}")),
    };
    let named = |verb: &str, set: &BTreeSet<String>| {
        let names: Vec<_> = set.iter().map(String::as_str).collect();
        (!names.is_empty()).then(|| format!("{verb} {}", names.join(", ")))
    };
    let parts = [
        counted("wrote", &receipt.written, "file", "files"),
        named("reached", &receipt.hosts),
        named("ran", &receipt.programs),
        counted("made", &receipt.queries, "query", "queries"),
        counted("read", &receipt.read, "file", "files"),
    ];
    parts.into_iter().flatten().collect()
}

/// A line for each thing.
pub fn in_full(receipt: &Receipt) -> String {
    let kinds = [
        ("wrote", &receipt.written),
        ("reached", &receipt.hosts),
        ("ran", &receipt.programs),
        ("queried", &receipt.queries),
        ("read", &receipt.read),
    ];
    let lines = kinds.into_iter().flat_map(|(verb, set)| {
        set.iter().map(move |thing| format!("{verb} {}\n", one_line(thing)))
    });
    let omitted = (receipt.omitted > 0).then(|| format!("and {} more", receipt.omitted));
    lines.chain(omitted).collect()
}
