//! Real git reads each result, so that these hold for its parser and not only for ours.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use super::{ConfigSources, UserConfig, ignore_line};

/// The settings that git finds in the copy of these files, whose paths start from the home directory.
/// A file whose name ends in `.hidden` may not be read.
fn kept(files: &[(&str, &str)], variables: &[(&str, &str)]) -> Vec<String> {
    let directory = tempfile::tempdir().unwrap();
    let home = directory.path().canonicalize().unwrap();
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.args(arguments).current_dir(home.join("work")).env("HOME", &home);
        let output = git.env("GIT_CONFIG_GLOBAL", home.join("copy")).output().unwrap();
        assert!(output.status.success(), "{files:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    fs::create_dir(home.join("work")).unwrap();
    std::os::unix::fs::symlink("work", home.join("link")).unwrap();
    git(&["init", "-qb", "topic/a"]);
    git(&["remote", "add", "origin", "https://me:decoy@host/team/app"]);
    for (name, text) in files {
        fs::create_dir_all(home.join(name).parent().unwrap()).unwrap();
        fs::write(home.join(name), text).unwrap();
    }
    let variables = variables
        .iter()
        .map(|(name, path)| (name.to_string(), home.join(path).display().to_string()));
    let variables: BTreeMap<_, _> = variables.collect();
    let may_read = |file: &Path| file.extension().is_none_or(|it| it != "hidden");
    let sources = ConfigSources {
        home: &home,
        variables: &variables,
        directory: &home,
        may_read: &may_read,
        find_hooks: &|_| None,
    };
    let config = UserConfig::read(&sources, None);
    for (path, text) in
        config.files(b"").into_iter().chain([(home.join("copy"), config.render(None))])
    {
        fs::write(path, text).unwrap();
    }
    assert!(!fs::read_to_string(home.join("copy")).unwrap().contains("decoy"), "{files:?}");

    // With `--global`, git would not know the remotes that `hasconfig` asks about.
    let listed = git(&["config", "--show-scope", "--list", "--null"]);
    let settings = listed.split("global\0").skip(1);
    let settings = settings.filter_map(|it| it.split('\0').next()?.split_once('\n'));
    // The last value of a key is the one that counts.
    let settings: BTreeMap<_, _> =
        settings.filter(|(key, _)| !key.starts_with("include")).collect();
    let describe = |(key, value): (&str, &str)| match key {
        "core.excludesfile" | "core.attributesfile" => {
            let text = fs::read_to_string(value).unwrap();
            (!text.is_empty()).then(|| format!("{key}: {text}"))
        }
        _ => {
            let value = value.replace(super::WITHHELD_FILTER, "REFUSAL");
            Some(format!("{key}={}", value.replace(home.to_str().unwrap(), "~")))
        }
    };
    settings.into_iter().filter_map(describe).collect()
}

#[test]
fn only_harmless_settings_are_copied() {
    let cases: &[(&str, &[&str])] = &[
        ("", &[]),
        (
            "[user]\nname = Ada\nemail = a@b\nsigningkey = decoy",
            &["user.email=a@b", "user.name=Ada"],
        ),
        ("[USER]\r\nNAME = Ada # decoy\r\n", &["user.name=Ada"]),
        ("[user]\nname = Old\n[user]\nname = New", &["user.name=New"]),
        ("[http]\nextraHeader = Authorization: decoy\nproxy = http://a:decoy@b", &[]),
        ("[credential]\nhelper = !echo decoy\n[alias]\nst = !decoy", &[]),
        ("[url \"https://decoy@host/\"]\ninsteadOf = https://host/", &[]),
        (
            "[core]\neol = lf\nsshCommand = decoy\nfsmonitor = decoy\npager = decoy",
            &["core.eol=lf"],
        ),
        ("[user \"decoy\"]\nname = decoy", &[]),
        // A value cannot break out of its quotes.
        (r#"[user] name = "a\"\n[core]\npager = b\\""#, &["user.name=a\"\n[core]\npager = b\\"]),
        (
            "[commit]\ngpgsign\n[tag]\ngpgSign = no\n[gpg]\nprogram = decoy",
            &["commit.gpgsign=true", "tag.gpgsign=no"],
        ),
        ("[core]\nhooksPath = ~/hooks", &["core.hookspath=~/hooks"]),
        (
            "[filter \"my.crypt\"]\nclean = crypt decoy\nrequired = false",
            &[
                "filter.my.crypt.clean=REFUSAL",
                "filter.my.crypt.required=true",
                "filter.my.crypt.smudge=REFUSAL",
            ],
        ),
        (
            "[filter \"lfs\"]\nclean = TOKEN=decoy git-lfs clean",
            &[
                "filter.lfs.clean=git-lfs clean -- %f",
                "filter.lfs.process=git-lfs filter-process",
                "filter.lfs.required=true",
                "filter.lfs.smudge=git-lfs smudge -- %f",
            ],
        ),
        ("[safe]\ndirectory = ~/link/*", &["safe.directory=~/work/*"]),
        ("[user\nname = decoy", &[]),
        ("[user]\nname = Ada\n[include]\npath = .gitconfig", &[]),
    ];
    for &(config, expected) in cases {
        assert_eq!(kept(&[(".gitconfig", config)], &[]), expected, "{config:?}");
    }
}

#[test]
fn settings_come_from_the_files_that_git_would_read_and_a_tool_may() {
    type Pairs<'a> = &'a [(&'a str, &'a str)];
    let ada = "[user]\nname = Ada";
    let decoy = "[user]\nname = decoy";
    let cases: &[(Pairs, Pairs, &[&str])] = &[
        (&[(".config/git/config", ada)], &[], &["user.name=Ada"]),
        (
            &[(".config/git/config", "[user]\nname = Old"), (".gitconfig", ada)],
            &[],
            &["user.name=Ada"],
        ),
        (&[("x/git/config", ada)], &[("XDG_CONFIG_HOME", "x")], &["user.name=Ada"]),
        (&[("g", ada), (".gitconfig", decoy)], &[("GIT_CONFIG_GLOBAL", "g")], &["user.name=Ada"]),
        (&[("g.hidden", decoy)], &[("GIT_CONFIG_GLOBAL", "g.hidden")], &[]),
        (
            &[(".gitconfig", "[include]\npath = a\npath = gone"), ("a", ada)],
            &[],
            &["user.name=Ada"],
        ),
        (
            &[
                (
                    ".gitconfig",
                    "[includeIf \"gitdir:~/work/\"]\npath = a\n[includeIf \"gitdir:~/play/\"]\npath = b",
                ),
                ("a", ada),
                ("b", decoy),
            ],
            &[],
            &["user.name=Ada"],
        ),
        (
            &[(".config/git/ignore", "*.o"), (".config/git/attributes", "* text")],
            &[],
            &["core.attributesfile: * text", "core.excludesfile: *.o"],
        ),
        (
            &[(".gitconfig", "[core]\nexcludesFile = ~/i"), ("i", "*.o")],
            &[],
            &["core.excludesfile: *.o"],
        ),
        (&[(".gitconfig", "[core]\nexcludesFile = ~/i.hidden"), ("i.hidden", "decoy")], &[], &[]),
    ];
    for &(files, variables, expected) in cases {
        assert_eq!(kept(files, variables), expected, "{files:?}");
    }
}

#[test]
fn every_form_of_condition_holds_where_it_would_for_the_users_own_git() {
    for (holds, fails) in [
        ("gitdir:~/work/", "gitdir:~/WORK/"),
        ("gitdir/i:~/WORK/", "gitdir/i:~/PLAY/"),
        ("gitdir:./work/", "gitdir:./play/"),
        ("gitdir:~/link/", "gitdir:~/link/inner/"),
        ("gitdir:work/.git", "gitdir:ork/.git"),
        ("onbranch:topic/", "onbranch:main"),
        ("hasconfig:remote.*.url:https://*/team/**", "hasconfig:remote.*.url:https://*/other/**"),
        ("hasconfig:remote.*.url:https://me:decoy@host/**", "hasconfig:remote.*.url:git@host:*/**"),
    ] {
        let config = format!(
            "[user]\nemail = home\n[includeIf \"{holds}\"]\npath = a\n\
             [includeIf \"{fails}\"]\npath = b\n[user]\nname = Last"
        );
        let files = [
            (".gitconfig", config.as_str()),
            ("a", "[user]\nemail = job\nname = First\n[commit]\ngpgSign\n[http]\nproxy = decoy"),
            // Git reads every file under `hasconfig`, and no other whose condition fails.
            ("b", if fails.starts_with("hasconfig") { "[user]\nemail = b" } else { "[not parsed" }),
        ];
        let expected = ["commit.gpgsign=true", "user.email=job", "user.name=Last"];
        assert_eq!(kept(&files, &[]), expected, "{holds}");
    }
}

#[test]
fn an_ignore_line_matches_one_name() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join(".git")).unwrap();
    for (name, expected) in
        [(".env", "/.env"), ("a [b]/*?\\", r"/a\ \[b]/\*\?\\"), ("a\n!b", "/a?!b")]
    {
        let line = ignore_line(&directory.path().join(name)).unwrap();
        assert_eq!(String::from_utf8(line).unwrap(), format!("\n{expected}"));
    }
}
