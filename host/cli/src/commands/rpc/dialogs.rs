//! Puts the driver's dialogs to the client, as pi's `select` and `input` requests.

use anyhow::{Context, Result};
use mortise::driver::{
    Choice, Controller, Dialog, DialogId, DialogKind, PermissionRequest, Response,
};
use mortise::{Answer, Question, ToolCall, Wanted, json_line};
use mortise_tui::outlet::stdout;
use mortise_tui::statement::spelt_out;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::approver;

#[derive(Deserialize)]
struct UiResponse {
    id: String,
    value: Option<String>,
    #[serde(default)]
    cancelled: bool,
}

/// The latest dialog, as the client was shown it. The driver knows whether it is still open.
#[derive(Default)]
pub struct OpenDialog(Mutex<Option<Shown>>);

struct Shown {
    id: DialogId,
    name: String,
    options: Vec<(String, Response)>,
    takes_text: bool,
}

impl OpenDialog {
    pub fn ask(&self, Dialog { id, kind }: &Dialog) {
        let (prefix, options, mut record) = match kind {
            DialogKind::Permission(request) => {
                ("permission", answers(request), permission(request))
            }
            DialogKind::Choice(choice) | DialogKind::Inquiry(choice) => {
                ("choice", items(choice), json!({ "title": choice.title }))
            }
        };
        let name = format!("{prefix}-{id}");
        record["type"] = "extension_ui_request".into();
        record["id"] = name.as_str().into();
        record["method"] = if options.is_empty() { "input" } else { "select" }.into();
        record["options"] = names(&options).into();
        let takes_text =
            matches!(kind, DialogKind::Choice(it) | DialogKind::Inquiry(it) if it.takes_text);
        *self.0.lock() = Some(Shown { id: *id, name, options, takes_text });
        stdout().write(&json_line(&record));
    }

    /// After an error, the dialog is still open.
    pub fn answer(&self, record: Value, controller: &Controller) -> Result<()> {
        let UiResponse { id, value, cancelled } = serde_json::from_value(record)?;
        let shown = self.0.lock();
        let shown = shown.as_ref().filter(|shown| shown.name == id);
        let Shown { id, options, takes_text, .. } =
            shown.context("no question with this id is open")?;
        let response = if cancelled {
            Some(Response::Cancel)
        } else {
            value.and_then(|value| {
                let option = options.iter().find(|(name, _)| name.eq_ignore_ascii_case(&value));
                let unnumbered = |(name, _): &&(String, _)| {
                    name.split_once(". ").is_some_and(|(_, it)| it == value)
                };
                let option = option.or_else(|| options.iter().find(unnumbered));
                option.map(|(_, it)| it.clone()).or(takes_text.then_some(Response::Text(value)))
            })
        };
        let advice = || format!("`value` is one of {:.1000}", names(options).join(", "));
        controller.respond(*id, response.with_context(advice)?)
    }
}

fn names(options: &[(String, Response)]) -> Vec<&str> {
    options.iter().map(|(name, _)| name.as_str()).collect()
}

/// Numbered, since a client answers with an option's text and two may read the same.
fn items(choice: &Choice) -> Vec<(String, Response)> {
    let items = choice.items.iter().enumerate().map(|(place, item)| {
        let text = format!("{}. {}  {}", place + 1, item.label, item.detail);
        (text.trim_end().into(), Response::Item(place))
    });
    items.collect()
}

/// The safe one first, since a client's dialog starts on it.
fn answers(request: &PermissionRequest) -> Vec<(String, Response)> {
    let mut offered = request.question.answers();
    offered.sort_by_key(|answer| *answer != Answer::No);
    offered.into_iter().map(|it| (approver::name(&it).into(), Response::Permission(it))).collect()
}

fn permission(PermissionRequest { question, callers }: &PermissionRequest) -> Value {
    let Question { plugin, tool, call, wanted, occasion, command, directory, .. } = question;
    let list = wanted.iter().map(describe).collect::<Vec<_>>().join(", ");
    let wanted =
        wanted.iter().map(|it| json!({ "capability": it.capability, "warning": it.warning }));
    let mut title = format!("The tool {tool}, of the plugin {plugin}, asks for {list}");
    let mut permission =
        json!({ "plugin": plugin, "tool": tool, "wanted": wanted.collect::<Value>() });
    // A client that knows only pi's dialogs shows nothing but the title.
    let extras = [
        ("command", ". The command: ", command),
        ("directory", ". The directory around it is ", directory),
        ("occasion", ". ", occasion),
    ];
    let in_full = |call: &ToolCall| format!("{} {}", call.name, json!(call.arguments));
    if let Some(call) = call {
        title += &format!(", in the call {}", in_full(call));
        permission["toolCallId"] = json!(call.id);
        permission["args"] = json!(call.arguments);
        if let Some(parent) = &call.parent {
            permission["parentToolCallId"] = json!(parent);
        }
    }
    for caller in callers.iter().rev() {
        title += &format!(", beneath the call {}", in_full(caller));
    }
    for (key, lead, text) in extras {
        if let Some(text) = text {
            title += &format!("{lead}{text}");
            permission[key] = text.as_str().into();
        }
    }
    json!({ "title": spelt_out(&title), "permission": permission })
}

fn describe(Wanted { capability, warning }: &Wanted) -> String {
    match warning {
        Some(warning) => format!("{capability} (careful: {warning})"),
        None => capability.clone(),
    }
}
