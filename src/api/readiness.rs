//! What `/readyz` answers.

use http::StatusCode;
use tokio::time::Instant;

use super::Api;
use crate::backend::HealthState;

/// The body of a 200, or else the status and the reason for not being ready.
pub type Readiness = Result<&'static str, (StatusCode, &'static str)>;

impl Api {
    /// Whether this process should be sent requests.
    pub fn readiness(&self) -> Readiness {
        if self.leaving.is_cancelled() {
            unready("shutting down\n")
        } else if !self.inventory.is_ready() {
            unready("not every backend has been tried\n")
        } else {
            Ok("OK\n")
        }
    }

    /// Like [`Self::readiness`], but some backend must be up too. This is for a balancer that has
    /// other federations to choose from.
    pub(super) fn readiness_for_calls(&self) -> Readiness {
        let view = self.inventory.current();
        let (now, probe_interval) = (Instant::now(), view.config().sync.probe_interval());
        let mut states =
            view.backends.iter().map(|backend| backend.health.state(now, probe_interval));
        let ready = self.readiness()?;
        let is_any_up =
            states.any(|state| matches!(state, HealthState::Up | HealthState::Returning));
        if is_any_up { Ok(ready) } else { unready("no backend is up\n") }
    }
}

fn unready(why: &'static str) -> Readiness {
    Err((StatusCode::SERVICE_UNAVAILABLE, why))
}
