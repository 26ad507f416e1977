use serde_json::json;

use super::utf16;
use crate::support::{Called, Has, User};

fn read(contents: impl AsRef<[u8]>, mut arguments: serde_json::Value) -> Called {
    let user = User::new();
    user.configure("[limits]\nmemory_mib = 16");
    arguments["path"] = json!(user.write("f", contents));
    user.call("read", arguments)
}

#[test]
fn pages_by_lines_and_says_how_to_go_on() {
    let lines: String = (1..=2500).map(|number| format!("{number}\n")).collect();
    read(&lines, json!({}))
        .ok()
        .has("\n2000\n\n[Showing lines 1-2000 of 2500. Use offset=2001 to continue.]");
    assert_eq!(
        read(&lines, json!({ "offset": 7, "limit": 2 })).ok(),
        "7\n8\n\n[Showing lines 7-8 of 2500. Use offset=9 to continue.]"
    );
    assert_eq!(read(&lines, json!({ "offset": 2500 })).ok(), "2500\n");
    read("a\nb", json!({ "offset": 3 })).error().has("the file has 2 lines");
    read("", json!({})).ok().has("empty");
}

#[test]
fn pages_by_bytes_between_lines() {
    let line = format!("{}\n", "x".repeat(999));
    read(line.repeat(100), json!({})).ok().has("[Showing lines 1-51 of 100. Use offset=52");
}

#[test]
fn one_huge_line_is_cut_at_a_character() {
    let text = read(format!("x{}\nnext\n", "€".repeat(400_000)), json!({})).ok();
    assert!(
        text.has("[Line 1 is cut at 50 KiB").has("Use offset=2").lacks("\u{fffd}").len() < 52_000
    );
}

#[test]
fn memory_does_not_grow_with_the_file() {
    let large = format!("{}\n{}last\n", "x".repeat(32 << 20), "line\n".repeat(4 << 20));
    assert_eq!(read(large, json!({ "offset": (4 << 20) + 2 })).ok(), "last\n");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    assert_eq!(read(b"\xef\xbb\xbf\xd1\x8f\r\nb\r\n", json!({})).ok(), "я\nb\n");
    assert_eq!(read(utf16("я\r\nb\r\n"), json!({})).ok(), "я\nb\n\n[The file is in UTF-16LE.]");
    read(b"caf\xe9\n", json!({})).ok().has("café\n").has("in windows-1252");
    read(b"\xef\xbb\xbfcaf\xe9\n", json!({})).ok().has("caf\u{fffd}\n").has("bytes that are not");
    read(b"\x7fELF\0\0", json!({})).error().has("binary");
}

#[test]
fn a_wrong_path_says_what_to_try() {
    let user = User::new();
    user.call("read", json!({ "path": "nothing" })).error().has("does not exist. Use find or ls");
    user.call("read", json!({ "path": "." })).error().has("Use ls");
    user.write("f", "text");
    assert_eq!(user.call("read", json!({ "path": "~/work/f" })).ok(), "text");
}
