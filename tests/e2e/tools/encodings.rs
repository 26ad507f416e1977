//! Text that is not UTF-8, in files and in prompts.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use serde_json::json;

use super::utf16;
use crate::support::model::{ModelServer, says};
use crate::support::{Has, Ran, User};

/// Each encoding's name here and for iconv, a line in it, and a word of that line with another.
const SAMPLES: [(&str, &str, &str, &str, &str); 6] = [
    ("GBK", "GBK", "计算订单的总价，其中包含税费和运费。", "总价", "金额"),
    ("Big5", "BIG5", "計算訂單的總價，其中包含稅費和運費。", "總價", "金額"),
    ("Shift_JIS", "CP932", "注文の合計を計算して、画面に表示します。", "表示", "出力"),
    ("EUC-KR", "CP949", "주문의 합계를 계산하여 화면에 표시합니다.", "합계", "금액"),
    ("windows-1251", "CP1251", "Вычисляет сумму заказа и показывает её.", "сумму", "цену"),
    ("windows-1252", "CP1252", "Größe ändern, Änderungen prüfen für 5 €.", "prüfen", "bestätigen"),
];

fn encoded(user: &User, name: &str, text: &str) -> Vec<u8> {
    let path = user.write(user.outside.join("text"), text);
    let output =
        user.program("iconv").args(["-f", "UTF-8", "-t", name]).arg(path).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

#[test]
fn a_legacy_file_is_read_searched_edited_and_written_in_its_own_encoding() {
    let user = User::new();
    for (name, iconv, line, old, new) in SAMPLES {
        // The longer one is streamed, and is ASCII for longer than any sample.
        for before in [1, 100_000] {
            let text = format!("{}// {line}\r\n", "int n;\r\n".repeat(before));
            let number = before + 1;
            let path = user.write("a.c", encoded(&user, iconv, &text));
            let read = user.call("read", json!({ "path": "a.c", "offset": number })).ok();
            assert_eq!(read, format!("// {line}\n\n[The file is in {name}.]"));
            for pattern in [old, "//"] {
                let found = user.call("grep", json!({ "pattern": pattern })).ok();
                assert_eq!(found, format!("a.c:{number}: // {line}\n\n[Not UTF-8: a.c ({name})]"));
            }
            user.call("edit", json!({ "path": "a.c", "oldText": old, "newText": new }))
                .ok()
                .has(name);
            assert!(fs::read(&path).unwrap() == encoded(&user, iconv, &text.replace(old, new)));
            user.call("write", json!({ "path": "a.c", "content": format!("{line}\n") }))
                .ok()
                .has(name);
            assert_eq!(fs::read(&path).unwrap(), encoded(&user, iconv, &format!("{line}\r\n")));
        }
    }
}

#[test]
fn a_sign_is_not_taken_for_another_alphabets_letter() {
    let user = User::new();
    let western =
        ["£12.50", "Café,£3", "Men’s (£)", "¥100", "12,50 €", "20°C", "1½", "© 2026", "±5"];
    let others = [
        ("CP1250", "Łódź,12 zł"),
        ("CP1250", "Ł. Nowak"),
        ("ISO-8859-2", "Šťastný žák"),
        ("CP1251", "Чай с лимоном и молотый кофе"),
    ];
    for (iconv, cells) in western.map(|it| ("CP1252", it)).into_iter().chain(others) {
        for rows in [1, 500] {
            user.write("a.csv", encoded(&user, iconv, &format!("A,{cells}\r\n").repeat(rows)));
            let read = user.call("read", json!({ "path": "a.csv", "limit": 1 }));
            read.ok().has(&format!("A,{cells}\n"));
        }
    }
    let path = user.write("a.csv", b"A,\xa312.50\nB,\xa33.00\n");
    user.call("grep", json!({ "pattern": "£3" })).ok().has("a.csv:2: B,£3.00");
    user.call("edit", json!({ "path": "a.csv", "oldText": "£3.00", "newText": "£4.00" })).ok();
    assert_eq!(fs::read(path).unwrap(), b"A,\xa312.50\nB,\xa34.00\n");
}

#[test]
fn one_cut_character_does_not_garble_a_utf8_log() {
    let user = User::new();
    let log = ["café prêt\n".as_bytes(), b"cut \xe2\x82\n", "déjà vu\n".as_bytes()].concat();
    user.write("a.log", log);
    user.call("read", json!({ "path": "a.log" })).ok().has("café prêt\ncut \u{fffd}\ndéjà vu");
    user.call("grep", json!({ "pattern": "déjà" })).ok().has("a.log:3: déjà vu");
}

#[test]
fn an_ascii_pattern_matches_characters_and_not_their_bytes() {
    let user = User::new();
    // The second byte of 表 is a backslash.
    user.write("a", encoded(&user, "CP932", SAMPLES[2].2));
    assert_eq!(user.call("grep", json!({ "pattern": r"\\" })).ok(), "No matches.");
    for pattern in [r"^\w{5}", "^.{20}$", "^[^a]{20}$"] {
        user.call("grep", json!({ "pattern": pattern })).ok().has("a:1: 注文");
    }
}

#[test]
fn one_accent_or_nul_is_noticed_at_any_place_in_a_file() {
    let user = User::new();
    for place in 0..600 {
        let around = |odd: &[u8]| [&vec![b' '; place][..], odd, &vec![b' '; 600 - place]].concat();
        user.write(format!("accent/{place}"), [&around(b"\xa3")[..], b"x"].concat());
        user.write(format!("nul/{place}"), around(b"\0"));
    }
    user.call("grep", json!({ "pattern": "[^ x]", "path": "nul" }))
        .ok()
        .has("Skipped for their NUL bytes")
        .has("and 580 more");
    let count = "tool grep --pattern '[^ x]' --path accent 2> /dev/null | wc -l";
    assert_eq!(user.call("bash", json!({ "command": count })).ok(), "600\n");
}

#[test]
fn an_edit_keeps_the_bytes_that_encoding_again_would_change() {
    let user = User::new();
    let line = encoded(&user, "CP932", SAMPLES[2].2);
    // ≒ has two codes, and this is the one that an encoder does not write.
    let path = user.write("a", [&line[..], b" x \x87\x90 y\n"].concat());
    user.call("edit", json!({ "path": "a", "oldText": "x ≒ y", "newText": "x ≒ z" })).ok();
    assert_eq!(fs::read(&path).unwrap(), [&line[..], b" x \x87\x90 z\n"].concat());

    let lone_surrogate = |text| [utf16(text), vec![0x00, 0xd8]].concat();
    user.write("a", lone_surrogate("one "));
    user.call("read", json!({ "path": "a" })).ok().has("UTF-16LE, and each \u{fffd} stands");
    user.call("edit", json!({ "path": "a", "oldText": "one", "newText": "два" })).ok();
    assert_eq!(fs::read(&path).unwrap(), lone_surrogate("два "));
    user.call("write", json!({ "path": "a", "content": "\u{fffd}" }))
        .error()
        .has("would lose them");
}

#[test]
fn a_character_that_the_encoding_lacks_stops_an_edit_and_makes_a_write_utf8() {
    let user = User::new();
    let before = encoded(&user, "CP932", SAMPLES[2].2);
    let path = user.write("a", &before);
    // An encoder would write the first as a backslash, and the second as `&#233;`.
    for new in ["¥", "é"] {
        let refusal = user.call("edit", json!({ "path": "a", "oldText": "合計", "newText": new }));
        refusal.error().has(&format!("it is in Shift_JIS, which cannot hold '{new}'"));
        assert_eq!(fs::read(&path).unwrap(), before);
    }
    user.call("write", json!({ "path": "a", "content": "café" })).ok().has("is now UTF-8");
    assert_eq!(user.read("a"), "café");
}

#[test]
fn stray_bytes_never_stop_a_prompt() {
    let user = User::new();
    user.write("AGENTS.md", b"Gr\xfc\xdfe sp\xe4ter");
    user.write(OsStr::from_bytes(b"n\xe4me.txt"), encoded(&user, "GBK", SAMPLES[0].2));
    user.write("wide.txt", utf16("два"));
    user.write("list", "./one\0./two\0");
    let model = ModelServer::replaying(vec![says("done")]);
    let mut command = user.command(&["-p", "@wide.txt", "@list"]);
    command.args([&b"Gr\xf6\xdfe \xe4ndern"[..], b"@n\xe4me.txt"].map(OsStr::from_bytes));
    let ran = Ran::fed(command.args(model.flags()), b"caf\xe9 cr\xe8me\n");
    ran.stderr.lacks("left out");
    ran.succeeded();
    (model.bodies()[0].to_string())
        .has("Grüße später")
        .has("Größe ändern")
        .has(&format!(r#"encoding=\"GBK\">\n{}"#, SAMPLES[0].2))
        .has("два")
        .has("./one␀./two␀")
        .has("café crème")
        .has("[The piped input is in windows-1252.]");
}
