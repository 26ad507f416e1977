//! The `tool` command in native programs, and its limits there.
#![cfg(target_os = "linux")]

use std::fs;

use serde_json::json;

use super::bash;
use super::calls::with_orders;
use crate::support::model::{ModelServer, calls, says};
use crate::support::{Has, User};

const EITHER_WAY: [&[&str]; 2] = [&[], &["--no-jail"]];

/// The results of one call to `bash` after another, in one run.
fn in_turn(user: &User, commands: &[&str]) -> Vec<String> {
    let turns = commands.iter().map(|command| calls(&[("bash", json!({ "command": command }))]));
    let model = ModelServer::replaying(turns.chain([says("done")]).collect());
    user.prompt(&model).succeeded();
    model.results()
}

#[test]
fn real_bash_has_the_command_with_its_streams_and_status() {
    let script = r#"
        tool parrot --text one > a & tool parrot --text two > b & wait; cat a b
        echo '{"text":"piped"}' | tool parrot -
        printf 'x\ny\n' | while read word; do tool parrot --text $word; done
        tool misbehave --how fail 2> err; echo "status $? $(cat err)"
        tool parrot --txt 2> /dev/null; echo "status $?"
        tool parrot --text '' <&- >&-; echo "status $?"
        tool misbehave --how flood-result | head -c 2; echo " ${PIPESTATUS[0]}"
        tool --list | grep -c ^parrot
        seq 100 | xargs -P 100 -I{} tool parrot --text {} | sort -un | wc -l"#;
    let expected = "one\ntwo\npiped\nx\ny\nstatus 1 tool misbehave: it went wrong\nstatus 2\nstatus 0\né 141\n1\n100\n";
    for flags in EITHER_WAY {
        let called = bash(&User::with_probe(&[]).with(flags), script);
        assert_eq!(called.ok(), expected);
        assert_eq!(called.0["details"]["programs"], json!(["bash"]));
    }
}

#[test]
fn python_has_it_too_in_parallel_and_byte_for_byte() {
    let script = r#"python3 - <<'END'
import json, subprocess
from concurrent.futures import ThreadPoolExecutor

query = ["tool", "sql", "--database", "shop", "--query", "SELECT id FROM orders"]
print(sum(id for id, in json.loads(subprocess.check_output(query))["rows"]))

def parrot(number):
    text = f"{number}\0\r\x1b\u00e9\U0001f600" * (number * 500) + "\n"
    ran = subprocess.run(["tool", "parrot", "-"], input=json.dumps({"text": text}).encode(), capture_output=True)
    return (ran.returncode, ran.stdout, ran.stderr) == (0, text.encode(), b"")
print(sum(ThreadPoolExecutor(40).map(parrot, range(40))))

ran = subprocess.run(["tool", "parrot", "--text", b"\xff"], capture_output=True)
print(ran.returncode, ran.stdout, b"\\xff" in ran.stderr.lower())
END"#;
    for flags in EITHER_WAY {
        let user = with_orders(User::with_probe(&[]), 20_000).with(flags);
        let result = bash(&user, script).ok();
        assert!(result.starts_with("200010000\n40\n2 b'' True\n\n[1 of 42 tool"), "{result}");
    }
}

#[test]
fn killing_the_command_cancels_its_call() {
    // More than can be under way at once, so calls that lived on would hold up the last.
    let script =
        "seq 20 | xargs -P 20 -I{} sh -c 'timeout 2 tool misbehave --how sleep; echo $?' | uniq
        timeout 20 tool parrot --text after";
    assert_eq!(bash(&User::with_probe(&[]), script).ok(), "124\nafter\n");
}

#[test]
fn a_program_reaches_only_the_tools_that_the_script_names() {
    for flags in EITHER_WAY {
        let user = User::with_probe(&[]).with(flags);
        user.write("secret", "decoy\n");
        user.write(
            "suite",
            "tool parrot --text reached; tool read --path secret; tool bash --command 'echo escaped'; tool --list; true",
        );
        for script in ["sh suite", "sh suite & wait", "tool parrot --text own; sh suite"] {
            bash(&user, script).ok().has("not found").lacks("reached").lacks("decoy");
        }
        for script in [
            "# tool parrot\nbash suite | while read -r l; do echo \"$l\"; done",
            "sh suite & wait # tool parrot",
        ] {
            bash(&user, script)
                .ok()
                .has("reached")
                .has("add the line `# tool read`")
                .has("`# tool --list`")
                .lacks("decoy")
                .lacks("escaped");
        }
        // Where a name is computed, any word of the script can be it.
        bash(&user, "for name in parrot; do tool $name --text own & done; wait; bash suite")
            .ok()
            .has("own\nreached\n")
            .lacks("decoy")
            .lacks("escaped");
    }
}

#[test]
fn a_python_function_can_take_the_name() {
    let script = r#"python3 - <<'END'
import subprocess
def call(name, *flags):
    subprocess.run(["tool", name, *flags], check=True)
call("parrot", "--text", "hello")
END"#;
    assert_eq!(bash(&User::with_probe(&[]), script).ok(), "hello\n");
}

#[test]
fn a_program_from_an_earlier_call_reaches_nothing() {
    let user = User::with_probe(&[]);
    // It is even told where the later call has the command.
    user.write(
        "linger",
        r#"until [ -s place ]; do sleep 0.01; done
        { tool parrot --text reached; echo "status $?"; $(cat place) parrot --text reached; echo "status $?"; } > $1.part 2>&1
        mv $1.part $1"#,
    );
    let results = in_turn(
        &user,
        &[
            "sh linger plain &",
            "tool parrot --text first; sh linger named &",
            "sh -c 'tool parrot --text second; command -v tool > place'
             until [ -e plain ] && [ -e named ]; do sleep 0.01; done",
        ],
    );
    let printed = results[1..].iter().map(|result| result.split("\n[").next().unwrap());
    assert_eq!(printed.collect::<Vec<_>>(), ["first\n", "second\n"]);
    for report in ["plain", "named"] {
        assert_eq!(user.read(report).lacks("reached").matches("status 127").count(), 2);
    }
}

#[test]
fn a_call_under_way_ends_with_the_script() {
    for flags in EITHER_WAY {
        let user = User::with_probe(&[]).with(flags);
        // The pipe takes this much only once the call is reading it.
        let first = "{ { head -c 3000000 /dev/zero; touch begun; sleep 600; } | { tool parrot - 2> err; echo $? > status; }; } &
            until [ -e begun ]; do sleep 0.01; done";
        let results =
            in_turn(&user, &[first, "until [ -s status ]; do sleep 0.01; done; cat status err"]);
        assert_eq!(results[1], "125\ntool: the call that offered this command has ended\n");
    }
}

#[test]
fn the_jail_gains_only_the_command_and_only_when_it_is_named() {
    let user = User::with_probe(&[]);
    let look = "sh -c 'find /dev/served -mindepth 1 | sort; echo $PATH | grep -c served; true'";
    assert_eq!(bash(&user, &format!("{look} # tools, json.tool x")).ok(), "0\n");
    assert_eq!(
        bash(&user, &format!("{look} # tool parrot")).ok(),
        "/dev/served/bin\n/dev/served/bin/tool\n/dev/served/client\n/dev/served/socket\n1\n"
    );
    let change = "sh -c 'cd /dev/served; touch new || chmod 0 client || echo >> bin/tool || echo fixed' 2> /dev/null";
    assert_eq!(bash(&user, &format!("{change} # tool parrot")).ok(), "fixed\n");
}

#[test]
fn nothing_is_left_behind_and_a_failure_to_serve_is_told() {
    let user = User::new();
    let cache = user.mortise_home.join("cache");
    let compiled = cache.join("compiled").canonicalize().unwrap();
    fs::remove_file(&cache).unwrap();
    fs::create_dir(&cache).unwrap();
    std::os::unix::fs::symlink(compiled, cache.join("compiled")).unwrap();

    bash(&user, "sh -c 'tool ls'").ok();
    let services = cache.join("toolchains/.served");
    fs::remove_dir(&services).unwrap();
    fs::write(&services, "").unwrap();
    bash(&user, "echo ran; sh -c 'tool ls'")
        .error()
        .has("ran\n")
        .has("had no tool command: cannot serve");
}

#[test]
fn any_plugin_can_serve_commands() {
    let user = User::with_probe(&["exec:*", "write:/tmp"]);
    let serve = |tool, services| {
        user.call(tool, json!({ "services": services, "script": "two '' 'a b'; echo \" $?\"" }))
    };
    serve("serve", json!([["one", "two"]]))
        .ok()
        .has("/tmp|two||a b|that stream has been opened before 7\n");
    serve("serve", json!([["../one"]])).error().has("letters, digits");
    serve("serve", json!([vec!["one"; 17]])).error().has("up to 16 names");
    serve("serve", json!([["one"], ["two"]])).error().has("one service at a time");
    serve("undeclared_serve", json!([["one"]])).error().has("declares exec:");
}
