//! Files that are named as people name them, and files that cannot be attached.

use super::mock::{PNG, user};
use super::sessions::echo;
use crate::support::{Has, Ran};

#[test]
fn a_missing_file_with_a_space_in_its_name_is_not_sent_as_text_in_silence() {
    let user = user();
    let model = echo();
    model
        .run(&user, &["-p", "sum up", "@my notes.txt"])
        .failed(1)
        .has("cannot attach my notes.txt");
    assert_eq!(model.count(), 0);
    for (prompt, name) in [
        ("@my notes.txt", "my notes.txt"),
        (r#"sum up @"my notes.txt" now"#, "my notes.txt"),
        (r"sum up @my\ notes.txt", "my notes.txt"),
        ("what is in @my shot.png?", "my shot.png"),
    ] {
        let said = model.run(&user, &["-p", prompt]).stderr;
        said.has(&format!("{name} is left out: there is no such file"));
    }
    for prompt in ["@alice wants b.txt fixed", "@a.txt or b.txt", "@app.route(x) @\"text\" @ a.png"]
    {
        let ran = model.run(&user, &["-p", prompt, "@a.txt"]);
        ran.stderr.lacks("left out");
        ran.succeeded();
    }
}

#[test]
fn a_screenshots_narrow_space_can_be_typed_as_an_ordinary_one() {
    let user = user();
    let model = echo();
    let typed = "Screenshot 2027-01-04 at 9.41.02 AM.png";
    let real = typed.replace(" AM", "\u{202f}AM");
    user.write(&real, PNG);
    user.write(user.home.join("Desktop").join(&real), PNG);
    for argument in [
        format!("@{typed}"),
        format!("@~/Desktop/{typed}"),
        format!("see @\"{typed}\""),
        format!("see @{typed}, please"),
        format!("see @{}", typed.replace(' ', "\\ ")),
    ] {
        model.run(&user, &["-p", &argument]).succeeded();
        assert!(model.last().to_string().contains("data:image/png"), "{argument}");
    }
}

#[test]
fn an_image_of_another_format_or_an_empty_one_is_refused_as_such() {
    let user = user();
    let model = echo();
    let large_bmp = [&b"BM\x36\0\x90\0\0\0\0\0\x36\0\0\0\x28"[..], &vec![0; 9 << 20]].concat();
    for (bytes, cause) in [
        (&large_bmp[..], "a BMP image; convert it to PNG or JPEG"),
        (b"II*\0\x08\0\0\0", "a TIFF image; convert"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "a HEIC image; convert"),
        (b"\x7fELF\x02\x01\x01\0\xe2", "nor a PNG, JPEG, GIF or WebP image"),
    ] {
        user.write("file", bytes);
        model.run(&user, &["-p", "look", "@file"]).failed(1).has(cause);
        Ran::fed(&mut model.command(&user, &["-p", "look"]), bytes).failed(1).has(cause);
    }
    user.write("shot.png", "");
    model.run(&user, &["-p", "look", "@shot.png"]).failed(1).has("shot.png: it is empty");
    assert_eq!(model.count(), 0);
    user.write("cars.txt", "BMW and Audi");
    model.run(&user, &["-p", "look", "@cars.txt"]).succeeded();
}
