//! What a call touched.

use std::collections::BTreeSet;

use mortise::{FileChanges, MAX_RECEIPT_ENTRIES, Receipt};

use crate::text::one_line;

const MAX_NAMED: usize = 3;

/// A few words for each kind of thing, but for [`changes`].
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
        counted("wrote", &receipt.written, "file", "files")
            .filter(|_| *receipt.changes == FileChanges::default()),
        named("reached", &receipt.hosts),
        named("ran", &receipt.programs),
        counted("made", &receipt.queries, "query", "queries"),
        counted("read", &receipt.read, "file", "files"),
    ];
    parts.into_iter().flatten().collect()
}

/// The first few paths of each kind of change. All within a `.git` count as one.
pub fn changes(receipt: &Receipt) -> String {
    let FileChanges { created, changed, deleted, not_kept, more } = &*receipt.changes;
    let all = created.iter().chain(changed).chain(deleted);
    let git_directories = all.filter_map(|path| FileChanges::git_directory_of(path));
    let git_directories: BTreeSet<_> = git_directories.map(String::from).collect();
    let brief = |verb: &str, set: &BTreeSet<String>, also: &BTreeSet<String>| {
        let is_cut = *more > 0 && set.len() == MAX_RECEIPT_ENTRIES;
        let own = set.iter().filter(|path| FileChanges::git_directory_of(path).is_none());
        let paths: Vec<_> = own.chain(also).collect();
        (!paths.is_empty()).then(|| format!("{verb} {}", first_few(paths.into_iter(), is_cut)))
    };
    let parts = [
        brief("deleted", deleted, &BTreeSet::new()),
        brief("created", created, &BTreeSet::new()),
        brief("changed", changed, &git_directories),
        (!not_kept.is_empty())
            .then(|| format!("cannot undo {}", first_few(not_kept.keys(), false))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

fn first_few<'a>(paths: impl ExactSizeIterator<Item = &'a String>, is_cut: bool) -> String {
    let rest = paths.len().saturating_sub(MAX_NAMED);
    let named = paths.take(MAX_NAMED).map(|path| one_line(path)).collect::<Vec<_>>().join(", ");
    if rest > 0 {
        format!("{named} and {rest}{} more", if is_cut { "+" } else { "" })
    } else {
        named
    }
}

/// A line for each thing.
pub fn in_full(receipt: &Receipt) -> String {
    let changes = &receipt.changes;
    let kinds = [
        ("deleted", &changes.deleted),
        ("created", &changes.created),
        ("changed", &changes.changed),
        ("wrote", &receipt.written),
        ("reached", &receipt.hosts),
        ("ran", &receipt.programs),
        ("queried", &receipt.queries),
        ("read", &receipt.read),
    ];
    let lines = kinds.into_iter().flat_map(|(verb, set)| {
        set.iter().map(move |thing| format!("{verb} {}\n", one_line(thing)))
    });
    let lost = changes
        .not_kept
        .iter()
        .map(|(path, why)| format!("cannot undo {}: {why}\n", one_line(path)));
    let omitted = Some(receipt.omitted + changes.more).filter(|&count| count > 0);
    lines.chain(lost).chain(omitted.map(|count| format!("and {count} more"))).collect()
}
