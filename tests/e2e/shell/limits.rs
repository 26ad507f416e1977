//! Input past each limit ends in words, and input within the limits takes linear work.

use std::fs;

use serde_json::json;

use super::{NO_EXEC, bash};
use crate::support::{Has, User};

/// Sets `x` to a million zeros.
const LONG: &str = "x=$(printf %01000000d 0)";

fn nested(open: &str, middle: &str, close: &str, levels: usize) -> String {
    [&open.repeat(levels), middle, &close.repeat(levels)].concat()
}

#[track_caller]
fn assert_refused(script: &str, cause: &str, remedy: &str) {
    let called = bash(&User::new().with(NO_EXEC), script);
    called.error().has(cause).has(remedy);
    assert_eq!(called.0["details"]["exitCode"], 126);
}

#[test]
fn the_parser_bounds_nesting() {
    for open in ["$(", "${a:-", "$((", "( ", "\"${a:-"] {
        assert_refused(&open.repeat(5000), "nesting this deep", "exec:bash");
    }
    assert_refused(&format!("[[ {}a ]]", "! ".repeat(5000)), "nesting this deep", "exec:bash");
    assert_refused(&format!("echo {}", "{".repeat(201)), "this many braces", "exec:bash");
}

#[test]
fn the_parser_bounds_its_work() {
    assert_eq!(bash(&User::new().with(NO_EXEC), "echo {1..1000000} | wc -w").ok(), "1000000\n");
    for script in [
        "echo {1..9223372036854775807}".into(),
        format!("echo {}", "{1..1000000} ".repeat(10)),
        format!("echo {{{}}}", "{1..1000000},".repeat(50)),
        format!("echo {}{{1..1000000}}", "a".repeat(1000)),
        format!("echo {}", "{a,b}".repeat(40)),
        nested("echo {$(", "a", ")}", 30),
        nested("a[$(", "a", ")] ", 30) + "]=",
    ] {
        assert_refused(&script, "this many words", "exec:bash");
    }
}

#[test]
fn a_script_too_long_for_real_bash_says_so() {
    let script = format!("eval true #{}", "a".repeat(128 << 10));
    bash(&User::new(), &script).error().has("`eval`").has("128 KiB").has("bash FILE");
}

#[test]
fn recursion_of_any_kind_is_bounded() {
    let recursing = |body: String| format!("f() {{ {body}; }}; f");
    for script in [
        recursing("f".into()),
        recursing("echo \"${x:-$(f | cat)}\"".into()),
        recursing(nested("while ", "f", "; do :; done", 30)),
        recursing(nested("for ((;;)); do ", "f", "; done", 30)),
        recursing(nested("if ", "f", "; then :; fi", 30)),
        recursing(nested("( :; ", "f", ")", 30)),
        recursing(nested("{ ", "f", "; } < <(:)", 4)),
        recursing(format!("echo {}", nested("${a/", "$(f)", "}", 55))),
        recursing(format!("[[ {}$(f) ]]", "! ".repeat(55))),
        // Each of these takes all the stack that it may, at every depth.
        recursing("x='a[x]'; for i in 1; do ((x)) 2>/dev/null; f; done".into()),
        recursing(format!("grep -E '{}' /dev/null; f", nested("(", "a", ")", 90))),
        format!("{}true", "env ".repeat(5000)),
        format!("{}true", "xargs ".repeat(3000)),
        format!("[ {} ]", nested("\\( ", "a", " \\)", 50_000)),
    ] {
        assert_refused(&script, "recursion this deep", "bash -c");
    }
    assert_refused(&format!("{}true", "command ".repeat(10_000)), "`command command`", "exec:bash");
}

#[test]
fn a_function_can_call_itself_a_hundred_times() {
    let script = "f() { ((++n == 100)) || f; }; f; echo $n";
    assert_eq!(bash(&User::new().with(NO_EXEC), script).ok(), "100\n");
}

#[test]
fn arithmetic_bounds_nesting() {
    let user = User::new().with(NO_EXEC);
    assert_eq!(bash(&user, &format!("echo $(({}))", nested("(", "1", ")", 64))).ok(), "1\n");
    for expression in [nested("(", "1", ")", 65), "x".into()] {
        let called = bash(&user, &format!("x=x; echo $(({expression}))"));
        called.error().has("recursion level exceeded").has("at most 64");
    }
}

#[test]
fn expressions_past_a_limit_go_to_the_native_program() {
    assert_refused(&format!("find . {}-true", "! ".repeat(50_000)), "built-in find", "exec:find");
    let brackets = nested("\\( ", "-true", " \\)", 33);
    assert_refused(&format!("find . {brackets}"), "built-in find", "exec:find");
    assert_eq!(bash(&User::new(), &format!("find . {brackets}")).ok(), ".\n");
    for pattern in [
        &nested("(", "a", ")", 101),
        "((a{1000}){1000}){1000}",
        "a${x//0/*}",
        r"${x//0/\\w}",
        "[${x//0/[:alpha:]}]",
    ] {
        assert_refused(&format!("{LONG}; grep -E \"{pattern}\""), "built-in grep", "exec:grep");
    }
}

#[test]
fn printf_bounds_its_output() {
    for arguments in ["%999999999s a", "%.999999999d 1", "'%*s' 999999999 a", "%9999s {1..99999}"] {
        assert_refused(&format!("printf {arguments}"), "64 MiB", "exec:bash");
    }
    assert_eq!(bash(&User::new(), "printf '%*s' 70000000 a | wc -c").ok(), "70000000\n");
}

#[test]
fn numbers_can_be_padded_to_any_width() {
    let one = format!("{}1", "0".repeat(69_999));
    let script = format!("echo {{{one}..2}} | wc -c; seq -w {one} 2 | wc -c");
    assert_eq!(bash(&User::new().with(NO_EXEC), &script).ok(), "140002\n140002\n");
}

#[test]
fn a_utility_that_holds_its_input_stops_before_memory_ends() {
    let lines = "yes $(printf %0999d 0)";
    for (script, limit, name) in [
        (format!("{lines} | tac"), 100, "tac"),
        (format!("{lines} | base64"), 100, "base64"),
        (format!("{lines} | tail -n 999999999"), 100, "tail"),
        (format!("{lines} | sort"), 250, "sort"),
        ("yes | head -c 50000000 | xargs true".into(), 100, "xargs"),
        ("tail -n 1 sparse".into(), 100, "tail"),
        ("grep a sparse".into(), 100, "grep"),
    ] {
        let user = User::new().with(NO_EXEC);
        fs::File::create(user.path("sparse")).unwrap().set_len(1 << 30).unwrap();
        let remedy = format!("at most {limit} MiB. Use /usr/bin/{name}.");
        bash(&user, &script).error().has(&remedy);
    }
}

#[test]
fn comparing_files_takes_no_memory() {
    let user = User::new().with(NO_EXEC);
    user.configure("[limits]\nmemory_mib = 16");
    let script = "yes | head -c 20000000 > a; cp a b; cmp a b && diff -q a b
        echo n >> a; echo m >> b; diff -q a b; cat a | cmp - b";
    bash(&user, script).error().has("a and b differ\n- b differ: byte 20000001, line 10000001\n");
}

#[test]
fn an_endless_value_stops_the_script_and_keeps_its_output() {
    let lines = "yes $(printf %0999d 0)";
    for script in [
        format!("x=$({lines})"),
        format!("mapfile a < <({lines})"),
        "x=$(< sparse)".into(),
        "read x < sparse".into(),
        "while :; do x=$x$x; done".into(),
        "while :; do x+=$x; done".into(),
        "while :; do a+=(\"$x\"); done".into(),
        "f() { f \"$1$x\"; }; f".into(),
        "echo ${x//0/$x}".into(),
        "echo \"$x\"{1..1000}".into(),
        "echo $x | sed ':a; h; G; ba'".into(),
        "echo $x | sed \"s/0/$x/g\"".into(),
    ] {
        let user = User::new().with(NO_EXEC);
        fs::File::create(user.path("sparse")).unwrap().set_len(1 << 30).unwrap();
        let text = bash(&user, &format!("echo before; {LONG}; {script}")).error();
        assert!(text.starts_with("before\n\nThe script was stopped here"), "{script}: {text:.300}");
        text.has(" MiB");
    }
}

#[test]
fn an_endless_value_meets_a_lowered_memory_limit() {
    let user = User::new().with(NO_EXEC);
    user.configure("[limits]\nmemory_mib = 16");
    for script in ["x=$(yes)", "x=a; while :; do x=$x$x; done"] {
        bash(&user, script).error().has("memory limit of 16 MiB");
    }
}

#[test]
fn a_pipeline_is_bounded_by_the_calls_handles() {
    assert_refused(&format!("{}:", ": | ".repeat(1000)), "cannot make a pipe", "bash -c");
}

#[test]
fn a_tree_too_deep_is_left_whole() {
    let user = User::new().with(NO_EXEC);
    let bottom = "d/".repeat(130) + "file";
    user.write(format!("a/{bottom}"), "kept");
    user.write(format!("b/{bottom}"), "kept");
    for command in ["cp -r a c", "chmod -R u+w a", "diff -rq a b", "rm -r a"] {
        bash(&user, command).error().has("at most 128 directories deep. Use /usr/bin/");
    }
    assert_eq!(user.read(format!("a/{bottom}")), "kept");
}

/// With quadratic work, each of these would meet the timeout.
#[test]
fn long_input_takes_linear_work() {
    let user = User::new().with(NO_EXEC);
    for (script, expected) in [
        ("y=${x//*b/}${x//0*b/}; echo ${#y}", "2000000"),
        ("[[ $x == \"$x\" && $x != *0*0*0*0*0*b ]] && echo same", "same"),
        ("echo ${x//0/[} | wc -c", "1000001"),
        ("echo ${x//00/a/}* | wc -c", "1000002"),
        ("a=({1..100000}); [[ a =~ \"${a[@]}\" ]]; echo $?", "1"),
        ("set -- {1..200000}; while (($#)); do shift; done; echo $#", "0"),
        ("for i in {1..100000}; do x+=0123456789; a+=(0); done; echo ${#x}", "2000000"),
        (&format!("wc -c <<END\n{}\nEND", "\\\\\\\n".repeat(500_000)), "500001"),
    ] {
        assert_eq!(bash(&user, &format!("{LONG}; {script}")).ok().trim_end(), expected);
    }
}

#[test]
fn the_timeout_stops_long_work_and_nothing_acts_on_half_a_result() {
    let user = User::new().with(NO_EXEC);
    let zeros = "0".repeat(1_000_000);
    user.write("file", &zeros);
    let doubling: String = (0..20).map(|n| format!("a{}=a{n}+a{n}+a{n}+a{n}; ", n + 1)).collect();
    for script in [
        &format!("{doubling} echo $((a20)) > file"),
        &format!("echo {}* > file", "*/../".repeat(40)),
        "echo ${x/${x:500000}b} > file",
        "[[ $x == *${x:500000}b* ]] || echo > file",
        "IFS=${x//0/é}; echo ${x//0/è} > file",
        r"sed -i 's/0*b\|0/x/g' file",
        "diff -rq a b 2> /dev/null",
        "mkdir -p ${x//0/a/}",
    ] {
        let loops = "mkdir -p a b; for link in {a,b}/{x,y}; do ln -sfn . $link; done";
        let command = format!("{LONG}; {loops}; {script}");
        let called = user.call("bash", json!({ "command": command, "timeout": 1 }));
        called.error().has("timed out after 1 seconds");
        assert!(user.read("file") == zeros, "{script}");
    }
}
