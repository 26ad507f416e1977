//! Finds the lines of a git config that are not known to be harmless.
//!
//! A line passes only in the plain form that git itself writes, so that no quirk of git's parser
//! can give it another meaning.

/// What `git init`, `git clone` and editors write, and common settings that run nothing.
const KEYS: &str = "\
    branch.*.description branch.*.merge branch.*.pushremote branch.*.rebase branch.*.remote \
    branch.*.vscode-merge-base branch.autosetupmerge branch.autosetuprebase branch.sort \
    commit.gpgsign commit.verbose core.abbrev core.autocrlf core.bare core.compression core.eol \
    core.filemode core.ignorecase core.logallrefupdates core.longpaths core.precomposeunicode \
    core.quotepath core.repositoryformatversion core.safecrlf core.sharedrepository \
    core.sparsecheckout core.sparsecheckoutcone core.splitindex core.symlinks core.untrackedcache \
    core.whitespace diff.algorithm diff.renames extensions.objectformat extensions.partialclone \
    extensions.refstorage extensions.relativeworktrees extensions.worktreeconfig fetch.prune \
    gc.auto gc.autodetach index.sparse index.version init.defaultbranch lfs.*.access \
    lfs.*.locksverify lfs.repositoryformatversion maintenance.auto merge.conflictstyle merge.ff \
    pull.ff pull.rebase push.autosetupremote push.default push.followtags rebase.autosquash \
    rebase.autostash receive.denycurrentbranch receive.denynonfastforwards remote.*.fetch \
    remote.*.gh-resolved remote.*.mirror remote.*.partialclonefilter remote.*.promisor \
    remote.*.prune remote.*.push remote.*.pushurl remote.*.tagopt remote.*.url remote.pushdefault \
    rerere.enabled submodule.*.active submodule.*.branch submodule.*.url submodule.active \
    tag.gpgsign tag.sort user.email user.name user.signingkey";

/// Sections that only say how git prints.
const SECTIONS: [&str; 3] = ["advice", "color", "color.*"];

#[derive(Debug, PartialEq, Eq)]
pub struct RiskyLine<'a> {
    /// The header above it.
    pub section: &'a [u8],
    pub text: &'a [u8],
    /// As in `filter.*.clean`, if the line is a plain setting.
    pub key: Option<String>,
}

/// `may_work_in` judges a value of `core.worktree`.
pub fn risky_lines(config: &[u8], may_work_in: impl Fn(&str) -> bool) -> Vec<RiskyLine<'_>> {
    let mut risky: Vec<RiskyLine<'_>> = Vec::new();
    let mut header: &[u8] = b"";
    let mut section = None;
    let mut is_carried_on = false;
    for line in config.split_inclusive(|&byte| byte == b'\n') {
        let text = String::from_utf8_lossy(line);
        let text = text.strip_suffix("\r\n").unwrap_or(&text).trim_matches([' ', '\t', '\n']);
        let mut key = None;
        let is_harmless = if is_carried_on {
            false
        } else if text.is_empty() || text.starts_with(['#', ';']) {
            true
        } else if text.starts_with('[') {
            header = line;
            section = section_of(text);
            section.is_some()
        } else if let Some((section, (name, value))) = section.as_deref().zip(setting(text)) {
            match key.insert(format!("{section}.{name}")).as_str() {
                _ if value.contains('\\') => false,
                "core.worktree" => may_work_in(value),
                key => SECTIONS.contains(&section) || KEYS.split(' ').any(|known| known == key),
            }
        } else {
            false
        };
        // A final backslash carries a value on into the next line.
        is_carried_on = !is_harmless && text.ends_with('\\');
        if !is_harmless {
            risky.push(RiskyLine { section: header, text: line, key });
        }
    }
    risky
}

/// `core` for `[core]`, and `remote.*` for `[remote "origin"]`.
fn section_of(line: &str) -> Option<String> {
    let inside = line.strip_prefix('[')?.strip_suffix(']')?;
    let (name, mark) = match inside.split_once(" \"") {
        Some((name, rest)) => (name, is_plain(rest.strip_suffix('"')?).then_some(".*")?),
        None => (inside, ""),
    };
    name.bytes().all(|byte| byte.is_ascii_alphabetic()).then(|| name.to_ascii_lowercase() + mark)
}

/// The name in lower case, and the value.
fn setting(line: &str) -> Option<(String, &str)> {
    let (name, value) = line.split_once('=')?;
    let name = name.trim_end_matches(' ');
    let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    is_name.then(|| (name.to_ascii_lowercase(), value.trim_matches(' ')))
}

fn is_plain(text: &str) -> bool {
    !text.contains(|c: char| c.is_control() || matches!(c, '"' | '\\'))
}

#[cfg(test)]
mod tests {
    use super::risky_lines;

    #[test]
    fn only_plain_lines_with_known_keys_pass() {
        let cases: &[(&str, &[&str])] = &[
            ("[core]\n\tbare = false\n[remote \"origin\"]\n\turl = ../far\n# a = b\n", &[]),
            ("[CORE]\r\n\tBare=false\r\n[color \"diff\"]\r\n\tmeta = blue\r\n", &[]),
            ("[core]\nworktree = ../inside\nworktree = /\n", &["worktree = /"]),
            ("[core]\nfsmonitor = x\nbare = true\n", &["fsmonitor = x"]),
            ("[remote \"a\"]\nuploadpack = x\n", &["uploadpack = x"]),
            ("[include]\npath = more\n", &["path = more"]),
            ("bare = false\n", &["bare = false"]),
            ("[core] pager = x\nbare = false\n", &["[core] pager = x", "bare = false"]),
            ("[user.x]\nname = a\n", &["[user.x]", "name = a"]),
            ("[user]\nname = a\\\n[color]\npager = x\n", &["name = a\\", "[color]", "pager = x"]),
            ("[core]\npager = a \\\nbare = ; x\n", &["pager = a \\", "bare = ; x"]),
            ("[color]\nui\r[core]pager = x\n", &["ui\r[core]pager = x"]),
            ("[color \"a\\\"]\npager = x\n", &["[color \"a\\\"]", "pager = x"]),
        ];
        for &(config, expected) in cases {
            let risky = risky_lines(config.as_bytes(), |tree| tree == "../inside");
            let lines = risky.iter().map(|line| str::from_utf8(line.text).unwrap().trim_end());
            assert_eq!(lines.collect::<Vec<_>>(), expected, "{config:?}");
        }
    }
}
