//! Regions that differ: edits of overrides, and secrets that are written during trouble.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::time::Instant;

use super::federator::Federator;
use super::operation::{LANDING, SECRET_WRITE, SecretWrite};
use super::random::chance;
use super::routing_file::{BACKENDS, FILE_SECRET, NORTH};
use super::run::Run;
use super::world::State;
use crate::converge::SecretChange;
use crate::inventory::ReadScope;
use crate::model::BackendState;
use crate::openfaas::{FunctionId, STOCK_NAMESPACE, Secret};
use crate::policy::converge::DriftKind;

const SECRET: &str = "db";

impl Run {
    pub fn regional_trouble(&mut self) {
        let which = fastrand::usize(..2);
        match fastrand::u8(..8) {
            0 => self.latest.region = fastrand::u8(..3),
            1 | 2 => self.latest.secret_saved = Some(self.state(|state| state.now_millis())),
            3 => return self.lose_secrets(),
            _ => return self.write_secret(which),
        }
        self.load(which);
        if chance(0.5) {
            self.load(1 - which);
        }
    }

    /// A backend loses a secret, as if it were rebuilt. Only the secrets from files can come back
    /// by themselves.
    fn lose_secrets(&self) {
        let backend = fastrand::usize(..BACKENDS.len());
        self.state(|state| {
            state.tell(format_args!("{} loses {FILE_SECRET}", BACKENDS[backend]));
            // A stated limit: an inner federator lists a secret while any of its backends has it.
            if backend == NORTH {
                state
                    .spare
                    .namespaces
                    .get_mut(STOCK_NAMESPACE)
                    .unwrap()
                    .secrets
                    .remove(FILE_SECRET);
            }
            state.clusters[backend]
                .namespaces
                .get_mut(STOCK_NAMESPACE)
                .unwrap()
                .secrets
                .remove(FILE_SECRET);
        });
    }

    fn write_secret(&self, federator: usize) {
        if self.is_suspended(federator) {
            return;
        }
        let only = chance(0.15).then(|| fastrand::usize(..BACKENDS.len()));
        let (index, value) = self.state(|state| {
            let index = state.secret_writes.len();
            let value = chance(0.8).then(|| format!("v{index}"));
            state.tell(format_args!("{federator} takes secret #{index}: {value:?} for {only:?}"));
            let began = Instant::now();
            let write = SecretWrite {
                value: value.clone(),
                only,
                federator,
                began,
                ended: None,
                is_recorded: false,
            };
            state.secret_writes.push(write);
            (index, value)
        });
        let (world, writer) = (self.world.clone(), self.federators[federator].writer.clone());
        self.federators[federator].tasks.spawn(SECRET_WRITE.scope(index, async move {
            let reading = writer.read(&ReadScope::Layout).await;
            let user = reading.config().auth.user("admin").unwrap();
            let asked =
                (0..BACKENDS.len()).filter(|backend| only.is_none_or(|only| only == *backend));
            let asked: Vec<Arc<str>> = asked.map(|backend| BACKENDS[backend].into()).collect();
            let id = FunctionId::new(STOCK_NAMESPACE, SECRET);
            let secret = Secret {
                name: SECRET.into(),
                value: value.clone().unwrap_or_default(),
                ..Secret::default()
            };
            let write = |change| {
                writer.write_secret(&reading, (user, &asked), &id, (change, secret.clone()))
            };
            let mut result =
                write(if value.is_some() { SecretChange::Update } else { SecretChange::Delete })
                    .await;
            if value.is_some() && matches!(result, Err(crate::converge::SecretError::NotFound(_))) {
                result = write(SecretChange::Create).await;
            }
            let state = &mut *world.state.lock();
            state.tell(format_args!(
                "secret #{index} ends: {:?}",
                result.map_err(|error| error.to_string())
            ));
            state.secret_writes[index].ended = Some(Instant::now());
        }));
    }

    /// Does as `status` advises when the backends' value is from a newer file than either federator
    /// has. Returns whether the file was saved again.
    pub fn save_an_outdated_file_again(&mut self) -> bool {
        let is_outdated = self.federators.iter().all(has_an_older_file);
        if is_outdated {
            self.latest.secret_saved = Some(self.state(|state| state.now_millis()));
            self.load_both();
        }
        is_outdated
    }

    /// After healing, each backend has its own values. It also has the last secret, unless the
    /// federators report that it has not.
    pub fn judge_regions(&self) {
        let reported = [SECRET, FILE_SECRET].map(|name| self.reported_old(name));
        self.state(|state| {
            let from_file = self.latest.secret_saved.map(|saved| saved.to_string());
            let mut unreported = BTreeSet::new();
            for (backend, name) in BACKENDS.iter().enumerate() {
                let value = |secret| {
                    state.clusters[backend].namespaces[STOCK_NAMESPACE].secrets.get(secret).cloned()
                };
                let (held, of_file) = (value(SECRET), value(FILE_SECRET));
                // A stated limit: a value that has landed without its mark cannot be seen.
                let is_told = |secret, reported: &BTreeSet<Arc<str>>| {
                    reported.contains(*name) || state.unmarked.contains_key(&(backend, secret))
                };
                let (is_told, is_file_told) = (
                    is_told(SECRET.to_owned(), &reported[0]),
                    is_told(FILE_SECRET.to_owned(), &reported[1]),
                );
                if from_file.is_some()
                    && of_file != from_file
                    && (of_file.is_none() || !is_file_told)
                {
                    state.violate(
                        "a secret does not follow its file",
                        format!("{name} has {of_file:?}"),
                    );
                }
                if !is_told {
                    unreported.insert(held.clone());
                }
                if let Err(kind) = judge_secret(state, backend, held.as_deref(), is_told) {
                    state.violate(kind, format!("{name} has {held:?}"));
                }
            }
            if unreported.len() > 1 && state.secret_writes.iter().all(|write| write.only.is_none())
            {
                state.violate("secrets differ unreported", format!("{unreported:?}"));
            }
        });
    }

    /// The backends that both federators report.
    fn reported_old(&self, secret: &str) -> BTreeSet<Arc<str>> {
        let [first, second] = self.federators.each_ref().map(|federator| {
            let view = federator.writer.inventory.current();
            let drift = federator.reconciler.secret_drift(&view);
            let has_drift_below = |backend: &&BackendState| {
                backend.inner.as_ref().is_some_and(|inner| inner.drift > 0)
            };
            let below = view
                .snapshot
                .backends
                .iter()
                .filter(has_drift_below)
                .map(|backend| backend.name().clone());
            let old = drift.into_iter().filter(|(id, drift)| {
                drift.kind == DriftKind::SecretOld
                    && (*id.name == *secret || id.name.len() > secret.len() + 8)
            });
            BTreeSet::from_iter(old.filter_map(|(_, drift)| drift.backend).chain(below))
        });
        &first & &second
    }
}

fn has_an_older_file(federator: &Federator) -> bool {
    let drift = federator.reconciler.secret_drift(&federator.writer.inventory.current());
    drift.iter().any(|(_, drift)| drift.detail.contains("newer file"))
}

fn judge_secret(
    state: &State,
    backend: usize,
    held: Option<&str>,
    is_told: bool,
) -> Result<(), &'static str> {
    let writes =
        || state.secret_writes.iter().filter(|write| write.only.is_none_or(|only| only == backend));
    let is_before = |write: &SecretWrite, later: &SecretWrite| {
        write.ended.is_some_and(|ended| ended + LANDING < later.began)
    };
    let is_outdone =
        |write: &SecretWrite| writes().any(|later| later.is_recorded && is_before(write, later));
    let may_be_none = held.is_none() && writes().all(|write| !write.is_recorded);
    if may_be_none || writes().any(|write| write.value.as_deref() == held && !is_outdone(write)) {
        return Ok(());
    }
    // A stated limit: writes for different backends can cross unnoticed.
    let landed = state.secret_landed.get(&(backend, SECRET.to_owned()));
    let spans = |write: &SecretWrite, at: &Instant| {
        write.began < *at && write.ended.is_none_or(|ended| *at < ended + LANDING * 2)
    };
    if writes().any(|write| write.only.is_some() && landed.is_some_and(|at| spans(write, at))) {
        return Ok(());
    }
    let mut all = state.secret_writes.iter();
    let last = all.next_back().filter(|last| {
        last.is_recorded && last.only.is_none() && all.all(|earlier| is_before(earlier, last))
    });
    let can_catch_up = |last: &SecretWrite| {
        let has_lost_it = backend == NORTH && state.inner_started.is_some_and(|at| at > last.began);
        last.value.is_none()
            || state.federators[last.federator].started < last.began && !has_lost_it
    };
    if !is_told {
        Err("a secret is old, and not reported")
    } else if last.is_some_and(can_catch_up) && state.unmarked.is_empty() {
        Err("a secret does not catch up")
    } else {
        Ok(())
    }
}
