//! An index that can be read can be copied, and the copy lists the same files.
//!
//! Seeds: tests/fuzz/seeds/git_index/*.hex

#![no_main]

use mortise_git::Index;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The seeds are kept as text. A split index is followed by its shared part.
    let decoded = hex::decode(bytes.trim_ascii());
    let bytes = decoded.as_deref().unwrap_or(bytes);
    let second = memchr::memmem::rfind(bytes, b"DIRC").filter(|&start| start > 0);
    let (own, shared) = bytes.split_at(second.unwrap_or(bytes.len()));
    let Some(index) = Index::parse(own.into(), |_| Some(shared.into())) else { return };

    let mut copy = Vec::new();
    index.write_skipping(&mut copy, |path| path.as_os_str().len() % 2 == 0).unwrap();
    let copy = Index::parse(copy, |_| None).unwrap();
    assert_eq!(files(&copy), files(&index));
});

fn files(index: &Index) -> Vec<String> {
    let mut files = Vec::new();
    index.for_each(|it| {
        files.push(format!("{:?} {} {}", it.path(), it.id(), it.is_only_intended()))
    });
    files
}
