//! Scripts drawn from a grammar, against GNU bash. `SHELL_SEEDS=100..5000` tries others.

use super::NO_EXEC;
use super::reference::{Failures, Reference, Verdict};

/// Each `<name>` in a choice is replaced by one of that name's choices. The first never recurses.
const GRAMMAR: &[(&str, &[&str])] = &[
    (
        "script",
        &[
            "x='a b'; y=; z=' *.md:é,q '; n=3; a=(1 'b c' ''); set -- p 'q r' ''\nf() {<gap><list><end>}<break><line><break><line><break><line><break><line><break><line><break><line><break><last>",
        ],
    ),
    // How models lay a script out.
    ("break", &["\n", "\n", "\n\n", " # it's a note\n", "\n\n# \"note\n  "]),
    ("end", &["; ", "; ", "<break>"]),
    ("gap", &[" ", " ", " \\\n  ", "<break>"]),
    ("blank", &[" ", " ", " ", "  \\\n\t"]),
    ("finish", &["", "\n", "\n\n", " # note", "\n# note\n"]),
    (
        "last",
        &["<list><finish>", "<list> && false<finish>", "<document>", "<document>\n<finish>"],
    ),
    (
        "document",
        &[
            "cat <<END\n<inner><inner>\nEND",
            "grep -c b <<END\n<inner>\n\n# <inner> \\\n<inner>\nEND",
            "grep a <<'END' > out\n<inner> \\\nEND",
            "cat <<-END | grep -q b && <call>\n\t<inner>\n\tEND",
            "read x y <<END || false\n<inner> <inner>\nEND",
        ],
    ),
    (
        "line",
        &[
            "<call><end>echo \"=$?\"",
            "<list><end>echo \"=$?\"",
            "( set -e<end><list><end>echo end )<end>echo \"=$?\"",
            "f <word> <word><end>echo \"=$?\"",
            "<name>=<word> f<end>echo \"=$? $x $y\"",
            "<document>\n<gap>echo \"=$?\"",
        ],
    ),
    (
        "list",
        &[
            "<call>",
            "<command>",
            "<command><end><command>",
            "<command><blank>&&<gap><command>",
            "<command><blank>||<gap><command>",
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
            "if <test><end>then<gap><list><end>else<gap><list><end>fi",
            "for v in <word> <word><end>do<gap><list><end>done",
            "{<gap><list><end>}",
            "{ <document>\n}",
            "(<gap><list><gap>)",
            "<name>=$(<gap><list><gap>)",
            "<name>=$(<document>\n)",
            "case <subject> in<gap><pattern>)<gap><list><gap>;;<gap><pattern>|<pattern>) echo two;; esac",
            "{ <list><end>} |<gap>cat -A",
            "<test>",
            "(( <sum> ))",
            "( IFS=<ifs>; <call> )",
            "IFS=<ifs> read <raw> x y <<< \"<inner><inner>\"",
            "{ <list>; } > out; cat out",
            "shift",
            "false",
        ],
    ),
    ("call", &["printf '[%s]' <word> <word>", "echo <word><blank><word>", "printf '%q,' <word><word>"]),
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
            "\"$<name>$@\"",
            "\"${<all><default><plain>}\"",
        ],
    ),
    ("subject", &["<plain>", "<expansion>", "\"<inner><inner>\""]),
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
    ("all", &["@", "*", "a[@]", "a[*]"]),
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
    ("pipelines", &["<pipeline>\n<pipeline>\n<pipeline>\n<pipeline>\n<pipeline>\n<filter> < <file><finish>"]),
    (
        "pipeline",
        &[
            "<filter> < <file>; echo \"=$?\"",
            "cat <file> <file> |<gap><filter><blank>| <filter><end>echo \"=$?\"",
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
    (
        "changes",
        &[
            "mkdir w; cd w; mkdir dir empty; echo 1 > file; echo 2 > dir/file; chmod 750 file
            ln -s file to-file; ln -s dir to-dir; ln -s absent dangling
            <change>; echo =$?\n<change>; echo =$?\n<change>; echo =$?\n<change>; echo =$?\n<change><finish>",
        ],
    ),
    (
        "change",
        &[
            "cp <cp> <path> <path>",
            // How much GNU copies of a directory into itself depends on the inodes' numbers.
            "cp <recursive> <source><ending> <elsewhere><ending>",
            "mv <mv> <path> <path>",
            "mv <mv> <path> <path>",
            "ln <ln> <path> <path>",
            "rm <rm> <path>",
            "rmdir <path>",
            "mkdir <mkdir> <path>",
            "touch <path>",
            "echo 3 > <path>",
            "echo 4 | tee -a <path>",
            "sed -i<backup> s/1/5/ <path>",
            "chmod <mode> <path>",
        ],
    ),
    ("path", &["<entry><ending>"]),
    ("entry", &["file", "dir", "empty", "new", "to-file", "to-dir", "dangling", "dir/file"]),
    ("ending", &["", "", "", "", "/", "/."]),
    ("source", &["file", "dir", "to-file", "to-dir", "dangling"]),
    ("elsewhere", &["empty", "new", "dangling"]),
    ("cp", &["", "-f", "-n", "-p"]),
    ("recursive", &["-r", "-a", "-rT"]),
    ("mv", &["", "", "-T"]),
    ("ln", &["-s", "-sf", "-sfn"]),
    ("rm", &["", "-f", "-r", "-rf", "-d"]),
    ("mkdir", &["", "-p"]),
    ("backup", &["", ".old"]),
    ("mode", &["+x", "+w", "go=r", "-R 700", "-R +rX", "=rwx"]),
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

fn assert_same(start: &str, flags: &[&str]) {
    let seeds = std::env::var("SHELL_SEEDS").unwrap_or("0..60".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let (mut reference, mut failures) = (Reference::new(), Failures::default());
    for mut seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let mut script = String::new();
        draw(start, 0, &mut seed, &mut script);
        if matches!(reference.compare(&script, flags), Verdict::Same { .. }) {
            continue;
        }
        // Drop each line that the difference does not need.
        let mut lines: Vec<_> = script.split_inclusive('\n').collect();
        for index in (0..lines.len()).rev() {
            let line = lines.remove(index);
            if !matches!(reference.compare(&lines.concat(), flags), Verdict::Different(_)) {
                lines.insert(index, line);
            }
        }
        let script = lines.concat();
        failures.add(&script, reference.compare(&script, flags));
    }
    failures.assert_none();
}

#[test]
fn generated_scripts_match_bash() {
    assert_same("script", NO_EXEC);
}

#[test]
fn generated_pipelines_match_gnu() {
    assert_same("pipelines", NO_EXEC);
}

#[test]
fn generated_changes_to_files_match_gnu() {
    assert_same("changes", &[]);
}
