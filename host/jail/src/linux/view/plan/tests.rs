//! Each case lays out real files, and compares the whole plan for them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use mortise_policy::{Capability, Effect, Policy, Protection, Protections, Rule, TMP};

use crate::Settings;
use crate::platform::view::baseline::Cache;
use crate::platform::view::{Baseline, View, add_found};
use crate::platform::wire::{Found, Layout};

/// Paths start from a directory in `/tmp` that holds `work`, the workspace, and `home`.
#[derive(Default)]
struct Case<'a> {
    /// A script that makes the files.
    files: &'a str,
    /// `+` allows a capability, `-` denies it, and `=` makes a path read-only by default.
    rules: &'a str,
    found: &'a [(&'a str, Found)],
    /// Each with whether it starts from the user's own.
    caches: &'a [(&'a str, bool)],
    has_scratch: bool,
}

impl Case<'_> {
    /// The mounts in order, and then the placeholders and the pins.
    fn plan(&self) -> String {
        let directory = tempfile::tempdir_in(TMP).unwrap();
        let top = directory.path();
        let script = format!("mkdir work home\n{}", self.files);
        assert!(
            Command::new("sh").args(["-ec", &script]).current_dir(top).status().unwrap().success()
        );
        let settings = Settings {
            workspace: top.join("work"),
            home: top.join("home"),
            scratch: self.has_scratch.then(|| "/scratch".into()),
            cache: PathBuf::new(),
            trust_records: PathBuf::new(),
            shows_caches: true,
            variables: Default::default(),
            publish: Arc::default(),
        };
        let mut baseline = Baseline::default();
        for &(path, is_shared) in self.caches {
            let cache = if is_shared { Cache::Users { withheld: &[] } } else { Cache::Empty };
            baseline.caches.insert(top.join(path), cache);
        }
        let policy = self.policy(top);
        let view = View::new(&settings, &baseline, &policy);
        let mut points = view.points();
        let found = self.found.iter().map(|&(path, found)| (top.join(path).into(), found));
        add_found(&mut points, &found.collect());
        let Layout { steps, placeholders, pins } = view.plan(points, "/store".as_ref()).layout;

        let line = |what: &str, path: &Path| format!("{what} {}", path.display());
        let steps = steps.iter().filter(|step| self.has_scratch || step.at != Path::new(TMP));
        let lines = (steps.map(|step| line(&step.mount.to_string(), &step.at)))
            .chain(placeholders.iter().map(|it| line("placeholder", &it.path)))
            .chain(pins.iter().map(|pin| line("pin", pin.as_ref())));
        let name = top.file_name().unwrap().to_str().unwrap();
        lines.collect::<Vec<_>>().join(", ").replace(name, "TOP").replace("/tmp/TOP/", "")
    }

    fn policy(&self, top: &Path) -> Policy {
        let mut protections = Protections::new(|_| false);
        let mut rules = Vec::new();
        for (sign, text) in self.rules.split_whitespace().map(|rule| rule.split_at(1)) {
            let capability = || text.parse::<Capability>().unwrap().map_path(|path| top.join(path));
            match sign {
                "+" => rules.push(Rule::allow(capability())),
                "-" => rules.push(Rule { effect: Effect::Deny, capability: capability() }),
                _ => protections.add(top.join(text), Protection::ReadOnly),
            }
        }
        Policy::new(vec![Capability::read("/"), Capability::write("/")], rules, protections.into())
    }
}

#[test]
fn grants_and_denials_take_the_fewest_mounts() {
    let files = "mkdir -p work/a/b data; touch work/a/file; ln -s a work/link";
    for (rules, expected) in [
        ("", "empty home, empty work"),
        ("+read:work", "empty home, read-only work"),
        ("+write:work +read:data", "read-only data, empty home, writable work"),
        ("+write:work +write:work/a +read:work/a/b", "empty home, writable work"),
        ("+read:work +write:work/a/b", "empty home, read-only work, writable work/a/b"),
        ("+read:work/a/file +read:gone", "empty home, empty work, read-only work/a/file"),
        ("+read:work/link", "empty home, empty work, link work/link"),
        ("+read:work -read:work/a", "empty home, read-only work, closed work/a"),
        ("+read:work -read:work/a/file", "empty home, read-only work, masked work/a/file"),
        ("+read:work -read:work/gone", "empty home, read-only work"),
        ("+read:work -read:work/A", "empty home, read-only work, closed work/a"),
        (
            "+read:work -read:work/a +read:work/a/b",
            "empty home, read-only work, closed work/a, read-only work/a/b",
        ),
    ] {
        assert_eq!(Case { files, rules, ..Case::default() }.plan(), expected, "{rules}");
    }
}

#[test]
fn what_is_restricted_in_a_writable_tree_cannot_be_moved_away_or_made() {
    let files = "mkdir -p work/a/b; touch work/a/b/file; ln -s a work/link";
    for (rule, expected) in [
        ("-read:work/a", "closed work/a"),
        ("-read:work/a/b/file", "masked work/a/b/file, pin work/a, pin work/a/b"),
        ("=work/a/b", "read-only work/a/b, pin work/a"),
        ("=work/link", "pin work/link"),
        ("-write:work/new", "read-only work/new, placeholder work/new"),
        (
            "=work/a/x/y",
            "read-only work/a/x/y, placeholder work/a/x, placeholder work/a/x/y, pin work/a, pin work/a/x",
        ),
    ] {
        let case = Case { files, rules: &format!("+write:work {rule}"), ..Case::default() };
        assert_eq!(case.plan(), format!("empty home, writable work, {expected}"), "{rule}");
    }
}

#[test]
fn what_a_survey_finds_is_closed_unless_a_rule_names_it() {
    let files = "mkdir -p work/a/.git work/locked; touch work/a/.env; ln -s a/.env work/.env";
    for (rules, found, expected) in [
        (
            "+write:work",
            ("work/a/.env", Found::Env),
            "writable work, masked work/a/.env, pin work/a",
        ),
        ("+read:work", ("work/a/.env", Found::Env), "read-only work, masked work/a/.env"),
        ("+write:work", ("work/.env", Found::Env), "writable work, masked work/.env"),
        ("+write:work +write:work/a/.env", ("work/a/.env", Found::Env), "writable work"),
        ("", ("work/a/.env", Found::Env), "empty work"),
        ("+write:work", ("work/a/.git", Found::Git), "writable work, read-only work/a/.git"),
        ("+write:work", ("work/locked", Found::Unlistable), "writable work, closed work/locked"),
    ] {
        let case = Case { files, rules, found: &[found], ..Case::default() };
        assert_eq!(case.plan(), format!("empty home, {expected}"), "{rules} {found:?}");
    }
}

#[test]
fn a_cache_is_writable_only_in_private_unless_it_is_granted() {
    for (rules, cache, expected) in [
        ("", ("home/cache", true), "empty home, overlay home/cache"),
        ("", ("home/cache", false), "empty home, private home/cache"),
        ("", ("home/gone", true), "empty home, private home/gone"),
        ("+read:home", ("home/gone", true), "read-only home"),
        ("+write:home", ("home/cache", true), "writable home"),
        ("-write:home/cache", ("home/cache", true), "empty home, overlay home/cache"),
        ("-read:home/cache", ("home/cache", true), "empty home"),
    ] {
        let case = Case { files: "mkdir home/cache", rules, caches: &[cache], ..Case::default() };
        assert_eq!(case.plan(), format!("{expected}, empty work"), "{rules} {cache:?}");
    }
}

#[test]
fn scratch_space_makes_room_for_the_real_entries_of_tmp() {
    let rest = "empty /tmp/TOP, empty home, writable work, placeholder /scratch/TOP";
    for (rule, expected) in [
        ("+write:/scratch", format!("private /tmp, {rest}")),
        ("+read:/scratch", format!("read-only /tmp, {rest}")),
        ("", "temporary /tmp, empty home, writable work".into()),
    ] {
        let rules = &format!("+write:work {rule}");
        assert_eq!(Case { rules, has_scratch: true, ..Case::default() }.plan(), expected, "{rule}");
    }
}
