//! However a stream is split, each API assembles the same reply, which can be saved and sent back.
//!
//! Seeds: tests/e2e/agent/streams/made-up/*.sse tests/e2e/agent/streams/llama/*-cut.sse

#![no_main]

use std::convert::Infallible;
use std::sync::{LazyLock, Mutex};

use bytes::Bytes;
use mortise_core::{AssistantMessage, Block, Delta, History, Message, ModelError, Request};
use mortise_providers::{Api, BodyWriter, Deadlines, Provider, RemoteModel, read_reply};
use mortise_session::{Header, Session};
use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());

/// These only write bodies. Nothing is sent.
static MODELS: LazyLock<[RemoteModel; 4]> = LazyLock::new(|| {
    Api::ALL.map(|api| {
        let mut provider = Provider::at("http://localhost");
        provider.api = Some(api);
        RemoteModel::new("", provider, "", None, Deadlines::default()).unwrap()
    })
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for api in Api::ALL {
        let whole = assemble(api, bytes, usize::MAX);
        assert_eq!(assemble(api, bytes, 1 + bytes.len() % 97), whole);
        if let Ok(reply) = whole.0 {
            save_and_send(AssistantMessage { api: api.name().into(), ..reply });
        }
    }
});

/// The reply and its deltas, less the calls' ids, which can be made at random.
fn assemble(
    api: Api,
    bytes: &[u8],
    size: usize,
) -> (Result<AssistantMessage, ModelError>, Vec<String>) {
    let pieces = bytes.chunks(size).map(|piece| Ok::<_, Infallible>(Bytes::copy_from_slice(piece)));
    let pieces = futures_util::stream::iter(pieces.collect::<Vec<_>>());
    let deltas = Mutex::new(Vec::new());
    let on_delta = |delta: Delta<'_>| {
        deltas.lock().unwrap().push(match delta {
            Delta::CallStart { index, name, .. } => format!("{index} {name}"),
            other => format!("{other:?}"),
        });
    };
    let mut reply = RUNTIME.block_on(read_reply(api, pieces, Deadlines::default(), &on_delta));
    for block in reply.iter_mut().flat_map(|reply| &mut reply.content) {
        if let Block::ToolCall(call) = block {
            assert!(!std::mem::replace(&mut call.id, "id".into()).is_empty());
        }
    }
    (reply, deltas.into_inner().unwrap())
}

fn save_and_send(reply: AssistantMessage) {
    let messages = [Message::user("go"), Message::Assistant(reply), Message::user("go on")];
    let mut session = Session::new(Header::new("/".as_ref()), None);
    messages.iter().for_each(|message| session.append(message).unwrap());
    assert_eq!(session.messages().map(|saved| saved.message).collect::<Vec<_>>(), messages);

    let request = Request::new("s", session.context());
    for model in &*MODELS {
        let body = BodyWriter::default().write(model, request);
        serde_json::from_slice::<serde_json::Value>(&body).unwrap();
    }
}
