//! A duration, as OpenFaaS's programs take one in their variables.

use std::time::Duration;

/// Bare seconds, or numbers with units.
pub fn parse_duration(text: &str) -> Option<Duration> {
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    }
}
