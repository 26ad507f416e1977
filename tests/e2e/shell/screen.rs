//! Output reaches the model as a terminal would show it.

use super::bash;
use crate::support::{Has, User};

fn shown(user: &User, output: impl AsRef<[u8]>) -> String {
    user.write("output", output);
    bash(user, "cat output").ok()
}

fn noise(length: usize) -> Vec<u8> {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(7), next).map(|state| (state >> 56) as u8).take(length).collect()
}

#[test]
fn codes_are_carried_out_or_dropped() {
    let user = User::new();
    for (output, expected) in [
        ("\x1b[2m12:00\x1b[0m \x1b[38;5;9mERROR\x1b(B\x1b[m\x07\n", "12:00 ERROR\n"),
        ("\x1b]0;title\x07\x1b]8;;http://a\x1b\\link\x1b]8;;\x1b\\\x1b[?25h\n", "link\n"),
        ("\x1b]never closed\nnext\n", "\nnext\n"),
        ("one\r\n\ttwo\n\x1b[1m3\r\n4\r5\r\n", "one\r\n\ttwo\n3\n5\n"),
        ("▏ 1%\r█▌ 50%\r███ 100%\n", "███ 100%\n"),
        ("a long frame\r\x1b[Kshort\nlonger\x1b[2K\x1b[1Gend\n", "short\nend\n"),
        ("abcdef\rXY\n", "XYcdef\n"),
        ("N\x08NA\x08A _\x08x |\x08/\x08-\n", "NA x -\n"),
        ("top\na 1%\nb 1%\n\x1b[2Aa done\nb done\n", "top\na done\nb done\n"),
        ("top\na\nb\x1b[2K\x1b[1A\x1b[2K\x1b[Gc\n", "top\nc\n"),
        ("top\nx\ny\n\x1b[2F\x1b[Jz\n", "top\nz\n"),
        ("got \x1b71%\x1b899%\x1b[3Cok\n", "got 99%   ok\n"),
        ("error\n\x1b[H\x1b[2J\x1b[3Jagain\x1bcthird\n", "error\nagain\nthird\n"),
        ("./a.txt\0./b.txt\0", "./a.txt␀./b.txt␀"),
    ] {
        assert_eq!(shown(&user, output), expected, "{output:?}");
    }
}

#[test]
fn frames_push_nothing_out_of_the_result() {
    let user = User::new();
    let frames: String = (0..=50_000).map(|done| format!("\r\x1b[32m█ {done}\x1b[0m")).collect();
    assert_eq!(shown(&user, format!("WARNING\n{frames}\nend\n")), "WARNING\n█ 50000\nend\n");
    let rows = "\x1b[2A\x1b[2Ka\n\x1b[2Kb\n".repeat(50_000);
    assert_eq!(shown(&user, format!("WARNING\n\n\n{rows}")), "WARNING\na\nb\n");
}

#[test]
fn binary_data_is_one_note_between_the_text_around_it() {
    let user = User::new();
    user.write("noise", [&[0xff, 0, 0, 0], &noise(300_000)[..], &[0, 0xff]].concat());
    assert_eq!(
        bash(
            &user,
            "echo before; cat noise; echo; echo between; head -c 5000 /dev/zero; echo after"
        )
        .ok(),
        "before\n[binary data, about 292 KiB]\nbetween\n[binary data, about 4 KiB]after\n"
    );
}

#[test]
fn a_legacy_encoding_is_decoded_and_named_beside_utf_8() {
    let text =
        shown(&User::new(), [&b"Gr\xf6\xdfe \xe4ndern\n"[..], "日本語\n".as_bytes()].concat());
    assert_eq!(text, "Größe ändern\n日本語\n\n[What is not UTF-8 is shown as windows-1252.]");
}

#[test]
fn pipes_files_and_tools_keep_every_byte() {
    let user = User::new();
    let output = "\x1b[31ma\x1b[0m\rb\r\n";
    user.write("output", output);
    bash(&user, "cat output | cat > piped; tool bash --command 'cat output' > called").ok();
    assert_eq!([user.read("piped"), user.read("called")], [output; 2]);
}

#[test]
fn any_jumble_of_codes_gives_a_result_with_none() {
    let user = User::new();
    let parts = [
        "\x1b[", "\x1b", "99", "A", "B", "C", "D", "G", "K", "1K", "2K", "J", "s", "u", "7", "8",
        "\r", "\n", "\x08", "é語", "text", "\0\0\0", "\u{fffd}",
    ];
    let jumble: String =
        noise(300_000).iter().map(|&it| parts[usize::from(it) % parts.len()]).collect();
    for output in [jumble.replace('\0', ""), jumble.replace(['\n', '\0'], ""), jumble] {
        shown(&user, output).lacks("\x1b");
    }
}

#[test]
fn a_limit_of_the_hosts_keeps_the_output_so_far() {
    let user = User::new();
    user.configure("[limits]\ncall_seconds = 2");
    let text = bash(&user, r"seq 5000; printf '1%%\r\033[1m99%%\033[0m'; sleep 600").error();
    assert!(text.starts_with("[The start of the output is left out.]\n3002\n"), "{text:.100}");
    text.has("5000\n99%\n\nbash ").has("time limit");
}
