//! Logs failed logins, at a bounded rate, since anyone can cause them.

use std::time::Duration;

use http::HeaderValue;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::config::Auth;
use crate::telemetry::logs;

const LINES_PER_PERIOD: u32 = 60;
const PERIOD: Duration = Duration::from_secs(60);

/// The address of a request's client, as far as `trusted_proxies` lets it be known.
#[derive(Clone)]
pub struct ClientAddress(pub HeaderValue);

impl ClientAddress {
    pub fn text(&self) -> &str {
        self.0.to_str().unwrap_or_default()
    }
}

/// Counts the failed logins of the present period.
#[derive(Default)]
pub struct FailureLog(Mutex<Period>);

#[derive(Default)]
struct Period {
    began: Option<Instant>,
    logged: u32,
    /// The failures that have had no line since the last one that had.
    unlogged: u64,
}

impl FailureLog {
    /// Logs one failed login. The name that it `claimed` shows only if it is a user's, since people
    /// type passwords there by mistake.
    pub fn note(&self, auth: &Auth, claimed: Option<&str>, client: Option<&ClientAddress>) {
        let Some(unlogged) = self.0.lock().admit(Instant::now()) else { return };
        let user = claimed.filter(|name| auth.user(name).is_some());
        let client = client.map(ClientAddress::text);
        let unlogged = (unlogged > 0).then_some(unlogged);
        tracing::warn!(target: logs::AUDIT, { user, client, unlogged }, "login failed");
    }
}

impl Period {
    /// `None` if a failure at this time gets no line. Otherwise, how many before it got none.
    fn admit(&mut self, now: Instant) -> Option<u64> {
        if self.began.is_none_or(|began| now >= began + PERIOD) {
            self.began = Some(now);
            self.logged = 0;
        }
        if self.logged == LINES_PER_PERIOD {
            self.unlogged += 1;
            return None;
        }
        self.logged += 1;
        Some(std::mem::take(&mut self.unlogged))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_periods_first_line_counts_the_failures_that_had_none() {
        let (mut period, start) = (Period::default(), Instant::now());
        let logged = (0..100).filter_map(|_| period.admit(start)).count();
        assert_eq!(logged, 60);
        assert_eq!(period.admit(start + PERIOD), Some(40));
        assert_eq!(period.admit(start + PERIOD), Some(0));
    }
}
