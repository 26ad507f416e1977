//! Every image is checked, converted and scaled before a model sees it.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::ImageFormat::{self, Gif, Jpeg, Png, WebP};
use image::{Rgb, RgbImage};
use serde_json::{Value, json};

use super::mock::{Mock, PNG, list, refusal, text, user};
use super::wire::{reads, says};
use crate::support::server::{Server, respond};
use crate::support::{Called, Has, Ran};

/// Red in its top left quarter, and blue elsewhere.
pub fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let colour = |x, y| if x < width / 2 && y < height / 2 { [255, 0, 0] } else { [0, 0, 255] };
    let mut file = Cursor::new(Vec::new());
    RgbImage::from_fn(width, height, |x, y| Rgb(colour(x, y))).write_to(&mut file, format).unwrap();
    file.into_inner()
}

fn chunk(kind: &[u8], data: &[u8]) -> Vec<u8> {
    let table: Vec<u32> = (0..256)
        .map(|byte| (0..8).fold(byte, |crc, _| (crc >> 1) ^ (0xedb8_8320 * (crc & 1))))
        .collect();
    let body = [kind, data].concat();
    let crc =
        body.iter().fold(!0, |crc: u32, &byte| table[usize::from(crc as u8 ^ byte)] ^ (crc >> 8));
    [&(data.len() as u32).to_be_bytes()[..], &body, &(!crc).to_be_bytes()].concat()
}

/// A PNG that claims any size, and holds its rows uncompressed.
fn png(width: u32, height: u32, rows: &[u8]) -> Vec<u8> {
    let mut stream = vec![0x78, 0x01];
    for block in rows.chunks(0xffff).chain([&[][..]]) {
        let length = block.len() as u16;
        stream.push(block.is_empty().into());
        stream.extend([&length.to_le_bytes()[..], &(!length).to_le_bytes(), block].concat());
    }
    let (low, high) = rows.iter().fold((1, 0), |(low, high), &byte| {
        let low = (low + u32::from(byte)) % 65_521;
        (low, (high + low) % 65_521)
    });
    stream.extend((high << 16 | low).to_be_bytes());
    let header = [&width.to_be_bytes()[..], &height.to_be_bytes(), &[8, 2, 0, 0, 0]].concat();
    [&PNG[..8], &chunk(b"IHDR", &header), &chunk(b"IDAT", &stream), &chunk(b"IEND", b"")].concat()
}

/// About 9 MB that no format can shrink without loss.
fn noise() -> Vec<u8> {
    let mut state = 7_u32;
    let rows = (0..6001 * 1500).map(|at| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        if at % 6001 == 0 { 0 } else { (state >> 24) as u8 }
    });
    png(2000, 1500, &rows.collect::<Vec<_>>())
}

fn read(file: &[u8]) -> Called {
    let user = user();
    user.write("image", file);
    user.call("read", json!({ "path": "image" }))
}

/// An image block's file, whose type must be the one that the block says.
fn file(data: &Value, mime_type: &Value) -> Vec<u8> {
    let bytes = BASE64_STANDARD.decode(text(data)).unwrap();
    assert_eq!(image::guess_format(&bytes).unwrap().to_mime_type(), text(mime_type));
    assert!(bytes.len() <= 2 << 20 && ["image/png", "image/jpeg"].contains(&text(mime_type)));
    bytes
}

fn shown(called: &Called) -> Vec<u8> {
    called.ok();
    let block = list(&called.0["content"]).last().unwrap();
    file(&block["data"], &block["mimeType"])
}

/// The images in the latest request to Gemini.
fn sent(model: &Mock) -> Vec<Vec<u8>> {
    let body = model.last();
    let parts = list(&body["contents"]).iter().flat_map(|turn| list(&turn["parts"]));
    let images = parts.filter_map(|part| part.get("inlineData"));
    images.map(|image| file(&image["data"], &image["mimeType"])).collect()
}

/// The size of a [`picture`], and whether each corner is red, in reading order.
fn look(file: &[u8]) -> ((u32, u32), [bool; 4]) {
    let image = image::load_from_memory(file).unwrap().into_rgb8();
    let (right, bottom) = (image.width() - 1, image.height() - 1);
    let corners = [(0, 0), (right, 0), (0, bottom), (right, bottom)];
    (image.dimensions(), corners.map(|(x, y)| image.get_pixel(x, y)[0] > 200))
}

const UPRIGHT: [bool; 4] = [true, false, false, false];

fn gemini() -> Mock {
    Mock::answering("gemini", |_| says("gemini", "seen").into())
}

#[test]
fn an_image_that_fits_is_passed_on_as_it_is() {
    for original in [PNG.to_vec(), picture(40, 20, Jpeg)] {
        assert_eq!(shown(&read(&original)), original);
    }
}

#[test]
fn a_large_screenshot_is_scaled_and_the_model_is_told() {
    let called = read(&picture(1000, 2500, Png));
    called.ok().has("1000x2500 pixels is shown at 800x2000");
    assert_eq!(look(&shown(&called)), ((800, 2000), UPRIGHT));
    assert_eq!(look(&shown(&read(&picture(9000, 2, Png)))).0, (2000, 1));
}

#[test]
fn a_long_page_is_cut_into_tiles_at_full_size_and_the_user_is_told() {
    let user = user();
    let model = gemini();
    // Each row's colour is its number.
    let row = |y: u32| [&[0][..], &[(y >> 8) as u8, y as u8, 0].repeat(128)].concat();
    user.write("page.png", png(128, 16_000, &(0..16_000).flat_map(row).collect::<Vec<_>>()));
    let told = "128x16000 pixels is shown as 9 overlapping parts of 128x1821, from top to bottom";
    model.run(&user, &["-p", "look", "@page.png"]).stderr.has("page.png").has(told);
    model.last().to_string().has(told);
    let mut covered = 0;
    for file in sent(&model) {
        let tile = image::load_from_memory(&file).unwrap().into_rgb8();
        let number = |y| u16::from_be_bytes([tile.get_pixel(0, y)[0], tile.get_pixel(0, y)[1]]);
        assert!(number(0) <= u16::saturating_sub(covered, 40));
        covered = number(tile.height() - 1) + 1;
    }
    assert_eq!(covered, 16_000);

    let wide = read(&picture(40_000, 20, Png));
    wide.ok().has("as 10 overlapping parts of 2000x10, from left to right");
    assert_eq!(list(&wide.0["content"]).iter().filter(|it| it["type"] == "image").count(), 10);
}

#[test]
fn where_a_photograph_was_taken_is_not_sent() {
    let place = b"GPSLatitude 48.8584 N";
    let segment = |marker: u8, head: &[u8]| {
        let content = [head, place].concat();
        [&[0xff, marker][..], &(content.len() as u16 + 2).to_be_bytes(), &content].concat()
    };
    let exif = segment(0xe1, b"Exif\0\0MM\0*\0\0\0\x08\0\0\0\0\0\0");
    let xmp = segment(0xe1, b"http://ns.adobe.com/xap/1.0/\0");
    let jpeg = picture(40, 20, Jpeg);
    // A phone puts a second image, with EXIF data of its own, after the first.
    let photograph = [&jpeg[..2], &exif, &xmp, &segment(0xfe, b""), &jpeg[2..], &jpeg[..2], &exif];
    assert_eq!(shown(&read(&photograph.concat())), jpeg);
    let screenshot = [&PNG[..33], &chunk(b"eXIf", &exif[10..]), &PNG[33..]].concat();
    assert_eq!(shown(&read(&screenshot)), PNG);
}

#[test]
fn a_heavy_image_works_from_a_tool_a_file_or_a_pipe() {
    let (user, model, noise) = (user(), gemini(), noise());
    user.write("noise.png", &noise);
    assert_eq!(look(&shown(&read(&noise))).0, (2000, 1500));
    Ran::fed(&mut model.command(&user, &["-p", "look", "@noise.png"]), &noise).succeeded();
    assert_eq!(sent(&model).len(), 2);

    let server = Server::start(move |_, socket| respond(socket, 200, &[], &noise));
    shown(&user.call_with(
        "fetch",
        json!({ "url": server.url("/") }),
        &["--allow", "net:127.0.0.1"],
    ));
}

#[test]
fn formats_that_some_models_refuse_are_converted() {
    for format in [Gif, WebP] {
        assert_eq!(look(&shown(&read(&picture(40, 20, format)))), ((40, 20), UPRIGHT));
    }
}

#[test]
fn a_photograph_is_turned_as_its_exif_says() {
    let quarter_turn =
        b"\xff\xe1\0\x22Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    for (width, height, size) in [(64, 32, (32, 64)), (2500, 100, (80, 2000))] {
        let jpeg = picture(width, height, Jpeg);
        let called = read(&[&jpeg[..2], quarter_turn, &jpeg[2..]].concat());
        assert_eq!(look(&shown(&called)), (size, [false, true, false, false]));
    }
}

#[test]
fn a_damaged_image_fails_only_its_own_call() {
    for format in [Png, Jpeg, Gif, WebP] {
        let whole = picture(200, 200, format);
        read(&whole[..whole.len() * 3 / 4]).error().has("the image is damaged");
    }
    let (user, model) = (user(), Mock::new("chat", [reads("chat", "bad.png"), says("chat", "ok")]));
    user.write("bad.png", &PNG[..45]);
    model.run(&user, &["-p", "look"]).succeeded();
    model.last().to_string().has("damaged").lacks("data:image");
    model.run(&user, &["-p", "look", "@bad.png"]).failed(1).has("bad.png").has("damaged");
}

#[test]
fn an_image_that_would_fill_the_memory_is_refused_unread() {
    read(&png(60_000, 60_000, &[0; 100])).error().has("60000x60000 pixels, which is too large");
}

#[test]
fn the_images_of_an_older_session_are_fitted_when_they_are_sent() {
    let (user, model) = (user(), gemini());
    model.run(&user, &["-p", "first", "--session", "s.jsonl"]).succeeded();
    let block = |bytes: &[u8], kind| json!({ "type": "image", "data": BASE64_STANDARD.encode(bytes), "mimeType": kind });
    let images = [
        block(&picture(40, 20, Gif), "image/gif"),
        block(&picture(8, 8000, Png), "image/png"),
        block(&PNG[..8], "image/png"),
    ];
    let first = json!({ "type": "text", "text": "first" }).to_string();
    let old = user.read("s.jsonl").replace(&first, &images.map(|it| it.to_string()).join(","));
    user.write("s.jsonl", &old);

    let model = Mock::new("gemini", [reads("gemini", "a.txt"), says("gemini", "seen")]);
    let ran = model.run(&user, &["-p", "again", "--session", "s.jsonl"]);
    assert_eq!(ran.stderr.matches("an image is left out").count(), 1);
    ran.succeeded();
    let sizes: Vec<_> = sent(&model).iter().map(|file| look(file).0).collect();
    assert_eq!(sizes, [(40, 20), (2, 2000)]);
    model.last().to_string().has("damaged").has("alpha");
    assert!(user.read("s.jsonl").starts_with(&old));
}

#[test]
fn the_user_is_told_once_of_each_image_that_the_model_cannot_see() {
    let user = user().with(&["-c"]);
    user.write("dot.png", PNG);
    let done = says("chat", "done");
    let replies =
        [done.clone(), done.clone(), done.clone(), reads("chat", "dot.png"), done.clone(), done];
    let model = Mock::new("chat", replies);
    user.configure(&(model.as_provider("own") + "models.blind.images = false"));
    let warnings = |name: &str, file: &str| {
        let said = user.run(&["-p", "look", file, "--model", name]).stderr;
        said.matches("`own/blind` cannot see images, so it answered without 1 of").count()
    };
    assert_eq!(warnings("own/sighted", "@dot.png"), 0);
    assert_eq!(warnings("own/blind", "@a.txt"), 1);
    assert_eq!(warnings("own/blind", "@dot.png"), 1);
    assert_eq!(warnings("own/blind", "@a.txt"), 1);
    assert_eq!(warnings("own/blind", "@a.txt"), 0);
}

/// Reads `page.png` twice, and takes up to `most` images in a request.
fn reading_twice(most: usize) -> Mock {
    let reads_left = std::sync::Mutex::new(0..2);
    Mock::answering("gemini", move |body| {
        if body.to_string().matches("inlineData").count() > most {
            refusal(400, "prompt is too long")
        } else if body.get("tools").is_some() && reads_left.lock().unwrap().next().is_some() {
            reads("gemini", "page.png").into()
        } else {
            says("gemini", "done").into()
        }
    })
}

#[test]
fn a_compaction_keeps_the_images_that_the_model_has_not_seen_or_the_user_is_told() {
    let user = user();
    user.write("page.png", picture(128, 9000, Png));
    for flags in [&[][..], &["--context-window", "10000"]] {
        let model = reading_twice(5);
        model.run(&user, &[&["-p", "go"], flags].concat()).stderr.has("Compacted").lacks("warning");
        assert_eq!(sent(&model).len(), 5);
    }
    let ran = reading_twice(4).run(&user, &["-p", "go", "--context-window", "4000"]);
    ran.stderr.has("It answered without the latest images");

    // A prompt that follows the results does not put them behind the cut.
    let model = reading_twice(5);
    model.run(&user, &["-p", "go", "--max-turns", "1"]).failed(1);
    model
        .run(&user, &["-p", "-c", "on", "--max-turns", "1", "--context-window", "8000"])
        .stderr
        .has("Compacted");
    assert_eq!(sent(&model).len(), 5);
}
