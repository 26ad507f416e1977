//! What can be told of a client's message before rmcp has parsed it, over either transport.

use std::fmt;

use mortise::check_json_width;
use rmcp::model::RequestId;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

pub(crate) const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub(crate) fn check_size(json: &[u8]) -> Result<(), String> {
    if json.len() > MAX_MESSAGE_BYTES {
        return Err(too_long());
    }
    check_json_width(json).map_err(|cause| format!("The message is refused: {cause}."))
}

pub(crate) fn too_long() -> String {
    format!("A message has at most {} MiB; send it in parts.", MAX_MESSAGE_BYTES >> 20)
}

/// As much of a message as is needed to cancel or refuse it.
#[derive(Default)]
pub(crate) struct Outline {
    pub(crate) method: String,
    pub(crate) id: Option<RequestId>,
    /// The request that a cancellation names.
    pub(crate) subject: Option<RequestId>,
    is_response: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params {
    request_id: Option<RequestId>,
}

impl Outline {
    /// Keeps what it found before any fault.
    pub(crate) fn of(json: &[u8]) -> Self {
        let mut outline = Self::default();
        _ = serde_json::Deserializer::from_slice(json).deserialize_map(&mut outline);
        outline
    }

    /// JSON-RPC answers neither a notification nor a response, even a wrong one.
    pub(crate) fn wants_answer(&self) -> bool {
        !self.is_response && (self.id.is_some() || !self.method.starts_with("notifications/"))
    }
}

impl<'de> Visitor<'de> for &mut Outline {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a message")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(name) = fields.next_key::<String>()? {
            self.is_response |= matches!(name.as_str(), "result" | "error");
            match name.as_str() {
                "method" => self.method = fields.next_value()?,
                "id" => self.id = fields.next_value()?,
                "params" => self.subject = fields.next_value::<Params>()?.request_id,
                _ => _ = fields.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}
