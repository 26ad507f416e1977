//! Machines with no jail, each played by namespaces and filters of the test's own.

use std::process::Command;

use serde_json::json;

use super::person::Person;
use super::run::Run;
use crate::support::{Has, Ran};

/// Runs a command under a seccomp profile in Docker's format, by way of the library that Docker uses.
const FILTER: &str = r#"
import json, os, sys, seccomp
calls = seccomp.SyscallFilter(seccomp.ALLOW)
for rule in json.loads(sys.argv[1])["syscalls"]:
    when = [seccomp.Arg(it["index"], seccomp.MASKED_EQ, it["value"], it["valueTwo"]) for it in rule.get("args", [])]
    for name in rule["names"]:
        calls.add_rule(seccomp.ERRNO(rule.get("errnoRet", 1)), name, *when)
calls.load()
os.execvp(sys.argv[2], sys.argv[2:])
"#;

const MASK_PROC: &str = "mount --bind /dev/null /proc/keys";

struct Machine {
    person: Person,
    /// What root has done to it.
    set_up: String,
    seccomp: Option<String>,
}

impl Machine {
    fn after(set_up: &str) -> Self {
        Self { person: Person::new(), set_up: set_up.into(), seccomp: None }
    }

    fn refusing(self, call: &str, errno: u8) -> Self {
        let profile = json!({ "syscalls": [{ "names": [call], "errnoRet": errno }] });
        Self { seccomp: Some(profile.to_string()), ..self }
    }

    fn mortise(&self) -> Command {
        let mut command = self.person.start_program("unshare".as_ref());
        command.args(["-rm", "sh", "-ec", &format!("{}\nexec \"$@\"", self.set_up), "-"]);
        if let Some(profile) = &self.seccomp {
            command.args(["/usr/bin/python3", "-c", FILTER, profile]);
        }
        command.arg(self.person.binary());
        command
    }

    /// `doctor` and the first program that fails must both give just these cures.
    #[track_caller]
    fn is_told(&self, cures: &[&str]) {
        let doctor = Ran::of(self.mortise().arg("doctor")).stdout;
        let failure = Run::of(&mut self.mortise()).bash("git init -q made");
        assert_eq!(doctor.matches("To cure it").count(), cures.len(), "{doctor}");
        for cure in cures {
            doctor.has("FAIL  jail").has(cure);
            failure.has(cure);
        }
        assert!(!self.person.path("made").exists());
    }
}

#[test]
fn a_sysctl_that_forbids_a_namespace_is_named() {
    for kind in ["user", "net"] {
        let machine = Machine::after(&format!("echo 0 >/proc/sys/user/max_{kind}_namespaces"));
        machine.is_told(&[&format!("echo user.max_{kind}_namespaces=16384 | sudo tee")]);
    }
}

#[test]
fn a_container_is_given_every_cure_at_once() {
    let seccomp = "--security-opt seccomp=seccomp.json";
    let unmask = "--security-opt systempaths=unconfined";
    Machine::after(MASK_PROC).refusing("unshare", 1).is_told(&[seccomp, unmask]);
    Machine::after("").refusing("pivot_root", 1).is_told(&[seccomp]);
    // An old engine knows nothing of the newer calls.
    Machine::after("").refusing("close_range", 38).is_told(&[seccomp]);
}

#[test]
fn the_printed_seccomp_profile_leaves_room_for_a_jail() {
    let mut machine = Machine::after(MASK_PROC);
    let printed = Ran::of(machine.mortise().args(["doctor", "--print", "seccomp"])).succeeded();
    machine.seccomp = Some(printed);
    machine.is_told(&["--security-opt systempaths=unconfined"]);
    machine.set_up.clear();
    Ran::of(machine.mortise().arg("doctor")).stdout.has("ok    jail");
}

#[test]
fn the_printed_apparmor_profile_names_this_very_executable() {
    let mut person = Person::new();
    let odd = person.home.join("my \"bin\"*/mortise");
    person.write(&odd, "");
    person.borrow(crate::support::BINARY, odd.with_file_name("borrowed"));
    let mut command = person.start_program("unshare".as_ref());
    let script = r#"mount --bind "${0%/*}/borrowed" "$0" && exec "$0" doctor --print apparmor"#;
    let printed = Ran::of(command.args(["-rm", "sh", "-c", script]).arg(&odd)).succeeded();
    printed.has(r#"/my\x20\x22bin\x22\x2a/mortise" flags=(unconfined) {"#).has("userns,");
}

#[test]
fn a_mortise_in_the_jail_is_not_told_to_change_the_machine() {
    let person = Person::new();
    let binary = person.binary().display();
    let run = person.start(&["--allow", &format!("read:{binary}")]);
    let doctor = run.fails(&format!("MORTISE_HOME=/tmp/home {binary} doctor"));
    doctor.has("runs in the jail of another").lacks("sysctl");
}
