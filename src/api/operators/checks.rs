//! What must hold after each step. A check's error is one line that says what does not.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use tokio::time::Instant;

use super::clusters::{Clusters, HOSTS, Place};
use super::federator::{Counted, Federator, Routing};
use super::file::{FUNCTIONS, File};
use crate::api::report::{Finding, FindingKind, Plan, RestoreBody, RestoreReport};
use crate::config::{Config, Secret};
use crate::model::{Backup, tag};

/// What the backends hold, and where calls go.
pub struct Scene {
    copies: BTreeMap<Place, String>,
    routing: [Routing; FUNCTIONS.len()],
}

impl Scene {
    pub fn of(federator: &Federator, clusters: &Clusters) -> Self {
        Self { copies: clusters.copies(), routing: federator.routing(Counted::AllCopies) }
    }
}

fn same<T: Debug + PartialEq>(what: &str, expected: T, seen: T) -> Result<(), String> {
    if expected == seen { Ok(()) } else { Err(format!("{what}: {expected:?}, but {seen:?}")) }
}

/// The plan for `file` has named exactly the copies that were made and deleted, and the changes in
/// where calls go.
pub fn plan_was_true(
    plan: &Plan,
    file: &File,
    before: &Scene,
    after: &Scene,
) -> Result<(), String> {
    let of_kind = |kind: FindingKind| plan.changes.iter().filter(move |change| change.kind == kind);
    let is_about = |change: &Finding, (host, slot): &Place| {
        let name = &file.names[HOSTS.iter().position(|known| known == host).unwrap()];
        *slot == tag::slot(&change.function, change.revision.as_deref())
            && change.backend.as_ref().is_none_or(|backend| backend == name)
    };
    let all_places = |change: &Finding| {
        let slot = tag::slot(&change.function, change.revision.as_deref());
        let places = HOSTS.map(|host| (host.to_owned(), slot.clone()));
        places.into_iter().filter(|place| is_about(change, place)).collect::<Vec<Place>>()
    };
    let only_in = |one: &Scene, other: &Scene| -> BTreeSet<Place> {
        one.copies.keys().filter(|place| !other.copies.contains_key(*place)).cloned().collect()
    };
    let to_create = of_kind(FindingKind::Create).flat_map(all_places).collect();
    same("plan would create", to_create, only_in(after, before))?;
    let to_prune = of_kind(FindingKind::Prune).flat_map(all_places);
    let to_prune = to_prune.filter(|place| before.copies.contains_key(place)).collect();
    same("plan would prune", to_prune, only_in(before, after))?;
    for (place, runs) in &after.copies {
        same("an edit leaves a copy running", before.copies.get(place).unwrap_or(runs), runs)?;
    }

    for (index, function) in FUNCTIONS.into_iter().enumerate() {
        let shifts = of_kind(FindingKind::Shift).filter(|change| change.function == function);
        let foreseen: BTreeSet<String> = shifts.flat_map(subjects_of_shift).collect();
        let is_gone = |revision: &String| {
            let slot = tag::slot(function, Some(revision));
            after.copies.keys().all(|(_, held)| *held != slot)
        };
        let seen = shifts_between(&before.routing[index], &after.routing[index], is_gone);
        same(&format!("plan would shift, of {function}"), foreseen, seen)?;
    }
    Ok(())
}

/// What a shift is about, in the terms of [`shifts_between`].
fn subjects_of_shift(shift: &Finding) -> Vec<String> {
    let detail = &shift.detail;
    if detail.starts_with("calls go to") || detail.starts_with("no copy is left") {
        vec![format!("hosts of {}", shift.revision.as_deref().unwrap_or(tag::LATEST))]
    } else if let Some((names, _)) = detail.split_once(" reach") {
        names.split(", ").map(|name| format!("split of {name}")).collect()
    } else if detail.ends_with("need a login") {
        vec!["login".to_owned()]
    } else {
        vec![detail.clone()]
    }
}

/// The URLs of a revision that `is_gone` are left out, since its `prune` says what becomes of them.
fn shifts_between(
    before: &Routing,
    after: &Routing,
    is_gone: impl Fn(&String) -> bool,
) -> BTreeSet<String> {
    let mut shifts = BTreeSet::new();
    for revision in before.hosts.keys().chain(after.hosts.keys()).filter(|name| !is_gone(name)) {
        let hosts = |routing: &Routing| {
            Vec::from_iter(
                routing.hosts.get(revision).into_iter().flat_map(BTreeMap::keys).cloned(),
            )
        };
        if hosts(before) != hosts(after) {
            shifts.insert(format!("hosts of {revision}"));
        }
    }
    for name in before.splits.keys().chain(after.splits.keys()) {
        let mut sharers = before.splits.get(name).into_iter().flat_map(BTreeMap::keys);
        let has_expired = !after.splits.contains_key(name) && sharers.all(&is_gone);
        if before.splits.get(name) != after.splits.get(name) && !has_expired {
            shifts.insert(format!("split of {name}"));
        }
    }
    if before.is_private != after.is_private {
        shifts.insert("login".to_owned());
    }
    shifts
}

/// A federator that has just started routes as the running one does.
pub async fn fresh_start_agrees(
    running: &Federator,
    file: &File,
    clusters: &Clusters,
    epoch: Instant,
) -> Result<(), String> {
    let fresh = Federator::start(file.config(), &clusters.twins(), epoch).await;
    same(
        "a fresh federator differs",
        running.routing(Counted::AllCopies),
        fresh.routing(Counted::AllCopies),
    )
}

/// A backup, restored to empty backends under another key, gives the same routing as the
/// wanted copies do. Only a function that has a revision with no backend may be refused.
pub async fn restore_agrees(
    running: &Federator,
    file: &File,
    epoch: Instant,
) -> Result<(), String> {
    let (_, text) = running.ask("admin", "GET federation/export", "").await;
    let backup = Backup::read(&text).map_err(|error| format!("{error}: {text}"))?;
    let config = Config { keys: vec![Secret::new("another key")], ..file.config() };
    let restored = Federator::start(config, &Clusters::default(), epoch).await;
    let mut refused: BTreeMap<String, String> = BTreeMap::new();
    for function in backup.functions {
        let name = function.name.to_string();
        let body = serde_json::json!(RestoreBody { functions: vec![function], named: false });
        let (_, answer) = restored.ask("admin", "POST federation/restore", body).await;
        let is_whole = |report: RestoreReport| {
            report.findings.iter().all(|finding| finding.kind != FindingKind::Refuse)
        };
        if !serde_json::from_str(&answer).is_ok_and(is_whole) {
            refused.insert(name, answer.replace('\n', "; "));
        }
    }
    restored.settle().await?;

    let before = running.routing(Counted::WantedCopies);
    let after = restored.routing(Counted::AllCopies);
    for ((function, was), is) in FUNCTIONS.iter().zip(before).zip(after) {
        match refused.get(*function) {
            Some(_) if !was.homeless.is_empty() => {}
            Some(answer) => return Err(format!("the restore of {function} is refused: {answer}")),
            None => same(&format!("the restore of {function} differs"), was, is)?,
        }
    }
    Ok(())
}
