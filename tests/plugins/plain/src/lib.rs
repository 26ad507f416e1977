//! Exports `wit/plain.wit`, and uses nothing but WASI.

use std::fs;

use exports::acme::plain::values::{self, CounterBorrow, Everything};
use exports::acme::plain::words;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, OutgoingRequest, Scheme};

wit_bindgen::generate!({ world: "acme:plain/plain", generate_all });

struct Plain;

export!(Plain);

impl Guest for Plain {
    fn greet(first_name: Option<String>) -> String {
        format!("Hello, {}!", first_name.as_deref().unwrap_or("everyone"))
    }

    fn divide(a: i64, b: i64) -> Result<i64, String> {
        a.checked_div(b).ok_or_else(|| "that has no answer".into())
    }

    fn load(path: String) -> Result<Vec<u8>, String> {
        fs::read(path).map_err(|error| error.to_string())
    }

    fn save(path: String, text: String) -> Result<(), String> {
        fs::write(path, text).map_err(|error| error.to_string())
    }

    fn fetch(authority: String) -> Result<u16, String> {
        let request = OutgoingRequest::new(Fields::new());
        request.set_scheme(Some(&Scheme::Http)).unwrap();
        request.set_authority(Some(&authority)).unwrap();
        request.set_path_with_query(Some("/")).unwrap();
        let pending = outgoing_handler::handle(request, None).map_err(|it| it.to_string())?;
        pending.subscribe().block();
        let response = pending.get().unwrap().unwrap().map_err(|it| it.to_string())?;
        Ok(response.status())
    }

    fn setting(key: String) -> Option<String> {
        wasi::config::store::get(&key).unwrap()
    }
}

impl values::Guest for Plain {
    type Counter = Self;

    fn echo(all: Everything) -> Everything {
        all
    }

    fn peek(_: CounterBorrow<'_>) -> u32 {
        0
    }

    fn size(data: Vec<u8>) -> u64 {
        data.len() as u64
    }
}

impl values::GuestCounter for Plain {
    fn new() -> Self {
        Self
    }
}

impl words::Guest for Plain {
    fn size(text: String) -> u64 {
        text.split_whitespace().count() as u64
    }
}
