//! What each of git's verbs writes, given its arguments.

use super::Target::{self, Control, Data, WorkTree};
use super::is_among;

/// The usual ones, for which no alias need be looked up.
const READING: &str = "\
    blame cat-file check-ignore clone describe diff diff-files diff-index diff-tree for-each-ref \
    grep help log ls-files ls-remote ls-tree merge-base rev-list rev-parse shortlog show \
    show-ref status version";

const WRITING_DATA: &str = "\
    commit-tree fast-import gc merge-tree mktag mktree pack-refs repack update-index update-ref \
    write-tree";

const WRITING_FILES: &str = "am cherry-pick filter-branch merge pull rebase revert subtree";

/// With one of these, the operands of `branch` and `tag` say what to list.
const LISTING: &str =
    "-l --contains --list --merged --no-contains --no-merged --points-at --show-current";

/// The options of these verbs whose value could be taken for an operand or an option.
const WITH_VALUE: [(&str, &str); 7] = [
    ("branch tag", "--format --sort"),
    ("checkout switch worktree", "-b -B -c -C --create --force-create --orphan --reason"),
    ("commit stash symbolic-ref tag", "-m --message"),
    ("config", "-f -t --blob --comment --default --file --type --value"),
    ("notes", "--ref"),
    ("restore", "-s --source"),
    ("submodule", "-b --branch --name"),
];

const CONFIG: Target = Control("config");

pub(super) fn is_known(verb: &str) -> bool {
    is_among(READING, verb) || of_writing_verb(verb, &Arguments::default()).is_some()
}

pub(super) fn targets(verb: &str, words: &[&str]) -> Vec<Target> {
    let arguments = Arguments::of(verb, words);
    let is_trial = arguments.has("--dry-run --help")
        || words.contains(&"-h")
        || (is_among("add mv prune push rm stage worktree", verb) && arguments.has("-n"));
    of_writing_verb(verb, &arguments).filter(|_| !is_trial).unwrap_or_default()
}

/// `None` for a verb that is not known to write.
fn of_writing_verb(verb: &str, arguments: &Arguments<'_>) -> Option<Vec<Target>> {
    let data_if = |writes: bool| Vec::from_iter(writes.then_some(Data));
    let has = |options| arguments.has(options);
    let does = |actions| is_among(actions, arguments.operand(0));
    let operands = &arguments.operands;
    Some(match verb {
        _ if is_among(WRITING_DATA, verb) => vec![Data],
        _ if is_among(WRITING_FILES, verb) => vec![Data, WorkTree],
        "add" | "fetch" | "prune" | "push" | "stage" => vec![Data],
        "init" => Vec::from_iter(operands.is_empty().then_some(Target::DataHere)),
        "commit" => vec![Data, Target::CommitHook],
        "apply" => data_if(has("-3 --3way --cached --index") && !has("--check")),
        "hash-object" => data_if(has("-w")),
        "symbolic-ref" => data_if(operands.len() > 1 || has("-d --delete")),
        "notes" => data_if(does("add append copy edit merge prune remove")),
        "reflog" => data_if(does("delete drop expire")),
        "commit-graph" | "maintenance" | "multi-pack-index" => data_if(does("run write")),
        "replace" => data_if(!operands.is_empty() && !has(LISTING)),
        "tag" => data_if(!operands.is_empty() && !has(LISTING) && !has("-n -v --verify")),
        "branch" => data_if(
            has("-u --edit-description --set-upstream-to --unset-upstream")
                || (!operands.is_empty() && !has(LISTING)),
        ),

        "reset" if has("--hard --keep --merge") => vec![Data, WorkTree],
        "read-tree" if has("-u") => vec![Data, WorkTree],
        "read-tree" | "reset" => vec![Data],
        "rm" if has("--cached") => vec![Data],
        "restore" if has("-S --staged") && !has("-W --worktree") => vec![Data],
        "mv" | "restore" | "rm" => in_paths(operands),
        // A new branch that starts here changes no file.
        "checkout" | "switch" if operands.is_empty() && !has("-f -p --force --orphan --patch") => {
            data_if(!arguments.options.is_empty())
        }
        "checkout" if operands == &["."] => in_paths(operands),
        "checkout" | "switch" => in_paths(arguments.paths()),
        "stash" if does("list show") => Vec::new(),
        "stash" if does("clear create drop store") => vec![Data],
        "stash" => in_paths(arguments.paths()),
        "bisect" if operands.is_empty() || does("help log terms view visualize") => Vec::new(),
        "bisect" => vec![Data, WorkTree],

        "config" => of_config(arguments),
        "remote" if does("add remove rename rm set-branches set-url") => vec![Data, CONFIG],
        "remote" => data_if(does("prune set-head update")),
        "refs" if does("migrate") => vec![Data, CONFIG],
        "sparse-checkout" if does("add disable init reapply set") => {
            vec![Data, WorkTree, CONFIG, Control("config.worktree")]
        }
        "submodule" if does("add deinit init set-url sync") || has("--init") => {
            vec![Data, WorkTree, CONFIG]
        }
        "submodule" if does("absorbgitdirs update") => vec![Data, WorkTree],
        "lfs" if does("install uninstall") => vec![Data, CONFIG, Control("hooks")],
        "lfs" if does("checkout pull") => vec![Data, WorkTree],
        "lfs" if does("migrate") && arguments.operand(1) != "info" => vec![Data, WorkTree],
        "lfs" => data_if(does("fetch prune push")),
        "worktree" => of_worktree(arguments),
        _ => return None,
    })
}

/// With no paths, or one with magic such as `:/`, that is anywhere.
fn in_paths(paths: &[&str]) -> Vec<Target> {
    if paths.is_empty() || paths.iter().any(|path| path.starts_with(':')) {
        return vec![Data, WorkTree];
    }
    [Data].into_iter().chain(paths.iter().map(|&path| Target::Path(path.into()))).collect()
}

fn of_config(arguments: &Arguments<'_>) -> Vec<Target> {
    let first = arguments.operand(0);
    let has_action = is_among("edit remove-section rename-section set unset", first);
    let only_reads = is_among("get list", first)
        || arguments.options.iter().any(|option| option.starts_with("--get"));
    let writes = has_action
        || arguments.has("-e --edit --remove-section --unset --unset-all")
        || (arguments.operands.len() > 1 && !only_reads);
    let key = arguments.operand(has_action.into());
    if !writes || arguments.has("-f --blob --file --global --system") {
        Vec::new()
    } else if arguments.has("--worktree") {
        vec![Data, CONFIG, Control("config.worktree")]
    } else if key.starts_with("branch.") && (key.ends_with(".merge") || key.ends_with(".remote")) {
        vec![Data]
    } else {
        vec![Data, CONFIG]
    }
}

fn of_worktree(arguments: &Arguments<'_>) -> Vec<Target> {
    match arguments.operands[..] {
        ["add", path, ..] => vec![Data, Target::NewWorktree(path.into())],
        ["move" | "remove", path, ..] => vec![Data, Target::OldWorktree(path.into())],
        ["prune"] => vec![Target::StaleWorktrees],
        ["lock" | "repair" | "unlock", ..] => vec![Data],
        _ => Vec::new(),
    }
}

#[derive(Default)]
struct Arguments<'a> {
    /// Without their values.
    options: Vec<&'a str>,
    operands: Vec<&'a str>,
    /// How many of the operands came before `--`.
    before_paths: Option<usize>,
}

impl<'a> Arguments<'a> {
    fn of(verb: &str, words: &[&'a str]) -> Self {
        let takes_value = |option: &str| {
            let mut lists = WITH_VALUE.iter().filter(|(verbs, _)| is_among(verbs, verb));
            lists.any(|(_, options)| options.split(' ').any(|it| is_last_in(option, it)))
        };
        let mut arguments = Self::default();
        let mut words = words.iter().copied();
        while let Some(word) = words.next() {
            if word == "--" {
                arguments.before_paths = Some(arguments.operands.len());
                arguments.operands.extend(words.by_ref());
            } else if word.starts_with('-') && word != "-" {
                arguments.options.extend(word.split('=').next());
                if takes_value(word) {
                    words.next();
                }
            } else {
                arguments.operands.push(word);
            }
        }
        arguments
    }

    /// Whether it has any of these options. A short one can stand with others, as in `-qn`.
    fn has(&self, options: &str) -> bool {
        options.split(' ').any(|wanted| {
            self.options.iter().any(|given| match letters(given).zip(letters(wanted)) {
                Some((given, wanted)) => given.contains(wanted),
                None => *given == wanted,
            })
        })
    }

    fn operand(&self, index: usize) -> &'a str {
        self.operands.get(index).copied().unwrap_or_default()
    }

    /// The operands after `--`.
    fn paths(&self) -> &[&'a str] {
        self.before_paths.map_or(&[], |count| &self.operands[count..])
    }
}

/// Whether `word` is `option`, or short options that end in it, as `-qb` does in `-b`.
fn is_last_in(word: &str, option: &str) -> bool {
    let short = letters(word).zip(letters(option));
    short.map_or(word == option, |(all, last)| all.find(last) == Some(all.len() - 1))
}

fn letters(option: &str) -> Option<&str> {
    option.strip_prefix('-').filter(|rest| !rest.starts_with('-'))
}
