//! Probes a backend's `/healthz`, or an inner federator's `/readyz`.

use std::sync::Arc;

use tokio::time::{Instant, sleep_until, timeout};

use super::{Backend, BackendError, Client};

/// Runs until dropped. On the defaults, a link that drops packets is noticed within 4 s: up to a
/// second until the next probe, then two in a row that each time out after 1.5 s.
pub async fn probe(backend: Arc<Backend>) {
    let mut was_down = false;
    loop {
        let (client, started) = (backend.client(), Instant::now());
        let result = check(&backend, client.over(backend.probe_transport.clone())).await;
        let now = Instant::now();
        backend.health.probed(&result.map(|()| now - started), now, client.probe_interval);
        let outage = backend.health.outage();
        match (&outage, was_down) {
            (Some(cause), false) => {
                tracing::warn!(backend = &*backend.name, cause, "backend is down")
            }
            (None, true) => tracing::info!(backend = &*backend.name, "backend is back"),
            _ => {}
        }
        was_down = outage.is_some();
        sleep_until(started + client.probe_interval).await;
    }
}

/// A late answer fails the probe, but is still a sign of life: a backend that is only slow must
/// not lose its calls in flight.
async fn check(backend: &Arc<Backend>, client: Client) -> Result<(), BackendError> {
    const LATE_FACTOR: u32 = 4;
    let (limit, backend) = (client.timeouts.connect * 3 / 4, backend.clone());
    let asking = tokio::spawn(async move {
        let path = if backend.is_federator() { "/readyz" } else { "/healthz" };
        let result = client.check_health(path, limit * LATE_FACTOR).await;
        if result.is_ok() {
            backend.health.heard();
        }
        result
    });
    let answer = timeout(limit, asking).await.ok().and_then(Result::ok);
    answer.unwrap_or(Err(BackendError::Timeout(limit, "timeouts.connect")))
}
