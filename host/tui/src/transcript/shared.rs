//! The transcript as the observer and the screen share it.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::Transcript;

#[derive(Clone, Default)]
pub struct Shared(Arc<(Mutex<Transcript>, Notify)>);

impl Shared {
    pub fn change<T>(&self, change: impl FnOnce(&mut Transcript) -> T) -> T {
        self.0.1.notify_one();
        change(&mut self.lock())
    }

    pub async fn changed(&self) {
        self.0.1.notified().await;
    }

    /// For drawing, which is no change.
    pub fn lock(&self) -> MutexGuard<'_, Transcript> {
        self.0.0.lock()
    }
}
