//! Publishes the ports that programs in the background listen on, where the user agrees.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use mortise_log::OrLog;

use super::{ProxyUser, Shared};

const INTERVAL: Duration = Duration::from_millis(250);

/// From here on the kernel picks the ports, for listeners that nobody means to visit.
const FIRST_EPHEMERAL: u16 = 32768;

/// A port that has been decided on, for as long as its program runs.
struct Offer {
    user: Arc<ProxyUser>,
    is_published: bool,
}

/// Sleeps while no program runs.
pub(super) async fn run(shared: Arc<Shared>) {
    let mut offers = BTreeMap::new();
    // A port must be there twice, so that one that is only tried is not offered.
    let mut seen_before = BTreeSet::new();
    loop {
        tokio::time::sleep(INTERVAL).await;
        for (port, offer) in offers.extract_if(.., |_, it: &mut Offer| !it.user.is_running()) {
            if offer.is_published {
                shared.published.publisher.close(port);
            }
        }
        let running = shared.running();
        let Some(latest) = running.iter().max_by_key(|user| user.started) else {
            shared.admitted.notified().await;
            continue;
        };
        // A test that a call is waiting for has servers of its own.
        if !running.iter().all(|user| user.rights.is_in_background()) {
            continue;
        }
        let mut seen = listening(&shared).await.unwrap_or_default();
        seen.retain(|port| !shared.forwarded.lock().contains(port));
        for &port in seen.intersection(&seen_before) {
            if !offers.contains_key(&port) && !shared.published.publisher.holds(port) {
                let is_published = offer(&shared, latest, port).await;
                offers.insert(port, Offer { user: Arc::clone(latest), is_published });
            }
        }
        seen_before = seen;
    }
}

async fn listening(shared: &Shared) -> Option<BTreeSet<u16>> {
    let link = shared.link.upgrade()?;
    let ports = tokio::task::spawn_blocking(move || link.listening_ports()).await.ok()?;
    let ports = ports.or_debug("list the jail's ports")?;
    Some(ports.into_iter().filter(|&port| port < FIRST_EPHEMERAL).collect())
}

async fn offer(shared: &Shared, user: &ProxyUser, port: u16) -> bool {
    let is_allowed = user.while_running(user.rights.may_publish(port)).await == Some(true);
    let warn = |error: &std::io::Error| user.rights.warn(&error.to_string());
    is_allowed && shared.published.publisher.open_for_now(port).inspect_err(warn).is_ok()
}
