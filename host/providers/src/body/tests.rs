//! A body that takes over from the one before is the body that would be written afresh.

use mortise_core::{
    AssistantMessage, Block, Content, Message, ToolCall, ToolResult, ToolResultMessage, ToolSpec,
    UserMessage,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::{Api, Deadlines, ForcedTools, ModelSettings, Provider};

/// What can happen between two requests of a run.
#[derive(Clone, Debug)]
enum Change {
    /// As for a retry.
    Nothing,
    User(Vec<Content>),
    Reply {
        blocks: Vec<Block>,
        shown: Vec<Content>,
        is_own: bool,
    },
    Choose(ToolChoice),
    Think(Option<ThinkingLevel>),
    Compact,
    NewPreamble,
}

fn change() -> impl Strategy<Value = Change> {
    let image = Content::Image { data: "AA==".into(), mime_type: "image/png".into() };
    let content = vec(select(vec![Content::text("["), Content::text(" "), image]), 0..3);
    // The second has what each API but `messages` looks for.
    let signed = json!({ "id": "i", "thought": "t", "details": [], "encrypted_content": "e" });
    let blocks = [None, Some(json!("s")), Some(signed)].into_iter().flat_map(|signature| {
        let text = |text: &str| Block::Text { text: text.into(), signature: signature.clone() };
        let call = ToolCall { signature: signature.clone(), ..ToolCall::parse("a", "read", "") };
        [
            text("so"),
            text(""),
            Block::ToolCall(call),
            Block::Thinking { thinking: "hm".into(), signature },
        ]
    });
    let reply = (vec(select(blocks.collect::<Vec<_>>()), 0..4), content.clone(), any::<bool>());
    let choices = ["auto", "none", "required", "read"].map(ToolChoice::from);
    let levels = [None, Some(ThinkingLevel::Off), Some(ThinkingLevel::High)];
    prop_oneof![
        12 => reply.prop_map(|(blocks, shown, is_own)| Change::Reply { blocks, shown, is_own }),
        6 => content.prop_map(Change::User),
        1 => select(choices.to_vec()).prop_map(Change::Choose),
        1 => select(levels.to_vec()).prop_map(Change::Think),
        2 => select(vec![Change::Nothing, Change::Compact, Change::NewPreamble]),
    ]
}

fn model(api: Api, has_quirks: bool) -> RemoteModel {
    let forced_tools = has_quirks.then_some(ForcedTools::WithoutThinking);
    let provider = Provider {
        api: Some(api),
        reply_after_tools: Some(has_quirks),
        named_tool_choice: Some(!has_quirks),
        models: [("m".into(), ModelSettings { forced_tools, ..ModelSettings::default() })].into(),
        ..Provider::at("http://localhost")
    };
    RemoteModel::new("p", provider, "m", None, Deadlines::default()).unwrap()
}

#[derive(Default)]
struct Run {
    system: String,
    messages: Vec<Message>,
    tools: Vec<ToolSpec>,
    tool_choice: ToolChoice,
    thinking: Option<ThinkingLevel>,
    prefix: String,
}

impl Run {
    fn apply(&mut self, change: Change, api: Api) {
        match change {
            Change::Nothing => {}
            Change::User(content) => {
                self.messages.push(Message::User(UserMessage { content, plugin: None }))
            }
            Change::Reply { blocks, shown, is_own } => {
                let reply = AssistantMessage {
                    instruction: self.tool_choice.is_forced().then(|| "call".into()),
                    content: blocks,
                    api: api.name().into(),
                    provider: "p".into(),
                    model: if is_own { "m" } else { "other" }.into(),
                    prefix: self.prefix.clone(),
                    ..AssistantMessage::default()
                };
                let result = ToolResult { content: shown, ..ToolResult::default() };
                let results =
                    reply.tool_calls().map(|call| ToolResultMessage::new(call, result.clone()));
                self.messages.push(Message::Assistant(reply.clone()));
                self.messages.extend(results.map(Message::ToolResult));
            }
            Change::Choose(choice) => self.tool_choice = choice,
            Change::Think(level) => self.thinking = level,
            Change::Compact => {
                self.messages.splice(..self.messages.len() / 2, [Message::user("summary")]);
                self.prefix.push('c');
            }
            Change::NewPreamble => {
                let (name, description) = ("read".into(), self.prefix.clone());
                let parameters = json!({ "type": "object" });
                self.tools.push(ToolSpec { name, description, parameters, sequential: false });
                self.system.push('s');
                self.prefix.push('p');
            }
        }
    }

    fn request(&self) -> Request<'_> {
        let Self { system, messages, tools, tool_choice, thinking, prefix } = self;
        Request {
            system,
            messages,
            tools,
            tool_choice,
            thinking: *thinking,
            prefix,
            ..Request::new("", &[])
        }
    }
}

fn in_one_piece(model: &RemoteModel, request: Request<'_>) -> Vec<u8> {
    let (protocol, outgoing) =
        (protocol(model.api), Outgoing::new(model, request, Omitted::default()));
    let mut body = (protocol.head)(&outgoing).strip_suffix(END).unwrap().to_vec();
    let list = List { body: &mut body, is_last: true };
    (protocol.history)(&outgoing, outgoing.steps(Place::default(), &mut CallIds::default()), list);
    [&body, END].concat()
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    })]

    /// A request that was abandoned can still hold the body before.
    #[test]
    fn every_request_is_written_as_it_would_be_in_one_piece(
        turns in vec((vec(change(), 1..3), any::<bool>()), 1..24),
        has_quirks: bool,
    ) {
        for model in Api::ALL.map(|api| model(api, has_quirks)) {
            let (mut run, mut writer, mut held) = (Run::default(), BodyWriter::default(), Vec::new());
            run.apply(Change::NewPreamble, model.api);
            for (changes, is_held) in turns.clone() {
                changes.into_iter().for_each(|change| run.apply(change, model.api));
                let written = writer.write(&model, run.request());
                let whole = in_one_piece(&model, run.request());
                prop_assert_eq!(str::from_utf8(&written), str::from_utf8(&whole));
                serde_json::from_slice::<Value>(&written)?;
                held.extend(is_held.then_some((written, whole)));
            }
            prop_assert!(held.iter().all(|(written, whole)| written == whole));
        }
    }
}

#[test]
fn what_is_settled_is_not_read_again_until_the_prefix_changes() {
    let blocks = vec![Block::ToolCall(ToolCall::parse("a", "read", ""))];
    let calls = Change::Reply { blocks, shown: Vec::new(), is_own: true };
    for model in Api::ALL.map(|api| model(api, false)) {
        let mut run = Run { messages: vec![Message::user("before")], ..Run::default() };
        (0..2).for_each(|_| run.apply(calls.clone(), model.api));
        let mut writer = BodyWriter::default();
        let first = writer.write(&model, run.request());
        run.messages[0] = Message::user("after");
        assert_eq!(writer.write(&model, run.request()), first);
        run.prefix.push('x');
        assert_eq!(writer.write(&model, run.request()), in_one_piece(&model, run.request()));
    }
}
