//! However the network cuts a stream, the reply and its deltas are the same.

use std::convert::Infallible;
use std::fs;

use parking_lot::Mutex;

use super::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/e2e/agent/streams");

async fn parse(api: Api, pieces: Vec<&[u8]>) -> (AssistantMessage, Vec<String>) {
    let pieces: Vec<_> = pieces
        .into_iter()
        .map(|piece| Ok::<_, Infallible>(Bytes::copy_from_slice(piece)))
        .collect();
    let deltas = Mutex::new(Vec::new());
    let bytes = futures_util::stream::iter(pieces);
    let reply = read_reply(api, bytes, Deadlines::default(), &|delta| {
        deltas.lock().push(format!("{delta:?}"));
    })
    .await;
    (reply.unwrap(), deltas.into_inner())
}

#[tokio::test]
async fn a_split_at_any_byte_changes_nothing() {
    for api in Api::ALL {
        let text = fs::read_to_string(format!("{FIXTURES}/made-up/{}.sse", api.name())).unwrap();
        let whole = parse(api, vec![text.as_bytes()]).await;
        assert_eq!(whole.0.text(), "It costs 5 € 🙂");
        for ending in ["\n", "\r\n", "\r"] {
            let bytes = text.replace('\n', ending).into_bytes();
            for at in 0..bytes.len() {
                assert_eq!(
                    parse(api, vec![&bytes[..at], &bytes[at..]]).await,
                    whole,
                    "{api:?} {at}"
                );
            }
        }
    }
}

#[tokio::test]
async fn recorded_streams_can_come_a_byte_at_a_time() {
    for api in [Api::Chat, Api::Responses, Api::Messages] {
        for name in ["call", "answer", "cut"] {
            let bytes = fs::read(format!("{FIXTURES}/llama/{}-{name}.sse", api.name())).unwrap();
            let whole = parse(api, vec![&bytes]).await;
            assert!(!whole.0.content.is_empty());
            assert_eq!(parse(api, bytes.chunks(1).collect()).await, whole, "{api:?} {name}");
        }
    }
}
