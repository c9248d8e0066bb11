//! The metrics. Every label comes from the routing file, the inventory or the queue, never from a caller.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use strum::{VariantArray, VariantNames};
use tokio::time::Instant;

use super::Api;
use super::federation::is_noteworthy;
use crate::config::Team;
use crate::converge::Rollouts;
use crate::inventory::{Reading, View};
use crate::model::{BackendState, Failure, Revision};
use crate::openfaas::FunctionId;
use crate::policy::converge::{DriftKind, RepairKind};
use crate::queue::{Backlog, Queue};
use crate::telemetry::logs;
use crate::telemetry::{BackendCounters, ByStatus, Failover, Grade, PickOutcome, Scrape, Totals};

const TRIM_EVERY: Duration = Duration::from_secs(60);

impl Api {
    pub fn scrape(&self) -> Scrape {
        let (view, totals) = (self.inventory.current(), self.counters.totals(|_| true));
        let mut scrape = Scrape::default();
        calls(&mut scrape, &view, &totals);
        picks(&mut scrape, &totals);
        attempts(&mut scrape, &view, &totals);
        backends(&mut scrape, &view);
        ejections(&mut scrape, &view);
        unserved(&mut scrape, &view);
        teams(&mut scrape, &view);
        queue(&mut scrape, &view, &self.queue);
        self.convergence(&mut scrape, view.clone().into());

        self.release_metrics(&mut scrape, &view.clone().into());
        let history = self.reloads.history();
        for (name, help, count) in [
            ("faas_federated_config_reloads", "Routing files put in force", history.reloads),
            ("faas_federated_config_errors", "Routing files rejected", history.errors),
            ("faas_federated_password_hashes", "Hashes computed", self.logins.hashes_computed()),
            (
                "faas_federated_dropped_log_lines",
                "Lines that nobody read in time",
                logs::dropped_lines(),
            ),
        ] {
            scrape.counter(name, help, [(Vec::new(), count)]);
        }
        scrape.gauge(
            "faas_federated_config_last_reload_successful",
            "Whether the routing file on disk is in force",
            [(Vec::new(), f64::from(history.error.is_none()))],
        );
        scrape
    }

    /// Drops the counts of what has gone, so that the label sets stay bounded.
    pub async fn trim_counters(self: Arc<Self>) {
        loop {
            tokio::time::sleep(TRIM_EVERY).await;
            let view = self.inventory.current();
            let keys: HashSet<u64> =
                revisions(&view).map(|revision| revision.routing.key).collect();
            let has_function = |id: &FunctionId| view.snapshot.entry(id).is_some();
            self.counters.retain(
                |key| keys.contains(&key),
                has_function,
                |name| view.backend(name).is_some(),
            );
        }
    }

    fn release_metrics(&self, scrape: &mut Scrape, view: &Reading) {
        let functions = view.snapshot.functions().filter(|function| is_noteworthy(function));
        let shares = functions.filter_map(|function| {
            let progress = self.progress(view, function, |_| true)?;
            let labels = vec![
                ("function_name", function.id.to_string()),
                ("revision", progress.revision.unwrap_or_default()),
                ("state", progress.state.to_string()),
            ];
            Some((labels, progress.share / 100.0))
        });
        scrape.gauge(
            "faas_federated_release_share",
            "Of a last deploy that does not take all calls",
            shares,
        );
        let verdicts = Rollouts::VERDICTS.map(|verdict| {
            (vec![("verdict", verdict.to_owned())], self.rollouts.verdicts(verdict))
        });
        scrape.counter("faas_federated_rollout_verdicts", "Reached by this federator", verdicts);
    }

    fn convergence(&self, scrape: &mut Scrape, view: Reading) {
        let snapshot = &view.snapshot;
        let functions = [(Vec::new(), snapshot.functions().count() as f64)];
        scrape.gauge("faas_federated_functions", "Functions across all backends", functions);
        let marks = snapshot.entries().flat_map(|function| &function.marks);
        let stored = marks.flat_map(|known| &known.stored);
        let tombstones = stored.filter(|stored| stored.mark.is_tombstone()).count();
        let tombstones = [(Vec::new(), tombstones as f64)];
        scrape.gauge("faas_federated_tombstones", "Tombstones across all backends", tombstones);

        let mut counts: HashMap<&str, u32> = HashMap::default();
        let others = self.reconciler.secret_drift(&view).into_iter();
        let others = others.chain(self.reconciler.lost_drift()).map(|(_, drift)| drift);
        for drift in self.all_drift(&view).map(|(_, drift)| drift).chain(others) {
            *counts.entry(drift.kind.name()).or_default() += 1;
        }
        let drift = DriftKind::reported().map(DriftKind::name).map(|kind| {
            (vec![("kind", kind.to_owned())], f64::from(counts.get(kind).copied().unwrap_or(0)))
        });
        scrape.gauge("faas_federated_drift", "Differences from what is wanted", drift);

        let writes = self.reconciler.writes();
        let pairs = RepairKind::VARIANTS.iter().flat_map(|&kind| [(kind, true), (kind, false)]);
        let writes = pairs.map(|(kind, is_ok)| {
            let labels = vec![("action", kind.name().to_owned()), outcome(is_ok)];
            (labels, writes.get(&(kind, is_ok)).copied().unwrap_or(0))
        });
        scrape.counter("faas_federated_background_writes", "Repairs", writes);
    }
}

fn calls(scrape: &mut Scrape, view: &View, totals: &Totals) {
    // A call that was given no revision shares its series with those of a function that has none.
    let mut series: BTreeMap<(&FunctionId, &str), ByStatus> = BTreeMap::new();
    for revision in revisions(view) {
        if let Some(counters) = totals.revisions.get(&revision.routing.key) {
            let tag = revision.tag.as_deref().unwrap_or_default();
            series.entry((&revision.input.id, tag)).or_default().add(&counters.calls.by_status);
        }
    }
    for (id, counters) in &totals.turned_away {
        if view.snapshot.function(&id.namespace, &id.name).is_some() {
            series.entry((id, "")).or_default().add(&counters.by_status);
        }
    }
    let mut samples = Vec::new();
    for ((id, tag), by_status) in &series {
        for (status, histogram) in by_status.iter() {
            let labels = vec![
                ("function_name", id.to_string()),
                ("revision", (*tag).to_owned()),
                ("code", status.to_string()),
            ];
            samples.push((labels, histogram.clone()));
        }
    }
    let counts = samples.iter().map(|(labels, histogram)| (labels.clone(), histogram.count()));
    scrape.counter("gateway_function_invocation", "Calls", counts);
    scrape.histogram("gateway_functions_seconds", "Time to the answer's head", samples);

    // Every status is reported from zero, so that an alert on a rate sees the first refusals.
    let refused = [400, 401, 403, 404, 408, 429, 501, 502, 503, 504, 508].map(|status: u16| {
        (vec![("code", status.to_string())], totals.refused.get(&status).copied().unwrap_or(0))
    });
    scrape.counter("faas_federated_refused_calls", "Calls answered by the federator", refused);
}

fn picks(scrape: &mut Scrape, totals: &Totals) {
    let samples = totals.picks.iter().flat_map(|(function, counts)| {
        PickOutcome::VARIANTS.iter().map(|&outcome| {
            let labels = vec![("function_name", function.to_string()), word("outcome", outcome)];
            (labels, counts[outcome as usize])
        })
    });
    scrape.counter("faas_federated_picks", "Calls that have a picker", samples);
}

fn attempts(scrape: &mut Scrape, view: &View, totals: &Totals) {
    let counts =
        |backend: &BackendState| totals.backends.get(backend.name()).cloned().unwrap_or_default();
    let counters: Vec<(_, BackendCounters)> =
        view.snapshot.backends.iter().map(|backend| (label(backend), counts(backend))).collect();
    let by_outcome = counters.iter().flat_map(|(backend, counts)| {
        let counts = Grade::VARIANTS.iter().zip(counts.grades);
        counts.map(|(&grade, count)| (vec![backend.clone(), word("outcome", grade)], count))
    });
    scrape.counter("faas_federated_backend_calls", "Attempts", by_outcome);
    let times =
        counters.iter().map(|(backend, counts)| (vec![backend.clone()], counts.attempts.clone()));
    scrape.histogram("faas_federated_backend_call_seconds", "Time to the answer's head", times);
    let broken = counters.iter().map(|(backend, counts)| (vec![backend.clone()], counts.broken));
    scrape.counter(
        "faas_federated_broken_answers",
        "Answers that broke off after a good head",
        broken,
    );
    let failovers = counters.iter().flat_map(|(backend, counts)| {
        let counts = Failover::VARIANTS.iter().zip(counts.failovers);
        counts.map(|(&why, count)| (vec![backend.clone(), word("reason", why)], count))
    });
    scrape.counter("faas_federated_failovers", "Calls that left a backend for another", failovers);
}

fn backends(scrape: &mut Scrape, view: &View) {
    let mut gauge = |name, help, read: &dyn Fn(&BackendState) -> Option<f64>| {
        let backends = view.snapshot.backends.iter();
        scrape.gauge(
            name,
            help,
            backends.filter_map(|backend| Some((vec![label(backend)], read(backend)?))),
        );
    };
    gauge("faas_federated_backend_up", "0 while it is down", &|backend| {
        Some(view.backend(backend.name())?.health.outage().is_none().into())
    });
    gauge("faas_federated_backend_queue_up", "0 while its queue keeps failing", &|backend| {
        Some(view.backend(backend.name())?.health.queue_failure().is_none().into())
    });
    gauge("faas_federated_backend_listed", "1 if its last listing worked", &|backend| {
        let mut tried = backend.namespaces.values().filter(|namespace| namespace.was_tried);
        let are_functions_listed = tried.all(|namespace| namespace.functions.is_current());
        Some((backend.layout.is_current() && are_functions_listed).into())
    });
    gauge("faas_federated_backend_probe_seconds", "How long its probe takes", &|backend| {
        Some(view.backend(backend.name())?.health.probe_time()?.as_secs_f64())
    });
    gauge("faas_federated_backend_inflight", "Calls in flight", &|backend| {
        Some(view.backend(backend.name())?.inflight().into())
    });
    gauge("faas_federated_backend_max_inflight", "The limit on calls in flight", &|backend| {
        backend.config.max_inflight.map(f64::from)
    });
    gauge("faas_federated_backend_functions", "Functions that it holds", &|backend| {
        Some(backend.usage.functions as f64)
    });
    gauge(
        "faas_federated_backend_idle_seconds",
        "The longest that it has lately been seen to keep an idle connection",
        &|backend| Some(view.backend(backend.name())?.idle_limit.proven().as_secs_f64()),
    );
    let cold = view
        .backends
        .iter()
        .map(|backend| (vec![("backend", backend.name.to_string())], backend.cold_calls()));
    scrape.counter("faas_federated_cold_calls", "Calls that waited for a new connection", cold);
}

fn teams(scrape: &mut Scrape, view: &View) {
    let mut gauge = |name, help, read: fn(&Team) -> usize| {
        let teams = view.config().teams.iter();
        scrape.gauge(
            name,
            help,
            teams.map(|team| (vec![("team", team.name().to_string())], read(team) as f64)),
        );
    };
    gauge("faas_federated_team_known", "0 while its routes are unknown", |team| {
        team.is_known.into()
    });
    gauge("faas_federated_team_problems", "Refusals, and a source that fails", |team| {
        team.refusals().chain(team.trouble.clone()).count()
    });
}

/// The counts are of the whole queue, so every federator reports the same.
fn queue(scrape: &mut Scrape, view: &View, queue: &Queue) {
    if view.config().queue.is_none() {
        return;
    }
    let backlogs = queue.backlogs();
    let is_up = [(Vec::new(), f64::from(backlogs.is_ok()))];
    scrape.gauge("faas_federated_queue_up", "0 while JetStream is away", is_up);
    let backlogs = backlogs.unwrap_or_default();
    let mut gauge = |name, help, read: &dyn Fn(&Backlog) -> Option<f64>| {
        let samples = backlogs.iter().filter_map(|(function, backlog)| {
            Some((vec![("function_name", function.to_string())], read(backlog)?))
        });
        scrape.gauge(name, help, samples);
    };
    let age = |time: Option<Timestamp>| {
        Some(Timestamp::now().duration_since(time?).as_secs_f64().max(0.0))
    };
    gauge("faas_federated_queue_waiting", "Calls and callbacks that wait or run", &|backlog| {
        Some(backlog.waiting as f64)
    });
    gauge("faas_federated_queue_oldest_seconds", "How long the oldest has waited", &|backlog| {
        age(backlog.waiting_since)
    });
    gauge(
        "faas_federated_queue_failed",
        "Calls that have failed for good, and are kept",
        &|backlog| Some(backlog.failed as f64),
    );
    gauge(
        "faas_federated_queue_last_failure_seconds",
        "How long ago the last one failed",
        &|backlog| age(backlog.last_failure),
    );
}

fn ejections(scrape: &mut Scrape, view: &View) {
    let mut counts: HashMap<(usize, &str), u32> = HashMap::default();
    for (_, target, cause) in view.ejections(Instant::now()) {
        *counts.entry((target.position, cause.into())).or_default() += 1;
    }
    let counts = &counts;
    let samples = view.backends.iter().enumerate().flat_map(|(position, backend)| {
        let of_copies = Failure::VARIANTS.iter().filter(|cause| !cause.starts_with("queue"));
        of_copies.map(move |&cause| {
            let labels = vec![("backend", backend.name.to_string()), ("cause", cause.to_owned())];
            (labels, f64::from(counts.get(&(position, cause)).copied().unwrap_or(0)))
        })
    });
    scrape.gauge(
        "faas_federated_ejected_copies",
        "Copies that keep failing, and are passed over",
        samples,
    );
}

fn unserved(scrape: &mut Scrape, view: &View) {
    let now = Instant::now();
    let samples = view.snapshot.functions().filter_map(|function| {
        let cause = view.unserved(function, now)?.cause();
        Some((vec![("function_name", function.id.to_string()), word("cause", cause)], 1.0))
    });
    scrape.gauge("faas_federated_unserved", "1 for each function that no copy can serve", samples);
}

fn word(label: &'static str, value: impl Into<&'static str>) -> (&'static str, String) {
    (label, value.into().to_owned())
}

fn revisions(view: &View) -> impl Iterator<Item = &Revision> {
    view.snapshot.functions().flat_map(|function| &function.revisions)
}

fn label(backend: &BackendState) -> (&'static str, String) {
    ("backend", backend.name().to_string())
}

fn outcome(is_ok: bool) -> (&'static str, String) {
    ("outcome", if is_ok { "ok" } else { "error" }.to_owned())
}
