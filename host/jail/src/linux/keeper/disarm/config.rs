//! Comments out the lines of a git config that are not known to be harmless.
//!
//! A line is kept only in the plain form that git itself writes, so that no quirk of git's parser
//! can give it another meaning.

/// What `git init`, `git clone` and their like write, and a few more that run nothing.
const KEYS: &str = "\
    advice.detachedhead branch.*.merge branch.*.rebase branch.*.remote commit.gpgsign \
    core.autocrlf core.bare core.eol core.filemode core.ignorecase core.logallrefupdates \
    core.longpaths core.precomposeunicode core.repositoryformatversion core.sparsecheckout \
    core.sparsecheckoutcone core.symlinks extensions.objectformat extensions.partialclone \
    extensions.refstorage extensions.relativeworktrees extensions.worktreeconfig gc.auto \
    index.sparse init.defaultbranch lfs.repositoryformatversion pull.ff pull.rebase push.default \
    remote.*.fetch remote.*.mirror remote.*.partialclonefilter remote.*.promisor remote.*.prune \
    remote.*.pushurl remote.*.tagopt remote.*.url submodule.*.active submodule.*.url \
    submodule.active tag.gpgsign user.email user.name";

const COMMENT: &[u8] = b"# Switched off by Mortise's jail: ";

/// `may_work_in` judges a value of `core.worktree`.
pub(super) fn disarmed(config: &[u8], may_work_in: impl Fn(&str) -> bool) -> Vec<u8> {
    let (mut kept, mut section) = (Vec::new(), None);
    for line in config.split_inclusive(|&byte| byte == b'\n') {
        let text = String::from_utf8_lossy(line);
        let text = text.trim_matches([' ', '\t', '\n']);
        let is_harmless = if text.is_empty() || text.starts_with(['#', ';']) {
            true
        } else if text.starts_with('[') {
            section = section_of(text);
            section.is_some()
        } else {
            match section.as_deref().and_then(|section| setting(section, text)) {
                Some((key, value)) if key == "core.worktree" => may_work_in(value),
                Some((key, _)) => KEYS.split(' ').any(|known| known == key),
                None => false,
            }
        };
        if !is_harmless {
            kept.extend(COMMENT);
        }
        kept.extend(line);
    }
    kept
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

fn setting<'a>(section: &str, line: &'a str) -> Option<(String, &'a str)> {
    let (name, value) = line.split_once('=')?;
    let key = format!("{section}.{}", name.trim_end_matches(' ').to_ascii_lowercase());
    // A backslash could carry the value on into the next line.
    (!value.contains('\\')).then_some((key, value.trim_matches(' ')))
}

fn is_plain(text: &str) -> bool {
    !text.contains(|c: char| c.is_control() || matches!(c, '"' | '\\'))
}
