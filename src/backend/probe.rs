//! Probes a backend's `/healthz`.

use std::sync::Arc;

use tokio::time::{Instant, sleep_until};

use super::Backend;

/// Runs until dropped. On the defaults, a link that drops packets is noticed within 4 s: up to a
/// second until the next probe, then two in a row that each time out after 1.5 s.
pub async fn probe(backend: Arc<Backend>) {
    let mut was_down = false;
    loop {
        let (client, started) = (backend.client(), Instant::now());
        let result = client.check_health(client.timeouts.connect * 3 / 4).await;
        let now = Instant::now();
        backend.health.probed(&result.map(|()| now - started), now, client.beat);
        let outage = backend.health.outage();
        match (&outage, was_down) {
            (Some(cause), false) => {
                tracing::warn!(backend = &*backend.name, cause, "backend is down")
            }
            (None, true) => tracing::info!(backend = &*backend.name, "backend is back"),
            _ => {}
        }
        was_down = outage.is_some();
        sleep_until(started + client.beat).await;
    }
}
