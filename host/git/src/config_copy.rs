//! Takes the harmless changes from a program's copy of a repository's config.
//!
//! Those are the ones that git makes in passing: a branch's upstream, and Git LFS's notes. A remote
//! is not among them, since the user's next push would go there and run the hooks that it finds.

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BString, ByteSlice};
use gix_config::File;

use crate::settings::{Key, parse, settings_of};

type Values = BTreeMap<Key, Vec<BString>>;

#[derive(Debug, Default)]
pub struct Taken {
    /// The repository's config with the harmless changes, if there are any.
    pub config: Option<Vec<u8>>,
    /// The other keys that changed, as in `remote.*.url`.
    pub refused: BTreeSet<String>,
}

/// Applies to `current` what changed from `original` to `copy`. `None` if one cannot be parsed.
pub fn take_changes(original: &[u8], copy: &[u8], current: &[u8]) -> Option<Taken> {
    let before = values_of(&parse(original)?);
    let after = values_of(&parse(copy)?);
    let ending: &[u8] = if current.ends_with(b"\n") { b"" } else { b"\n" };
    let mut config = parse(&[current, ending].concat())?;
    let known = values_of(&config);

    let mut taken = Taken::default();
    let mut expected = known.clone();
    let keys: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    for key in keys.into_iter().filter(|key| before.get(key) != after.get(key)) {
        let values = after.get(key).map_or(&[][..], Vec::as_slice);
        let is_branchs = key.section == "branch" && key.subsection.is_some();
        let is_harmless = match values {
            [] => is_branchs,
            values => values.iter().all(|value| is_harmless(key, value, &known)),
        };
        if !is_harmless {
            taken.refused.insert(key.pattern());
            continue;
        }
        set(&mut config, key, values)?;
        match values {
            [] => expected.remove(key),
            values => expected.insert(key.clone(), values.to_vec()),
        };
    }
    if expected != known {
        let text = Vec::from(config.to_bstring());
        (values_of(&parse(&text)?) == expected).then_some(())?;
        taken.config = Some(text);
    }
    Some(taken)
}

fn values_of(config: &File) -> Values {
    let mut values = Values::new();
    for (key, value) in settings_of(config) {
        values.entry(key).or_default().push(value);
    }
    values
}

fn is_harmless(key: &Key, value: &BString, known: &Values) -> bool {
    let is_remote = |it: &Key| it.section == "remote" && it.subsection.as_ref() == Some(value);
    // A branch that is renamed or copied keeps whatever the user gave it.
    let is_inherited = || {
        let mut same = known.iter().filter(|(other, _)| other.pattern() == key.pattern());
        key.section == "branch" && same.any(|(_, values)| values.contains(value))
    };
    let is_usual = match key.pattern().as_str() {
        "branch.*.merge" => value.starts_with(b"refs/"),
        "branch.*.remote" | "branch.*.pushremote" => value == "." || known.keys().any(is_remote),
        "branch.*.description" | "branch.*.rebase" => true,
        "lfs.repositoryformatversion" | "lfs.*.access" | "lfs.*.locksverify" => true,
        _ => false,
    };
    key.subsection.iter().all(is_plain) && ((is_usual && is_plain(value)) || is_inherited())
}

/// Whether no parser could read it in two ways.
fn is_plain(text: &BString) -> bool {
    !text.chars().any(|c| c.is_control() || matches!(c, '"' | '\\'))
}

fn set(config: &mut File, key: &Key, values: &[BString]) -> Option<()> {
    let subsection = key.subsection.as_ref().map(|it| it.as_bstr());
    let sections = config.sections_and_ids_by_name(&key.section).into_iter().flatten();
    let sections = sections.filter(|(section, _)| section.header().subsection_name() == subsection);
    for id in sections.map(|(_, id)| id).collect::<Vec<_>>() {
        let mut section = config.section_mut_by_id(id)?;
        while section.remove(&key.name).is_some() {}
        if values.is_empty() && section.num_values() == 0 {
            config.remove_section_by_id(id);
        }
    }
    for value in values {
        let mut section = config.section_mut_or_create_new(&key.section, subsection).ok()?;
        section.push(&key.name, value.as_bstr()).ok()?;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::take_changes;

    const REMOTE: &str = "# mine\n[remote \"origin\"]\n\turl = ../far\n";

    #[test]
    fn only_what_belongs_to_a_branch_and_leads_nowhere_new_is_taken() {
        let upstream = "[branch \"a\"]\n\tmerge = refs/heads/a\n\tremote = origin\n";
        let fork = |name: &str| format!("[branch \"{name}\"]\n\tremote = ../fork\n");
        // What follows the remote: at first, in the copy and in the end. Then what is refused.
        let cases = [
            ("", upstream, upstream, ""),
            (upstream, "", "", ""),
            (&fork("a"), &fork("b"), &fork("b"), ""),
            ("", &fork("a"), "", "branch.*.remote"),
            ("", "\tpushurl = ./here\n", "", "remote.*.pushurl"),
            ("", "[branch \"a\"]\nmerge = --upload-pack=x\n", "", "branch.*.merge"),
            ("", "[branch \"a\"]\nmergeOptions = -s x\n", "", "branch.*.mergeoptions"),
            ("", "[branch \"a\\\"]\"]\nremote = .\n", "", "branch.*.remote"),
            ("", "[branch \"a\"]\nrebase = \"\\n[core]\"\n", "", "branch.*.rebase"),
            ("[commit]\ngpgSign\n", "", "[commit]\ngpgSign\n", "commit.gpgsign"),
            ("", &format!("[core]\npager = x\n{upstream}"), upstream, "core.pager"),
        ];
        for (first, copy, end, refused) in cases {
            let [first, copy, end] = [first, copy, end].map(|rest| format!("{REMOTE}{rest}"));
            let taken = take_changes(first.as_bytes(), copy.as_bytes(), first.as_bytes()).unwrap();
            let config = taken.config.map_or(first, |it| String::from_utf8(it).unwrap());
            assert_eq!(config, end, "{copy}");
            assert_eq!(Vec::from_iter(taken.refused).concat(), refused, "{copy}");
        }
    }

    #[test]
    fn what_the_user_changed_meanwhile_stays() {
        let current = b"[branch \"a\"]\n\trebase = true";
        let taken = take_changes(b"", b"[branch \"a\"]\nremote = .\n", current).unwrap();
        assert_eq!(taken.config.unwrap(), b"[branch \"a\"]\n\trebase = true\n\tremote = .\n");
    }
}
