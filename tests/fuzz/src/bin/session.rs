//! A file that opens as a session can be added to and forked, and opens again with nothing lost.
//! Any other is left as it was.
//!
//! Seeds: tests/fuzz/seeds/*.jsonl

#![no_main]

use std::fs;

use mortise_core::{CompactionReason, History, Message};
use mortise_session::{Header, Session};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let directory = tempfile::tempdir().unwrap();
    let (path, header) = (directory.path().join("s.jsonl"), Header::new("/".as_ref()));
    fs::write(&path, bytes).unwrap();
    let Ok(mut session) = Session::open(&path, header.clone()) else {
        return assert_eq!(fs::read(&path).unwrap(), bytes);
    };

    let (kept, torn) = (fs::read(&path).unwrap(), fs::read(path.with_added_extension("torn")));
    let torn = torn.unwrap_or_default();
    let rest = bytes.strip_suffix(torn.strip_suffix(b"\n").unwrap_or_default()).unwrap();
    assert!(kept.starts_with(rest));
    session.should_compact(CompactionReason::Manual, Some(100));

    let (mut expected, new) = (messages(&session), Message::user("more"));
    session.append(&new).unwrap();
    expected.push(new);
    let (context, choices) = (session.context().to_vec(), session.choices().clone());
    drop(session);

    let session = Session::open(&path, header.clone()).unwrap();
    assert_eq!(messages(&session), expected);
    assert_eq!((session.context(), session.choices()), (&context[..], &choices));

    let copy = directory.path().join("fork.jsonl");
    assert_eq!(session.fork(header, Some(copy.clone())).unwrap().context(), context);
    assert_eq!(Session::peek(&copy).unwrap().context(), context);
});

fn messages(session: &Session) -> Vec<Message> {
    session.messages().map(|entry| entry.message).collect()
}
