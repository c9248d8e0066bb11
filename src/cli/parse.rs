//! The values that flags take.

use std::net::SocketAddr;
use std::time::Duration;

pub fn key_value(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("write it as KEY=VALUE"),
    }
}

/// Reads `IP:PORT`, and also `:8080` and `localhost:8080`, as Go programs take them.
pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let parsed = match text.rsplit_once(':') {
        Some(("", port)) => format!("0.0.0.0:{port}").parse(),
        Some(("localhost", port)) => format!("127.0.0.1:{port}").parse(),
        _ => text.parse(),
    };
    parsed.map_err(|_| "write it as IP:PORT, such as 127.0.0.1:8080")
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);
    crate::openfaas::parse_duration(text)
        .filter(|time| *time <= LONGEST)
        .ok_or("write it as 500ms, 30s or 5m")
}
