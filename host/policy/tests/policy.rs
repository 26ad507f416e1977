//! The grammar, the decisions and the address rules, as pure functions.

use std::path::Path;
use std::sync::Arc;

use mortise_policy::{
    Capability, Effect, Policy, Protection, Protections, Refusal, Rule, UserRule, is_public,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn cap(text: &str) -> Capability {
    text.parse().unwrap()
}

/// Each rule starts with `+` (allow), `-` (deny), `~` (remembered) or `=` (default).
fn policy(rules: &[&str]) -> Policy {
    let rule = |text: &&str| match text.split_at(1) {
        ("+", rest) => Rule::allow(cap(rest)),
        ("-", rest) => Rule::deny(cap(rest)),
        ("~", rest) => Rule { effect: Effect::Remembered, capability: cap(rest) },
        (_, rest) => Rule::by_default(cap(rest)),
    };
    let mut protections = Protections::new(|path| path == Path::new("/w/tracked/.env"));
    protections.add("/home/.ssh".into(), Protection::Hidden);
    protections.add("/w/café.db".into(), Protection::ReadOnly);
    let needs = ["write:*", "net:*", "exec:*", "sql:*"].map(cap).into();
    Policy::new(needs, rules.iter().map(rule).collect(), Arc::new(protections))
}

#[track_caller]
fn check(rules: &[&str], allowed: &[&str], refused: &[&str]) {
    let policy = policy(rules);
    for wanted in allowed {
        assert!(policy.allows(&cap(wanted)), "{rules:?} should allow {wanted}");
    }
    for wanted in refused {
        assert!(!policy.allows(&cap(wanted)), "{rules:?} should refuse {wanted}");
    }
}

#[test]
fn the_most_specific_rule_wins_and_a_tie_denies() {
    check(&["-exec:*", "+exec:git"], &["exec:git"], &["exec:sh"]);
    check(&["+sql:a", "-sql:a"], &[], &["sql:a"]);
    check(
        &["+write:/w", "-read:/w/a", "+read:/w/a/b"],
        &["write:/w/x", "read:/w/a/b/c"],
        &["read:/w/a", "write:/w/a/x", "write:/w/a/b", "read:/wx", "read:/"],
    );
    check(&["+write:/w", "-write:/w/a"], &["read:/w/a/x"], &["write:/w/a/x"]);
    check(&["+read:/w"], &["read:/w/a"], &["write:/w/a"]);
}

#[test]
fn denying_a_whole_kind_overrides_the_defaults() {
    check(&["=read:/w", "=write:/w", "-write:*"], &["read:/w/a"], &["write:/w/a"]);
    check(&["=write:/w", "-write:*", "+write:/w/out"], &["write:/w/out/a"], &["write:/w/a"]);
}

#[test]
fn a_remembered_grant_lifts_a_protection_and_beats_no_deny() {
    check(&["~write:/w/.git"], &["write:/w/.git/index"], &["write:/w/.git/config"]);
    check(&["~write:/w/out", "-write:*"], &["read:/w/out/a"], &["write:/w/out/a"]);
    check(&["~read:/w/hr/open", "-read:/w/hr"], &[], &["read:/w/hr/open"]);
}

#[test]
fn a_grant_gives_nothing_that_was_not_declared() {
    assert_eq!(policy(&["+state"]).decide(&cap("state")), Err(Refusal::Undeclared));
}

#[test]
fn a_command_has_only_what_its_caller_has_too() {
    let command = policy(&["+read:/a", "+read:/b"])
        .narrowed(vec![Rule::allow(cap("read:/b")), Rule::allow(cap("read:/c"))]);
    assert_eq!(
        ["read:/a", "read:/b", "read:/c"].map(|wanted| command.allows(&cap(wanted))),
        [false, true, false]
    );
}

#[test]
fn protections_yield_only_to_a_rule_that_names_the_path() {
    let guarded = [
        "read:/w/.env",
        "read:/w/a/.env.local",
        "read:/w/.env~",
        "read:/w/.env.swp",
        "read:/w/..env.kate-swp",
        "read:/w/#.env.local#",
        "read:/w/.env___jb_tmp___",
        "read:/w/.env copy",
        "read:/w/.env_old",
        "read:/home/.ssh/key",
        "write:/w/.git/config",
        "write:/w/café.db",
    ];
    let open = [
        "read:/w/.env.example",
        "read:/w/tracked/.env",
        "read:/w/.envrc",
        "read:/w/.env-sample",
        "read:/w/env.py",
        "read:/w/_env",
        "read:/w/.git/config",
        "write:/w/.gitignore",
    ];
    check(&["+write:*", "+write:/w", "+write:/home"], &open, &guarded);
    check(
        &["+read:/w/.env", "+write:/w/.git"],
        &["read:/w/.env", "write:/w/.git/index"],
        &["read:/w/.git/.env", "write:/w/.git/config"],
    );
    check(&["=write:/w/.git"], &[], &["write:/w/.git/index"]);
}

#[test]
fn refusals_hold_under_every_spelling_that_a_disk_may_fold() {
    let respelt = [
        "read:/w/.ENV",
        "write:/w/.Git/x",
        "read:/w/é/.Env.Local",
        "write:/w/.g\u{200c}it/x",
        "read:/HOME/.\u{17f}sh/key",
        "write:/w/CAFE\u{301}.db",
        "read:/w/PRIVATE/x",
    ];
    check(&["+write:*", "-read:/w/private"], &[], &respelt);
    check(&["+read:/w/a"], &[], &["read:/w/A"]);
    check(&["+write:/w/.git"], &[], &["write:/w/.git/Hooks/x"]);
}

#[test]
fn hosts_match_by_whole_labels_and_ports() {
    check(
        &["+net:*.example.com"],
        &["net:a.example.com:443", "net:A.b.EXAMPLE.com.:80"],
        &["net:example.com:443", "net:badexample.com:443"],
    );
    check(&["+net:example.com:8080"], &["net:example.com:8080"], &["net:example.com:443"]);
    check(
        &["+net:*", "-net:*.example.com", "+net:ok.example.com"],
        &["net:ok.example.com:1"],
        &["net:no.example.com:1"],
    );
    check(&["+net:bücher.example"], &["net:xn--bcher-kva.example:443"], &[]);
}

#[test]
fn only_a_named_host_may_be_private() {
    let spellings =
        ["net:127.0.0.1:80", "net:0x7f.1:80", "net:2130706433:80", "net:[::ffff:127.0.0.1]:80"];
    check(&["+net:*", "+net:*:80"], &["net:8.8.8.8:80"], &spellings);
    check(&["+net:127.0.0.1"], &spellings, &["net:127.0.0.2:80"]);
    let public_only =
        |rule| policy(&[rule]).decide(&cap("net:a.example.com:80")).unwrap().public_only;
    assert_eq!(
        ["+net:*", "+net:*.example.com", "+net:a.example.com"].map(public_only),
        [true, true, false]
    );
}

#[test]
fn knows_public_addresses_from_the_rest() {
    let public = "1.1.1.1 100.63.255.255 100.128.0.0 172.15.0.1 172.32.0.1 2606:4700::1 64:ff9b::101:101 2002:101:101::1";
    let others = "0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.9.9.9 169.254.169.254 172.16.0.1 172.31.255.255 192.0.0.8 192.0.2.1 \
                  192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::7f00:1 ::ffff:10.0.0.1 64:ff9b::7f00:1 \
                  64:ff9b:1::1 2001::1 2001:db8::1 2002:a00:1::1 fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1";
    for (addresses, expected) in [(public, true), (others, false)] {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }
}

#[test]
fn a_bad_rule_says_what_would_be_right() {
    for (text, hint) in [
        ("reed:x", "use read:PATH"),
        ("read:", "name a file"),
        ("read:*.pem", "not globs"),
        ("net:https://example.com", "no scheme"),
        ("net:example.com/path", "no path"),
        ("net:a*.example.com", "*.example.com"),
        ("net:7..", "*.example.com"),
        ("net:a.1..", "*.example.com"),
        ("net:example.com:99999", "example.com:8080"),
        ("secret:TOKEN", "NAME@HOST"),
        ("secret:TOKEN@*", "never to *"),
        ("state:x", "state, hooks, model"),
        (&format!("read:{}", "x".repeat(5000)), "over 4,200 bytes"),
    ] {
        let error = text.parse::<UserRule>().unwrap_err().to_string();
        assert!(error.contains(hint), "{text}: {error}");
    }
}

fn capability() -> impl Strategy<Value = Capability> {
    let host = r"(\*|\*\.b|a\.b|c\.a\.b|\*\.a\.b|10\.0\.0\.1|\[::1\])(:8[01])?";
    let text = format!(
        r"(read|write):(\*|/|(/[ab=]){{1,3}})|net:{host}|(sql|exec|env):[*ab]|secret:[ab]@a\.b|state|hooks|model|steer"
    );
    proptest::string::string_regex(&text).unwrap().prop_map(|text| cap(&text))
}

fn rules() -> impl Strategy<Value = Vec<Rule>> {
    let effects =
        prop::sample::select(vec![Rule::allow as fn(_) -> _, Rule::deny, Rule::by_default]);
    prop::collection::vec(
        (effects, capability()).prop_map(|(effect, capability)| effect(capability)),
        0..24,
    )
}

fn decide(rules: Vec<Rule>, wanted: &Capability) -> bool {
    Policy::new(vec![wanted.clone()], rules, Policy::none().protections).allows(wanted)
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn whatever_parses_prints_as_itself(text in r"(read|write|net|sql|exec|env|secret):[a-cA\[\]*.:@/0-9é =~-]{0,9}") {
        if let Ok(parsed) = text.parse::<Capability>() {
            prop_assert_eq!(parsed.to_string().parse(), Ok(parsed));
        }
    }

    #[test]
    fn a_rule_keeps_its_plugin(capability in capability(), plugin in prop::option::of("[a-z]{1,4}")) {
        let text = plugin.as_ref().map_or(capability.to_string(), |plugin| format!("{plugin}={capability}"));
        prop_assert_eq!(text.parse(), Ok(UserRule { plugin, capability }));
    }

    #[test]
    fn covering_is_an_order(a in capability(), others in prop::collection::vec(capability(), 12)) {
        prop_assert!(a.covers(&a));
        for b in others.iter().filter(|b| a.covers(b)) {
            prop_assert!(a.specificity() <= b.specificity());
            prop_assert!(others.iter().filter(|c| b.covers(c)).all(|c| a.covers(c)));
        }
    }

    #[test]
    fn the_order_of_rules_does_not_matter(rules in rules(), wanted in capability()) {
        let reversed = rules.iter().rev().cloned().collect();
        prop_assert_eq!(decide(rules, &wanted), decide(reversed, &wanted));
    }

    #[test]
    fn a_deny_never_adds_a_right(rules in rules(), denied in capability(), wanted in capability()) {
        let stricter = rules.iter().cloned().chain([Rule::deny(denied)]).collect();
        prop_assert!(!decide(stricter, &wanted) || decide(rules, &wanted));
    }

    #[test]
    fn a_right_needs_a_rule_that_covers_it(rules in rules(), wanted in capability()) {
        let is_covered = rules.iter().any(|rule| *rule != Rule::deny(rule.capability.clone()) && rule.capability.covers(&wanted));
        prop_assert!(is_covered || !decide(rules, &wanted));
    }
}
