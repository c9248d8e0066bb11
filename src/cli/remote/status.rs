//! `status`: what is wrong comes first, then the backends, the routing file and drift.

use http::Method;

use super::RemoteError;
use super::args::CommonArgs;
use super::client::FederatorClient;
use super::exit::Exit;
use super::text::{self, Emphasis, TableCell, TextOutput};
use crate::api::report::{BackendStatus, Problem, Severity, Status, TeamStatus};
use crate::model::InnerFederation;
use crate::openfaas::name::counted;

/// More would push the backends off the screen.
const SHOWN_ROWS: usize = 20;

pub(super) async fn run(common: CommonArgs) -> Result<Exit, RemoteError> {
    let client = FederatorClient::new(&common)?;
    let mut status: Status = client.send(client.request(Method::GET, "status")).await?;
    // Drift beyond the listed part could be in any namespace, so it still counts.
    let unlisted = status.drift_total.saturating_sub(status.drift.len());
    common.filter_by_namespace(&mut status.drift);
    common.filter_by_namespace(&mut status.ejected);
    common.filter_by_namespace(&mut status.unserved);
    common.filter_by_namespace(&mut status.failing);
    status.drift_total = status.drift.len().saturating_add(unlisted);

    if let Some(only) = &common.namespace {
        status.unmanaged_drift.retain(|namespace, _| namespace == only);
        status.releases.retain(|release| release.namespace == *only);
        if let Some(queue) = &mut status.queue {
            queue.functions.retain(|backlog| backlog.namespace == *only);
        }
    }
    status.find_problems();
    if common.json {
        text::print_json(&status)?;
    } else {
        render(&status, client.gateway()).print()?;
    }
    Ok(Exit::attention_if(!status.problems.is_empty()))
}

fn show_problem(output: &mut TextOutput, problem: &Problem) {
    let Problem { severity, title, cause, advice, .. } = problem;
    let emphasis = match severity {
        Severity::Critical => Emphasis::Bad,
        Severity::Warning => Emphasis::Warning,
    };
    let colon = if cause.is_empty() { "" } else { ": " };
    output.line(emphasis, format!("{title}{colon}{cause}"));
    if !advice.is_empty() {
        output.line(Emphasis::Plain, format!("  {advice}"));
    }
}

fn render(status: &Status, gateway: &str) -> TextOutput {
    let mut output = TextOutput::new();
    if status.problems.is_empty() {
        let what =
            if status.drift_total == 0 { "nothing" } else { "nothing that a federator deployed" };
        output.line(Emphasis::Good, format!("Every backend is healthy, and {what} has drifted."));
    }
    for problem in &status.problems {
        show_problem(&mut output, problem);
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
    let mut rows = Vec::new();
    for backend in &status.backends {
        rows.push(backend_row(backend));
        add_inner_rows(&mut rows, &backend.name, backend.inner.as_ref());
    }
    output.table(headings, rows);

    let Status { version, user, role, config, .. } = status;
    let loaded = text::ago(config.loaded_at, status.time_ms);
    let stale = if config.error.is_some() { ", still in force" } else { "" };

    let facts = [
        ("Federator", format!("{gateway}, version {version}, as {user} ({role})")),
        ("Routing file", format!("{}, loaded {loaded}{stale}", config.hash)),
        ("Key", key(status)),
        ("Functions", functions(status)),
    ];
    output.table(
        ["", ""],
        facts.map(|(name, fact)| [TableCell::text(name), TableCell::text(fact)]).into(),
    );

    if !status.teams.is_empty() {
        output.table(
            ["TEAM", "SOURCE", "ROUTES", "REFUSED"],
            status.teams.iter().map(team_row).collect(),
        );
    }
    super::progress::table(&mut output, status.releases.iter().take(SHOWN_ROWS));
    let backlogs = status.queue.iter().flat_map(|queue| &queue.functions);
    super::queue::backlog_table(&mut output, backlogs.take(SHOWN_ROWS), status.time_ms);
    output.findings("CALLS", status.failing.iter().chain(&status.unserved).take(SHOWN_ROWS));
    output.findings("COPY", status.ejected.iter().take(SHOWN_ROWS));
    output.findings("DRIFT", status.drift.iter().take(SHOWN_ROWS));
    let tables = [
        status.releases.len(),
        status.queue.as_ref().map_or(0, |queue| queue.functions.len()),
        status.failing.len() + status.unserved.len(),
        status.ejected.len(),
    ];
    let hidden_drift = status.drift_total - status.drift.len().min(SHOWN_ROWS);
    let hidden =
        hidden_drift + tables.map(|rows| rows.saturating_sub(SHOWN_ROWS)).iter().sum::<usize>();
    if hidden > 0 {
        output.line(Emphasis::Plain, format!("… and {hidden} more; --json lists up to a thousand"));
    }
    output
}

fn functions(Status { functions, unadopted, .. }: &Status) -> String {
    match unadopted {
        0 => functions.to_string(),
        _ => format!(
            "{functions}, of which {unadopted} not adopted yet; see `faas-federated adopt --help`"
        ),
    }
}

fn key(status: &Status) -> String {
    if status.locked > 0 {
        return "does not open every stamp".to_owned();
    }
    let Some(old) = &status.old_keys else { return "ok".to_owned() };
    if old.may_go {
        return "nothing needs the later lines of the key file; they may go once every federator has the same first line"
            .into();
    }
    if old.queue {
        return "keep the old key, since queued calls may need it".to_owned();
    }
    if old.copies + old.marks == 0 {
        let unknown = old.unknown.join(", ");
        return format!("keep the old key until these backends can be read: {unknown}");
    }
    let copies = counted(old.copies, "copy", "copies");
    let marks = counted(old.marks, "mark", "marks");
    let unknown = if old.unknown.is_empty() {
        String::new()
    } else {
        format!(", and perhaps more on {}", old.unknown.join(", "))
    };
    format!("keep the old key, which is needed by {copies} and {marks}{unknown}")
}

fn backend_row(backend: &BackendStatus) -> [TableCell; 10] {
    let of = |limit: Option<u32>| limit.map(|limit| format!("/{limit}")).unwrap_or_default();
    let draining = if backend.drain { ", draining" } else { "" };
    let mean = (backend.calls > 0).then(|| backend.seconds * 1000.0 / backend.calls as f64);
    let labels: Vec<_> =
        backend.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    [
        TableCell::text(&backend.name),
        TableCell::emphasized(backend.health.into(), format!("{}{draining}", backend.health)),
        TableCell::text(&backend.kind),
        milliseconds(backend.probe_ms),
        TableCell::number(format!("{}{}", backend.inflight, of(backend.max_inflight))),
        TableCell::number(format!("{}{}", backend.functions, of(backend.max_functions))),
        TableCell::number(backend.calls),
        TableCell::number(backend.errors),
        milliseconds(mean),
        TableCell::text(labels.join(",")),
    ]
}

fn team_row(team: &TeamStatus) -> [TableCell; 4] {
    let routes = if team.known { team.routes.to_string() } else { "unknown".to_owned() };
    [
        TableCell::text(&team.name),
        TableCell::text(&team.source),
        TableCell::number(routes),
        TableCell::number(team.refused.len()),
    ]
}

fn add_inner_rows(rows: &mut Vec<[TableCell; 10]>, path: &str, inner: Option<&InnerFederation>) {
    for backend in inner.iter().flat_map(|inner| &inner.backends) {
        let path = format!("{path}/{}", backend.name);
        // Only BACKEND and HEALTH are known. Of the empty columns, KIND and LABELS align as text.
        rows.push(std::array::from_fn(|column| match column {
            0 => TableCell::text(&path),
            1 => TableCell::emphasized(backend.health.into(), backend.health.to_string()),
            2 | 9 => TableCell::text(""),
            _ => TableCell::number(""),
        }));
        add_inner_rows(rows, &path, backend.inner.as_ref());
    }
}

fn milliseconds(time: Option<f64>) -> TableCell {
    TableCell::number(match time {
        Some(time) if time < 10.0 => format!("{time:.1}ms"),
        Some(time) => format!("{time:.0}ms"),
        None => String::new(),
    })
}
