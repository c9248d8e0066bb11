//! Merges the copies of a function into the one entry that clients see.

use serde_json::Value;

use super::resolve::Found;
use crate::config::{BackendName, User};
use crate::model::{Evidence, Instance, Lag, Revision, stamp};
use crate::openfaas::name::listed;
use crate::openfaas::{Deployment, FunctionStatus, NAME_LABEL, TextMap, annotation};
use crate::policy::annotations::split_path;
use crate::policy::placement::overrides;
use crate::policy::revisions::progress;

/// Whom an entry is for.
#[derive(Clone, Copy)]
pub enum Audience<'a> {
    /// A client whose entry also names the backends and the revision, in annotations.
    Client,
    /// A client that compares the entry with what was deployed.
    PlainClient,
    /// An outer federator, by its login. It is also told where a deploy is not ready yet.
    Federator(&'a User, Evidence<'a>),
}

/// How a caller sees each backend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    Hidden,
    Unreachable,
    Answering,
}

/// The entry of a function or revision, with the counts of its visible copies added up. `None` if
/// the caller can see no copy.
pub fn describe(
    found: Found<'_, '_>,
    audience: Audience<'_>,
    visibility: impl Fn(&BackendName) -> Visibility,
) -> Option<FunctionStatus> {
    let function = found.function;
    let is_visible = |instance: &Instance| visibility(instance.backend()) != Visibility::Hidden;
    let revision =
        found.main_revision_among(|backend| visibility(backend) != Visibility::Hidden)?;

    let holders: Vec<&Instance> = revision
        .own_instances()
        .map(AsRef::as_ref)
        .filter(|instance| is_visible(instance))
        .collect();
    let shown = holders.iter().rev().max_by_key(|instance| instance.precedence())?;
    let mut status = as_deployed(shown, |name| visibility(&name.into()) != Visibility::Hidden);
    let mut counted: Vec<&Instance> = revision
        .targets()
        .map(|target| &*target.instance)
        .filter(|instance| is_visible(instance))
        .collect();
    if counted.is_empty() {
        counted.clone_from(&holders);
    }
    let answering =
        counted.iter().filter(|instance| visibility(instance.backend()) == Visibility::Answering);
    status.available_replicas =
        answering.fold(0, |sum, instance| instance.available.saturating_add(sum));
    status.replicas = counted.iter().fold(0, |sum, instance| instance.replicas.saturating_add(sum));
    status.invocation_count = match found.revision {
        Some(_) => holders.iter().map(|instance| instance.invocations).sum(),
        None => function
            .instances()
            .filter(|instance| is_visible(instance))
            .map(|instance| instance.invocations)
            .sum(),
    };

    status.name = match found.revision {
        Some(name) => format!("{}-{name}", function.id.name),
        None => function.id.name.to_string(),
    };
    status.namespace = function.id.namespace.to_string();
    if let Some(label) = status.labels.get_mut(NAME_LABEL) {
        label.clone_from(&status.name);
    }
    match audience {
        Audience::Client => {
            let backends =
                listed(holders.iter().map(|instance| instance.backend())).replace(' ', "");
            status.annotations.insert(annotation::BACKENDS.to_owned(), backends);
            if let Some(tag) = revision.tag.as_deref() {
                status.annotations.insert(annotation::SHOWN_REVISION.to_owned(), tag.to_owned());
            }
        }
        Audience::PlainClient => add_constraints(&mut status, revision),
        Audience::Federator(user, evidence) => {
            for_federator(&mut status, revision, shown, &user.name);
            add_lags(&mut status, revision, user, evidence);
        }
    }
    Some(status)
}

fn add_constraints(status: &mut FunctionStatus, revision: &Revision) {
    for constraint in &revision.input.constraints {
        let listed = status.other.entry("constraints").or_insert(Value::Null);
        match listed.as_array_mut() {
            Some(listed) => listed.push(constraint.as_str().into()),
            None => *listed = vec![constraint.as_str()].into(),
        }
    }
}

fn add_lags(status: &mut FunctionStatus, revision: &Revision, user: &User, evidence: Evidence<'_>) {
    let mut awaited = revision.stamped_backends().to_vec();
    awaited.retain(|name| revision.fence.backends.contains(name) && user.has_backend(name));
    let lags = progress::lags(evidence, revision, &awaited);
    if !lags.is_empty() {
        status.annotations.insert(annotation::LAGS.to_owned(), Lag::write_all(&lags));
    }
}

/// An outer federator gets its own stamp back, and no annotation that would steer it.
fn for_federator(status: &mut FunctionStatus, revision: &Revision, shown: &Instance, user: &str) {
    status.annotations.retain(|key, _| !annotation::is_consumed(key));
    let outer_stamp = shown.stamp().and_then(|stamp| Some((&stamp.owner, stamp.outer.as_deref()?)));
    // Without any stamp, a revision of a private function would pass for a public function.
    status.annotations.extend(match outer_stamp {
        Some((owner, parts)) if **owner == *user => parts.clone(),
        Some(_) => stamp::unopenable(),
        None if shown.is_unreadable() => stamp::unopenable(),
        None => TextMap::new(),
    });
    // Show a revision that cannot serve as starting. The outer federator would take zero replicas
    // to mean asleep, and an idle copy's replicas to mean ready.
    if !revision.can_serve() {
        status.replicas = status.replicas.max(1);
        status.available_replicas = 0;
    }
}

/// A copy's status without its backend's own values.
pub fn as_deployed(instance: &Instance, sees: impl Fn(&str) -> bool) -> FunctionStatus {
    let mut status = instance.status();
    let Some(stamp) = instance.stamp() else { return status };
    let Some(overridden) = &stamp.overridden else { return status };
    if !instance.is_edited {
        status.image.clone_from(&overridden.image);
    }
    status.annotations.extend(overridden.annotations.clone());
    for (key, value) in &overridden.labels {
        match value {
            Some(value) => status.labels.insert(key.clone(), value.clone()),
            None => status.labels.remove(key),
        };
    }
    // Only a sealed stamp has the other backends' values, and the environment.
    let Deployment { mut labels, mut env_vars, .. } = stamp.deployment().unwrap_or_default();
    let is_seen = |key: &str| {
        overrides::split(key).map(|(_, backend)| sees(&split_path(backend).0.to_ascii_lowercase()))
    };
    labels.retain(|key, _| is_seen(key) == Some(true));
    status.labels.extend(labels);
    env_vars.retain(|key, _| is_seen(key) != Some(false));
    if let Some(listed) = status.other.get_mut("envVars") {
        *listed = env_vars.into_iter().collect();
    }
    status
}
