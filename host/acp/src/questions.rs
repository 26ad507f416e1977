//! Puts the driver's dialogs to the editor: as buttons, or as a form.

use agent_client_protocol_schema::v1::{
    self as acp, CreateElicitationRequest, CreateElicitationResponse, ElicitationAction,
    ElicitationContentValue, ElicitationFormMode, ElicitationSchema, ElicitationSessionScope,
    EnumOption, PermissionOption, PermissionOptionKind as Kind, RequestPermissionOutcome,
    RequestPermissionRequest, RequestPermissionResponse, SessionId, SessionUpdate,
    StringPropertySchema, ToolCallId, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields,
};
use mortise::Answer;
use mortise::driver::{
    Choice, Dialog, DialogId, DialogKind, Item, Output, PermissionRequest, Response, Table,
};
use mortise_tui::statement::{self, Part, spelt_out, wording};
use serde_json::{Value, json};

use crate::calls::{self, fenced};
use crate::feed::Feed;
use crate::wire;

const MAX_BUTTONS: usize = 8;
/// The name of a form's one field.
const FIELD: &str = "answer";

/// A dialog that the editor has been asked to show.
pub struct Question {
    pub dialog: DialogId,
    /// The id of the request, until the editor has answered it.
    pub request: Option<u64>,
    /// Each with its id.
    options: Vec<(String, Response)>,
    /// The call that the buttons are on. A form has none.
    call: Option<ToolCallId>,
    /// That call was made up to carry them.
    is_stand_in: bool,
}

impl Question {
    /// `None` if this editor has no way to ask it. It is then shown what there was to choose from.
    pub fn ask(
        Dialog { id: dialog, kind }: Dialog,
        session: &SessionId,
        has_forms: bool,
        feed: &mut Feed,
    ) -> Option<Self> {
        let (title, text, call, buttons) = match kind {
            DialogKind::Permission(request) => {
                let wanted = request.question.wanted.iter().map(|it| it.capability.as_str());
                let title = format!("Allow {}?", wanted.collect::<Vec<_>>().join(", "));
                let call = request.question.call.as_ref().and_then(|it| feed.calls.id_of(&it.id));
                (title, Some(in_full(&request)), call, answers(&request, has_forms))
            }
            // An editor may answer a request for permission by itself.
            DialogKind::Inquiry(choice) if has_forms => {
                return Some(Self::form(dialog, &choice, session));
            }
            DialogKind::Choice(choice) | DialogKind::Inquiry(choice) if fits_buttons(&choice) => {
                // A plugin or a server may have worded it, and it must not pass for a grant.
                (format!("Question: {}", choice.title), None, None, items(&choice))
            }
            DialogKind::Choice(choice) if has_forms => {
                return Some(Self::form(dialog, &choice, session));
            }
            DialogKind::Choice(Choice { title, items, .. })
            | DialogKind::Inquiry(Choice { title, items, .. }) => {
                feed.show(&Output::Table(Table { title, items }));
                let advice =
                    "This editor cannot ask that. For a command, type your choice after its name.";
                feed.show(&Output::Note(advice.into()));
                return None;
            }
        };
        let title = spelt_out(&title);
        let is_stand_in = call.is_none();
        let call = call.unwrap_or_else(calls::new_id);
        if is_stand_in {
            feed.send(SessionUpdate::ToolCall(acp::ToolCall::new(call.clone(), &title)));
        }
        let fields = ToolCallUpdateFields::new()
            .status(ToolCallStatus::Pending)
            .title(title)
            .content(text.map(|text| vec![text.into()]));
        let (shown, options) = buttons
            .into_iter()
            .enumerate()
            .map(|(place, (name, kind, response))| {
                (
                    PermissionOption::new(place.to_string(), name, kind),
                    (place.to_string(), response),
                )
            })
            .unzip();
        let update = ToolCallUpdate::new(call.clone(), fields);
        let request = RequestPermissionRequest::new(session.clone(), update, shown);
        let request = Some(wire::request("session/request_permission", request));
        Some(Self { dialog, request, options, call: Some(call), is_stand_in })
    }

    fn form(dialog: DialogId, choice: &Choice, session: &SessionId) -> Self {
        let labelled = choice.items.iter().enumerate();
        let listed: Vec<_> =
            labelled.map(|(place, it)| EnumOption::new(place.to_string(), label(it))).collect();
        let options =
            (0..listed.len()).map(|place| (place.to_string(), Response::Item(place))).collect();
        let mut field = StringPropertySchema::new().title("Answer");
        let is_list = !listed.is_empty();
        if is_list {
            field = field.one_of(listed).default_value(choice.selected.to_string());
        }
        let schema = ElicitationSchema::new().property(FIELD, field, is_list);
        let form = ElicitationFormMode::new(ElicitationSessionScope::new(session.clone()), schema);
        let request = CreateElicitationRequest::new(form, spelt_out(&choice.title));
        let request = Some(wire::request("elicitation/create", request));
        Self { dialog, request, options, call: None, is_stand_in: false }
    }

    /// What the editor's `result` says, where anything that was not offered is a refusal. `None`
    /// if the user has cancelled the whole turn.
    pub fn read(&self, result: Value) -> Option<Response> {
        let chosen = if self.call.is_some() {
            match serde_json::from_value(result).map(|it: RequestPermissionResponse| it.outcome) {
                Ok(RequestPermissionOutcome::Cancelled) => return None,
                Ok(RequestPermissionOutcome::Selected(it)) => Some(it.option_id.to_string()),
                _ => None,
            }
        } else {
            filled_in(result)
        };
        let response =
            chosen.and_then(|text| match self.options.iter().find(|(id, _)| *id == text) {
                Some((_, response)) => Some(response.clone()),
                None => self.options.is_empty().then_some(Response::Text(text)),
            });
        Some(response.unwrap_or(Response::Cancel))
    }

    /// Takes it off the screen, whether or not it was answered.
    pub fn close(self, feed: &mut Feed) {
        if let Some(id) = self.request {
            wire::notify("$/cancel_request", json!({ "requestId": id }));
        }
        let update = self.call.and_then(|call| match self.is_stand_in {
            true => Some(calls::update(
                call,
                ToolCallUpdateFields::new().status(ToolCallStatus::Completed),
            )),
            false => feed.calls.progress(&call),
        });
        update.into_iter().for_each(|update| feed.send(update));
    }
}

type Button = (String, Kind, Response);

/// Some clients choose by kind alone, so the first of each kind is the plainest and narrowest.
fn answers(request: &PermissionRequest, has_forms: bool) -> Vec<Button> {
    let needs_form = |answer: &Answer| matches!(answer, Answer::NoBecause(_));
    let mut answers = request.question.answers();
    answers.retain(|answer| has_forms || !needs_form(answer));
    answers.sort_by_key(needs_form);
    let button = |answer: Answer| {
        let kind = match answer {
            Answer::Once => Kind::AllowOnce,
            Answer::Run | Answer::Always | Answer::DirectoryForRun | Answer::DirectoryAlways => {
                Kind::AllowAlways
            }
            Answer::Empty => Kind::RejectAlways,
            Answer::No | Answer::NoBecause(_) => Kind::RejectOnce,
        };
        (wording(&answer).0.into(), kind, Response::Permission(answer))
    };
    answers.into_iter().map(button).collect()
}

fn in_full(request: &PermissionRequest) -> String {
    let lines = statement::of(request).into_iter().map(|(part, text)| match part {
        Part::Heading | Part::Remark => text,
        Part::Argument | Part::Capability => format!("  {text}"),
        Part::Warning => format!("    {text}"),
        Part::Line => format!("    │ {text}"),
    });
    fenced("", &lines.collect::<Vec<_>>().join("\n"))
}

fn fits_buttons(choice: &Choice) -> bool {
    !choice.takes_text && (1..=MAX_BUTTONS).contains(&choice.items.len())
}

fn items(choice: &Choice) -> Vec<Button> {
    let items = choice.items.iter().enumerate();
    let items = items.map(|(place, item)| (label(item), Kind::AllowOnce, Response::Item(place)));
    items.chain([("Cancel".into(), Kind::RejectOnce, Response::Cancel)]).collect()
}

fn label(Item { label, detail }: &Item) -> String {
    spelt_out(&if detail.is_empty() { label.clone() } else { format!("{label} ({detail})") })
}

fn filled_in(result: Value) -> Option<String> {
    let CreateElicitationResponse { action, .. } = serde_json::from_value(result).ok()?;
    let ElicitationAction::Accept(accepted) = action else { return None };
    match accepted.content.and_then(|mut content| content.remove(FIELD)) {
        Some(ElicitationContentValue::String(text)) => Some(text),
        None => Some(String::new()),
        _ => None,
    }
}
