//! In a config that passes as harmless, git itself finds only settings that pass one by one.
//!
//! Seeds: tests/fuzz/seeds/git_config

#![no_main]

use std::io::Write;
use std::process::{Command, Stdio};

use mortise_git::risky_lines;

libfuzzer_sys::fuzz_target!(|config: &[u8]| {
    if !config.contains(&b'=') || !risky_lines(config, |_| false).is_empty() {
        return;
    }
    let mut git = Command::new("git");
    git.args(["config", "--file", "-", "--list", "--name-only", "--null"]);
    let git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut git = git.spawn().unwrap();
    // git stops reading at a line that it cannot parse.
    _ = git.stdin.take().unwrap().write_all(config);
    let keys = git.wait_with_output().unwrap().stdout;
    for key in String::from_utf8_lossy(&keys).split_terminator('\0') {
        let (section, name) = key.rsplit_once('.').unwrap();
        let header =
            section.split_once('.').map_or(section.into(), |(it, _)| format!("{it} \"a\""));
        let alone = format!("[{header}]\n{name} = a\n");
        assert_eq!(risky_lines(alone.as_bytes(), |_| false), [], "{key}");
    }
});
