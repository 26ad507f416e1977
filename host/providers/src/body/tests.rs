//! A body that takes over from the one before is the body that would be written afresh.

use mortise_core::{
    AssistantMessage, Block, Content, Message, ToolCall, ToolResult, ToolResultMessage,
};

use super::*;
use crate::{Api, Deadlines, Provider};

fn model(api: Api) -> RemoteModel {
    let provider = Provider {
        api: Some(api),
        reply_after_tools: Some(true),
        ..Provider::at("http://localhost")
    };
    RemoteModel::new("p", provider, "m", None, Deadlines::default()).unwrap()
}

fn request<'a>(messages: &'a [Message], prefix: &'a str) -> Request<'a> {
    let tool_choice = &ToolChoice::Auto;
    Request { system: "s", messages, tools: &[], tool_choice, thinking: None, prefix }
}

/// Each way in which a history can grow between two requests.
fn additions() -> [Vec<Message>; 5] {
    let reply =
        |block| Message::Assistant(AssistantMessage { content: vec![block], ..Default::default() });
    let says = |text: &str| vec![reply(Block::Text { text: text.into(), signature: None })];
    let calls = |shown| {
        let call = ToolCall::parse("a", "read", "");
        let result = ToolResult { content: vec![shown], ..ToolResult::default() };
        let result = Message::ToolResult(ToolResultMessage::new(&call, result));
        vec![reply(Block::ToolCall(call)), result]
    };
    let image = Content::Image { data: "AA==".into(), mime_type: "image/png".into() };
    [vec![Message::user("go")], says("so"), says(""), calls(Content::text("x")), calls(image)]
}

fn in_one_piece(model: &RemoteModel, request: Request<'_>) -> Vec<u8> {
    let (protocol, outgoing) = (protocol(model.api), Outgoing::new(model, request));
    let mut body = (protocol.head)(&outgoing).strip_suffix(END).unwrap().to_vec();
    let list = List { body: &mut body, is_last: true };
    (protocol.history)(&outgoing, outgoing.steps(Place::default()), list);
    [&body, END].concat()
}

#[test]
fn every_history_is_written_as_it_would_be_in_one_piece() {
    let additions = additions();
    for model in Api::ALL.map(model) {
        for mut choices in 0..additions.len().pow(4) {
            let (mut writer, mut messages) = (BodyWriter::default(), vec![Message::user("go")]);
            // The calls at the end push each of the chosen four into what is settled.
            choices += 3 * (4..7).map(|place| additions.len().pow(place)).sum::<usize>();
            while choices > 0 {
                messages.extend_from_slice(&additions[choices % additions.len()]);
                choices /= additions.len();
                let request = request(&messages, "");
                let (written, whole) =
                    (writer.write(&model, request), in_one_piece(&model, request));
                assert_eq!(str::from_utf8(&written), str::from_utf8(&whole));
            }
        }
    }
}

#[test]
fn what_is_settled_is_not_read_again_until_the_prefix_changes() {
    let [.., calls] = additions();
    for model in Api::ALL.map(model) {
        let mut messages = [vec![Message::user("before")], calls.clone(), calls.clone()].concat();
        let mut writer = BodyWriter::default();
        let first = writer.write(&model, request(&messages, "one"));
        messages[0] = Message::user("after");
        assert_eq!(writer.write(&model, request(&messages, "one")), first);
        let changed = request(&messages, "two");
        assert_eq!(writer.write(&model, changed), in_one_piece(&model, changed));
    }
}
