//! `status`: what is wrong comes first, then the backends, the routing file and drift.

use http::Method;

use super::RemoteError;
use super::args::Shared;
use super::client::Client;
use super::exit::Outcome;
use super::screen::{self, Field, Screen, Tone, counted};
use crate::control::report::{BackendStatus, Status};

/// More would push the backends off the screen.
const SHOWN_DRIFT: usize = 20;

pub(super) async fn run(shared: Shared) -> Result<Outcome, RemoteError> {
    let client = Client::new(&shared)?;
    let mut status: Status = client.send(client.request(Method::GET, "status")).await?;
    // Drift beyond the listed part could be in any namespace, so it still counts.
    let unlisted = status.drift_total.saturating_sub(status.drift.len());
    shared.narrow(&mut status.drift);
    status.drift_total = status.drift.len().saturating_add(unlisted);

    let troubles = troubles(&status);
    if shared.json {
        screen::print_json(&status)?;
    } else {
        render(&status, &troubles, client.gateway()).print()?;
    }
    Ok(Outcome::attention_if(!troubles.is_empty()))
}

fn troubles(status: &Status) -> Vec<(Tone, String)> {
    let ill = status.backends.iter().filter(|backend| backend.health != "healthy");
    let mut troubles: Vec<_> = ill
        .map(|BackendStatus { name, health, reason, .. }| {
            let colon = if reason.is_empty() { "" } else { ": " };
            (Tone::of(health), format!("{name} is {health}{colon}{reason}"))
        })
        .collect();
    if let Some(error) = &status.config.error {
        troubles.push((Tone::Bad, format!("The routing file was rejected: {error}")));
    }
    if status.drift_total > 0 {
        let count = counted(status.drift_total, "finding", "findings");
        troubles.push((Tone::Warning, format!("Drift: {count}")));
    }
    troubles.sort_by_key(|(tone, _)| *tone != Tone::Bad);
    troubles
}

fn render(status: &Status, troubles: &[(Tone, String)], gateway: &str) -> Screen {
    let mut screen = Screen::new();
    if troubles.is_empty() {
        screen.line(Tone::Good, "Every backend is healthy, and nothing has drifted.");
    }
    for (tone, trouble) in troubles {
        screen.line(*tone, trouble);
    }

    let headings = [
        "BACKEND",
        "HEALTH",
        "KIND",
        "PROBE",
        "INFLIGHT",
        "FUNCTIONS",
        "CALLS",
        "ERRORS",
        "MEAN",
        "LABELS",
    ];
    screen.table(headings, status.backends.iter().map(backend_row).collect());

    let Status { version, user, role, config, .. } = status;
    let loaded = screen::ago(config.loaded_at, status.time_ms);
    let stale = if config.error.is_some() { ", still in force" } else { "" };
    let key = if status.sealed { "yes" } else { "none, so drift is reported but not repaired" };
    let facts = [
        ("Federator", format!("{gateway}, version {version}, as {user} ({role})")),
        ("Routing file", format!("{}, loaded {loaded}{stale}", config.hash)),
        ("Key", key.to_owned()),
        ("Functions", status.functions.to_string()),
    ];
    screen.table(["", ""], facts.map(|(name, fact)| [Field::text(name), Field::text(fact)]).into());

    screen.findings("DRIFT", status.drift.iter().take(SHOWN_DRIFT));
    let hidden = status.drift_total - status.drift.len().min(SHOWN_DRIFT);
    if hidden > 0 {
        screen.line(Tone::Plain, format!("… and {hidden} more; --json lists up to a thousand"));
    }
    screen
}

fn backend_row(backend: &BackendStatus) -> [Field; 10] {
    let of = |limit: Option<u32>| limit.map(|limit| format!("/{limit}")).unwrap_or_default();
    let draining = if backend.drain { ", draining" } else { "" };
    let mean = (backend.calls > 0).then(|| backend.seconds * 1000.0 / backend.calls as f64);
    let labels: Vec<_> =
        backend.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    [
        Field::text(&backend.name),
        Field::toned(Tone::of(&backend.health), format!("{}{draining}", backend.health)),
        Field::text(&backend.kind),
        milliseconds(backend.probe_ms),
        Field::number(format!("{}{}", backend.inflight, of(backend.max_inflight))),
        Field::number(format!("{}{}", backend.functions, of(backend.max_functions))),
        Field::number(backend.calls),
        Field::number(backend.errors),
        milliseconds(mean),
        Field::text(labels.join(",")),
    ]
}

fn milliseconds(time: Option<f64>) -> Field {
    Field::number(match time {
        Some(time) if time < 10.0 => format!("{time:.1}ms"),
        Some(time) => format!("{time:.0}ms"),
        None => String::new(),
    })
}
