//! Puts a server's question to the user, a field at a time.

use mortise_core::{Inquirer, Inquiry, InquiryReply};
use mortise_sandbox::Gate;
use serde_json::{Map, Value, json};

const MAX_FIELDS: usize = 32;
const MAX_OPTIONS: usize = 200;
const MAX_TEXT_CHARACTERS: usize = 1000;

/// The result of an `elicitation/create`. With nobody to ask, it is cancelled.
pub(crate) async fn answer(gate: &Gate, server: &str, params: &Value) -> Value {
    let form = Form { gate, server };
    form.answer(params).await.unwrap_or_else(|| json!({ "action": "cancel" }))
}

/// Each step gives `None` if the user cancels.
struct Form<'a> {
    gate: &'a Gate,
    server: &'a str,
}

/// What the user can choose: its label, and its value or `None` for leaving the field out.
type Options = Vec<(String, Option<Value>)>;

impl Form<'_> {
    async fn answer(&self, params: &Value) -> Option<Value> {
        let message = params["message"].as_str().unwrap_or_default();
        let schema = &params["requestedSchema"];
        let fields: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
        // Mortise never opens the page itself.
        let (text, yes) = match params["url"].as_str() {
            Some(url) => (format!("open {url} in your browser. {message}"), "I have opened it"),
            None => (message.to_owned(), if fields.is_empty() { "Agree" } else { "Answer it" }),
        };
        let options = vec![yes.into(), "Decline".into()];
        if fields.len() > MAX_FIELDS || self.ask(&text, options).await? != InquiryReply::Option(0) {
            return Some(json!({ "action": "decline" }));
        }
        if params["url"].is_string() {
            return Some(json!({ "action": "accept" }));
        }
        let mut content = Map::new();
        for (name, field) in fields {
            let mut required = schema["required"].as_array().into_iter().flatten();
            let value = self.field(name, field, required.any(|it| it == name)).await?;
            content.extend(value.map(|value| (name.clone(), value)));
        }
        Some(json!({ "action": "accept", "content": content }))
    }

    async fn field(&self, name: &str, field: &Value, is_required: bool) -> Option<Option<Value>> {
        let about = [field["title"].as_str().or(Some(name)), field["description"].as_str()];
        let title = about.into_iter().flatten().collect::<Vec<_>>().join(". ");
        if field["type"] == "array" {
            return self.several(&title, field).await.map(Some);
        }
        let mut options = listed(field);
        if options.is_empty() {
            return self.text(&title, field, is_required).await;
        }
        if let Some(default) = field.get("default") {
            let place = options.iter().position(|(_, value)| value.as_ref() == Some(default));
            let option = place.map(|place| options.remove(place));
            options.insert(0, option.unwrap_or_else(|| (label(default), Some(default.clone()))));
        }
        options.extend((!is_required).then(|| ("Leave it out".into(), None)));
        let labels = options.iter().map(|(label, _)| label.clone()).collect();
        let InquiryReply::Option(place) = self.ask(&title, labels).await? else { return None };
        options.get(place).map(|(_, value)| value.clone())
    }

    /// With no list, in which typing would filter, and a `1` would be taken for an option.
    async fn text(&self, title: &str, field: &Value, is_required: bool) -> Option<Option<Value>> {
        let default = field.get("default").filter(|it| !it.is_null());
        let title = match default {
            Some(default) => format!("{title} (if empty, {})", label(default)),
            None if is_required => title.to_owned(),
            None => format!("{title} (if empty, left out)"),
        };
        let mut text = title.clone();
        loop {
            let InquiryReply::Text(typed) = self.ask(&text, Vec::new()).await? else { return None };
            if typed.is_empty() {
                return (default.is_some() || !is_required).then(|| default.cloned());
            }
            match parse(field, typed) {
                Ok(value) => return Some(Some(value)),
                Err(wanted) => text = format!("{title} (give {wanted})"),
            }
        }
    }

    async fn several(&self, title: &str, field: &Value) -> Option<Value> {
        let options = listed(&field["items"]);
        let mut chosen = field["default"].as_array().cloned().unwrap_or_default();
        loop {
            let mark = |(label, value): &(String, Option<Value>)| {
                let is_chosen = value.as_ref().is_some_and(|value| chosen.contains(value));
                format!("[{}] {label}", if is_chosen { 'x' } else { ' ' })
            };
            let rows = ["Done".into()].into_iter().chain(options.iter().map(mark)).collect();
            let InquiryReply::Option(place @ 1..) = self.ask(title, rows).await? else {
                return Some(chosen.into());
            };
            let value = options.get(place - 1)?.1.clone()?;
            match chosen.iter().position(|known| *known == value) {
                Some(place) => _ = chosen.remove(place),
                None => chosen.push(value),
            }
        }
    }

    async fn ask(&self, text: &str, options: Vec<String>) -> Option<InquiryReply> {
        let bound = |text: &str| text.chars().take(MAX_TEXT_CHARACTERS).collect();
        let inquiry = Inquiry {
            from: Inquirer::Server(self.server.into()),
            text: bound(text),
            options: options.iter().map(|option| bound(option)).collect(),
        };
        self.gate.inquire(&inquiry).await
    }
}

/// The values that a field is limited to, if it is.
fn listed(field: &Value) -> Options {
    if field["type"] == "boolean" {
        return vec![("Yes".into(), Some(true.into())), ("No".into(), Some(false.into()))];
    }
    let items = |name: &str| field[name].as_array().into_iter().flatten();
    let plain = items("enum").enumerate().map(|(place, value)| (&field["enumNames"][place], value));
    let titled = items("oneOf").chain(items("anyOf")).map(|it| (&it["title"], &it["const"]));
    let option = |(title, value): (&Value, &Value)| {
        (label(if title.is_string() { title } else { value }), Some(value.clone()))
    };
    plain.chain(titled).take(MAX_OPTIONS).map(option).collect()
}

fn label(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// The value, or what is wanted in its place.
fn parse(field: &Value, typed: String) -> Result<Value, String> {
    let number =
        |wanted: &str| typed.trim().parse::<serde_json::Number>().map_err(|_| wanted.to_owned());
    let number = match field["type"].as_str() {
        Some("number") => number("a number")?,
        Some("integer") => Some(number("a whole number")?)
            .filter(|number| !number.is_f64())
            .ok_or("a whole number")?,
        _ => return Ok(typed.into()),
    };
    let size = number.as_f64();
    match (field["minimum"].as_f64(), field["maximum"].as_f64()) {
        (Some(least), _) if size < Some(least) => Err(format!("at least {least}")),
        (_, Some(most)) if size > Some(most) => Err(format!("at most {most}")),
        _ => Ok(number.into()),
    }
}
