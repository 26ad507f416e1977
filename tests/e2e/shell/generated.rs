//! Scripts drawn from a grammar, against GNU bash. `SHELL_SEEDS=100..5000` tries others.

use super::NO_EXEC;
use super::reference::{Failures, Reference, Verdict};

/// Each `<name>` in a choice is replaced by one of that name's choices. The first never recurses.
const GRAMMAR: &[(&str, &[&str])] = &[
    (
        "script",
        &[
            "x='a b'; y=; z=' *.md:é,q '; n=3; a=(1 'b c' ''); set -- p 'q r' ''\nf() { <list>; }\n<line>\n<line>\n<line>\n<line>\n<line>\n<line>",
        ],
    ),
    (
        "line",
        &[
            "<call>; echo \"=$?\"",
            "<list>; echo \"=$?\"",
            "( set -e; <list>; echo end ); echo \"=$?\"",
            "f <word> <word>; echo \"=$?\"",
        ],
    ),
    (
        "list",
        &[
            "<call>",
            "<command>",
            "<command>; <command>",
            "<command> && <command>",
            "<command> || <command>",
            "! <call>",
        ],
    ),
    (
        "command",
        &[
            "<call>",
            "<call>",
            "<call>",
            "<name>=<word>",
            "<name>+=<word>",
            "a+=(<word> <word>)",
            "a[<digit>]=<word>",
            "unset <name>",
            "if <test>; then <list>; else <list>; fi",
            "for v in <word> <word>; do <list>; done",
            "{ <list>; }",
            "( <list> )",
            "case <word> in <pattern>) <list>;; <pattern>|<pattern>) echo two;; esac",
            "{ <list>; } | cat -A",
            "<test>",
            "(( <sum> ))",
            "( IFS=<ifs>; <call> )",
            "IFS=<ifs> read <raw> x y <<< \"<inner><inner>\"",
            "{ <list>; } > out; cat out",
            "shift",
            "false",
        ],
    ),
    ("call", &["printf '[%s]' <word> <word>", "echo <word> <word>", "printf '%q,' <word><word>"]),
    (
        "test",
        &[
            "[ -n \"<inner>\" ]",
            "[[ <word> == <pattern> ]]",
            "[ \"<inner>\" = \"<inner>\" ]",
            "[[ -z <word> || $n -gt <digit> ]]",
            "[ -e \"<inner>\" ]",
        ],
    ),
    (
        "word",
        &[
            "<plain>",
            "<expansion>",
            "<expansion>",
            "\"<inner>\"",
            "\"<inner><inner>\"",
            "<plain><expansion>",
            "<expansion>\"<inner>\"",
            "'<plain> $x'",
            "{<plain>,<plain>}",
            "\"$@\"",
            "\"${a[@]}\"",
        ],
    ),
    ("inner", &["<plain>", " ", "<expansion>", "<expansion>", "\\$", "$*", "${a[*]}"]),
    ("plain", &["a", "b", "src", "1", "é", "s*", "?y", "a:b", "\\*", "x,y", "./"]),
    (
        "expansion",
        &[
            "${<name>}",
            "${<name>}",
            "${#<name>}",
            "${<name><default><plain>}",
            "${<name><default>\"<inner>\"}",
            "${<name><trim><pattern>}",
            "${<name><replace><pattern>/<plain>}",
            "${<name>:<digit>:<digit>}",
            "${<name>: -<digit>}",
            "${<name>^^}",
            "${a[<digit>]}",
            "${#a[@]}",
            "$((<sum>))",
            "$(<call>)",
            "${<digit>}",
            "$#",
        ],
    ),
    ("name", &["x", "y", "z", "v", "u"]),
    ("default", &["-", ":-", "+", ":+"]),
    ("trim", &["#", "##", "%", "%%"]),
    ("replace", &["/", "//", "/#", "/%"]),
    (
        "pattern",
        &["a", "*", "?", "a*", "*b", "[a-c]", "[!a]*", "*\\ ", "\"$x\"", "*[[:space:]]*", "?é"],
    ),
    ("ifs", &["' '", ":", "', '", "''", "a"]),
    ("raw", &["-r", ""]),
    ("digit", &["1", "0", "2", "3"]),
    (
        "sum",
        &[
            "<digit>",
            "n",
            "n++",
            "(n += <digit>)",
            "<sum> <operator> <sum>",
            "<sum> <operator> <sum>",
            "(<sum>)",
            "- <digit>",
            "(<sum> ? <sum> : <sum>)",
        ],
    ),
    ("operator", &["+", "-", "*", "<", ">=", "==", "&&", "||", "&", "|", "^"]),
    ("pipelines", &["<pipeline>\n<pipeline>\n<pipeline>\n<pipeline>\n<pipeline>\n<pipeline>"]),
    (
        "pipeline",
        &[
            "<filter> < <file>; echo \"=$?\"",
            "cat <file> <file> | <filter> | <filter>; echo \"=$?\"",
        ],
    ),
    (
        "file",
        &[
            "README.md",
            "src/util.rs",
            "app.log",
            "data/people.csv",
            "data/crlf.txt",
            "data/nonl.txt",
            "data/empty.txt",
            "web/app.ts",
            "docs/日本語.md",
        ],
    ),
    (
        "filter",
        &[
            "cat -n",
            "grep <grep> <grep> -e '<basic>'",
            "grep -E <grep> -e '<extended>'",
            "grep -oE -e '<extended>'",
            "sed <quiet> -e '<sed>' -e '<sed>'",
            "sed <quiet> -e '<sed>' -e '<sed>' -e '<sed>'",
            "sed -E 's/(<extended>)/{\\1}/<flags>'",
            "sort <sort> <sort>",
            "uniq <uniq>",
            "head <amount>",
            "tail <amount>",
            "cut <cut>",
            "tr <tr>",
            "wc <wc>",
            "nl",
        ],
    ),
    ("grep", &["", "-i", "-v", "-n", "-c", "-w", "-x", "-m2", "-A1", "-B2", "-C1"]),
    (
        "basic",
        &[
            "<atom>",
            "<atom><atom>",
            "^<atom>",
            "<atom>$",
            "<atom>*<atom>",
            "<atom>\\+",
            "<atom>\\|<atom><atom>",
            "\\(<atom><atom>\\)\\{1,2\\}",
            "\\b<atom>",
        ],
    ),
    (
        "extended",
        &[
            "<atom>",
            "<atom>+",
            "<atom>*<atom>",
            "<atom>?<atom>{2}",
            "<extended>|<extended>",
            "(<extended>)<atom>",
            "^<atom>+",
        ],
    ),
    (
        "atom",
        &[
            "a",
            "e",
            "n",
            "1",
            " ",
            ".",
            ".",
            "[a-m]",
            "[^ ]",
            "[0-9]",
            "\\w",
            "\\s",
            "[[:upper:]]",
            "[[:punct:]]",
            "\\.",
        ],
    ),
    ("quiet", &["", "", "-n"]),
    (
        "sed",
        &[
            "<address><action>",
            "<address><action>",
            "s/<basic>/(&)/<flags>",
            "<address>{<letter>;<letter>}",
        ],
    ),
    (
        "address",
        &[
            "",
            "2",
            "$",
            "/<basic>/",
            "2,4",
            "/<basic>/,/<basic>/",
            "3,/<basic>/",
            "/<basic>/,+1",
            "/<basic>/,3",
            "1~2",
            "2!",
            "2,$!",
        ],
    ),
    (
        "action",
        &[
            "<letter>",
            "<letter>",
            "a after",
            "i before",
            "c changed",
            "y/ae/ea/",
            "s/<basic>//<flags>",
        ],
    ),
    ("letter", &["p", "d", "n", "N", "h", "H", "g", "G", "x", "P", "="]),
    ("flags", &["", "g", "2", "gp", "I"]),
    (
        "sort",
        &[
            "",
            "-r",
            "-n",
            "-u",
            "-f",
            "-s",
            "-k2",
            "-k2,2r",
            "-k1.2,1.3",
            "-t, -k2n",
            "-k3,3 -k1,1nr",
        ],
    ),
    ("uniq", &["", "-c", "-d", "-u", "-i"]),
    ("amount", &["-n <digit>1", "-n 2", "-n -2", "-n +3", "-c 40", "-c +9", "-c -7"]),
    ("cut", &["-c2-9", "-d, -f2", "-d' ' -f1,3-", "-s -d' ' -f2"]),
    ("tr", &["a-m A-M", "-d aeiou", "-s ' e'", "-c 'a-z\\n' _", "'\\n' ' '"]),
    ("wc", &["", "-l", "-w", "-m", "-lc"]),
];

const MAX_DEPTH: u32 = 9;

fn draw(name: &str, depth: u32, state: &mut u64, out: &mut String) {
    let choices = GRAMMAR.iter().find(|(known, _)| *known == name).unwrap().1;
    *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
    let mut rest =
        choices[if depth < MAX_DEPTH { (*state >> 33) as usize % choices.len() } else { 0 }];
    while let Some(c) = rest.chars().next() {
        let named = rest.strip_prefix('<').and_then(|rest| rest.split_once('>'));
        match named.filter(|(name, _)| GRAMMAR.iter().any(|(known, _)| known == name)) {
            Some((name, after)) => {
                draw(name, depth + 1, state, out);
                rest = after;
            }
            None => {
                out.push(c);
                rest = &rest[c.len_utf8()..];
            }
        }
    }
}

fn assert_same(start: &str) {
    let seeds = std::env::var("SHELL_SEEDS").unwrap_or("0..60".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let (mut reference, mut failures) = (Reference::new(), Failures::default());
    for mut seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let mut script = String::new();
        draw(start, 0, &mut seed, &mut script);
        if matches!(reference.compare(&script, NO_EXEC), Verdict::Same { .. }) {
            continue;
        }
        // Drop each line that the difference does not need.
        let mut lines: Vec<_> = script.lines().collect();
        for index in (0..lines.len()).rev() {
            let line = lines.remove(index);
            if matches!(reference.compare(&lines.join("\n"), NO_EXEC), Verdict::Same { .. }) {
                lines.insert(index, line);
            }
        }
        let script = lines.join("\n");
        failures.add(&script, reference.compare(&script, NO_EXEC));
    }
    failures.assert_none();
}

#[test]
fn generated_scripts_match_bash() {
    assert_same("script");
}

#[test]
fn generated_pipelines_match_gnu() {
    assert_same("pipelines");
}
