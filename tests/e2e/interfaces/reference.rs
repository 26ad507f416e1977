//! Help, completions and the man pages.

use crate::support::{Has, Ran, User};

#[test]
fn bash_completes_commands_and_flags() {
    let user = User::new();
    user.write("mortise.bash", user.run(&["completions", "bash"]).succeeded());
    let complete = |words: &[&str]| {
        let script = r#"source mortise.bash; COMP_WORDS=(mortise "$@") COMP_CWORD=$#
            _mortise mortise "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}"; echo "${COMPREPLY[*]}""#;
        Ran::of(user.program("bash").args(["-c", script, "bash"]).args(words)).succeeded()
    };
    assert_eq!(complete(&["doc"]), "doctor\n");
    assert_eq!(complete(&["mcp", "--tok"]), "--token-file\n");
    assert_eq!(complete(&["--mode", "r"]), "rpc\n");
    for shell in ["zsh", "Fish", "elvish", "powershell"] {
        user.run(&["completions", shell]).succeeded().has("token-file");
    }
    user.run(&["completions", "csh"]).failed(2).has("zsh");
}

#[test]
fn the_man_pages_hold_the_flags_and_examples_but_not_the_environment() {
    let user = User::new();
    let page = Ran::of(user.command(&["man"]).env("MORTISE_MODEL", "mine0")).succeeded();
    page.has(".TH mortise 1")
        .has(r"\-\-allow")
        .has(".SH EXAMPLES\n.nf\n")
        .has("MORTISE_MODEL")
        .lacks("mine0");

    user.run(&["man", "pages/man1"]).succeeded();
    assert_eq!(user.read("pages/man1/mortise.1"), page);
    user.read("pages/man1/mortise-mcp.1").has(r"\-\-token\-file");
    user.read("pages/man1/mortise-secret-set.1").has("Store a secret");
}

#[test]
fn a_commands_own_arguments_come_before_the_shared_flags() {
    let user = User::new();
    for (command, own) in [(&["call"][..], "--json"), (&["mcp", "add"], "--env")] {
        let help = user.run(&[command, &["--help"]].concat()).succeeded();
        let (before, after) = help.split_once("\nTools:\n").unwrap();
        before.has(own);
        after.has("--deny");
    }
}

#[test]
fn help_has_examples() {
    let user = User::new();
    for command in [&[][..], &["call"], &["mcp"], &["completions"], &["man"]] {
        user.run(&[command, &["--help"]].concat()).succeeded().has("Examples:\n  ");
    }
}
