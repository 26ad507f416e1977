//! Cancellation for HTTP clients from before protocol 2026-07-28.
//!
//! Later clients cancel a call by closing its connection. These send a notification in another
//! request, and name the call by an id that every client counts from zero. So each gets a random
//! label as its session id. Labels are never stored or checked, and any server takes any label.

use std::collections::HashMap;
use std::sync::Arc;

use http::HeaderValue;
use parking_lot::Mutex;
use rmcp::model::RequestId;
use tokio_util::sync::CancellationToken;

/// A client's label, and its id for a request.
pub(crate) type Key = (HeaderValue, RequestId);

/// The requests that are being answered now.
#[derive(Clone, Default)]
pub(crate) struct InFlight(Arc<Mutex<HashMap<Key, CancellationToken>>>);

impl InFlight {
    pub(crate) fn enter(&self, key: Key) -> Entry {
        let token = self.0.lock().entry(key.clone()).or_default().clone();
        Entry { table: self.clone(), key, token }
    }

    pub(crate) fn cancel(&self, key: &Key) {
        self.0.lock().get(key).inspect(|token| token.cancel());
    }
}

/// Leaves the table when dropped.
pub(crate) struct Entry {
    table: InFlight,
    key: Key,
    token: CancellationToken,
}

impl Entry {
    pub(crate) async fn cancelled(&self) {
        self.token.cancelled().await;
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.table.0.lock().remove(&self.key);
    }
}
