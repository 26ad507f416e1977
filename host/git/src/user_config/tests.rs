//! Real git reads each result, so that these hold for its parser and not only for ours.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use super::{ConfigPlaces, UserConfig, ignore_line};

/// The settings that git finds in the copy of these files, whose paths start from the home directory.
/// A file whose name ends in `.hidden` may not be read.
fn kept(files: &[(&str, &str)], variables: &[(&str, &str)]) -> Vec<String> {
    let directory = tempfile::tempdir().unwrap();
    let home = directory.path().canonicalize().unwrap();
    fs::create_dir_all(home.join("work/.git")).unwrap();
    for (name, text) in files {
        fs::create_dir_all(home.join(name).parent().unwrap()).unwrap();
        fs::write(home.join(name), text).unwrap();
    }
    let variables = variables
        .iter()
        .map(|(name, path)| (name.to_string(), home.join(path).display().to_string()));
    let variables: BTreeMap<_, _> = variables.collect();
    let may_read = |file: &Path| file.extension().is_none_or(|it| it != "hidden");
    let config = UserConfig::read(&home, &variables, Some(&home.join("work/.git")), may_read);
    let places = ConfigPlaces { own: None, ignored: "/ignored".as_ref(), attributes: None };
    let copy = config.render(&places);
    assert!(!String::from_utf8_lossy(&copy).contains("decoy"), "{files:?}");
    fs::write(home.join("copy"), copy).unwrap();

    let mut git = Command::new("git");
    let listed = git.args(["config", "--list", "--null", "--file"]).arg(home.join("copy"));
    let listed = listed.output().unwrap();
    assert!(listed.status.success(), "{files:?}");
    let listed = String::from_utf8(listed.stdout).unwrap().replace(home.to_str().unwrap(), "~");
    let settings = listed.split_terminator('\0').map(|setting| setting.replacen('\n', "=", 1));
    let settings = settings.filter(|setting| setting != "core.excludesfile=/ignored");
    let settings = settings.map(|setting| setting.replace(super::WITHHELD_FILTER, "REFUSAL"));
    let contents = [("ignored", config.ignored), ("attributes", config.attributes)];
    let contents = contents.into_iter().filter(|(_, text)| !text.is_empty());
    let contents = contents.map(|(name, text)| format!("{name}: {}", text.escape_ascii()));
    settings.chain(contents).collect()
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
            &["commit.gpgsign=true"],
        ),
        ("[core]\nhooksPath = ~/hooks", &["core.hookspath=~/hooks"]),
        (
            "[filter \"my.crypt\"]\nclean = crypt decoy\nrequired = false",
            &[
                "filter.my.crypt.clean=REFUSAL",
                "filter.my.crypt.smudge=REFUSAL",
                "filter.my.crypt.required=true",
            ],
        ),
        (
            "[filter \"lfs\"]\nclean = TOKEN=decoy git-lfs clean",
            &[
                "filter.lfs.clean=git-lfs clean -- %f",
                "filter.lfs.smudge=git-lfs smudge -- %f",
                "filter.lfs.process=git-lfs filter-process",
                "filter.lfs.required=true",
            ],
        ),
        ("[user\nname = decoy", &[]),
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
        (&[(".config/git/config", decoy), (".gitconfig", ada)], &[], &["user.name=Ada"]),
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
            &["ignored: *.o", "attributes: * text"],
        ),
        (&[(".gitconfig", "[core]\nexcludesFile = ~/i"), ("i", "*.o")], &[], &["ignored: *.o"]),
        (&[(".gitconfig", "[core]\nexcludesFile = ~/i.hidden"), ("i.hidden", "decoy")], &[], &[]),
    ];
    for &(files, variables, expected) in cases {
        assert_eq!(kept(files, variables), expected, "{files:?}");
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
