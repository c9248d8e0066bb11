//! What a backend that is itself a federator is sent, and the paths that name its backends.

use super::AdmitError;
use super::overrides::{self, BackendRequest};
use crate::config::User;
use crate::model::{InnerFederation, Provider, Snapshot};
use crate::openfaas::name::{listed, quoted};
use crate::openfaas::{Deployment, TextMap, annotation};
use crate::policy::annotations::{gateway_paths, gateways_below, split_path};

/// Refuses a path that is known to lead nowhere. The inner federator judges the rest.
pub fn check(snapshot: &Snapshot, user: &User, request: &Deployment) -> Result<(), AdmitError> {
    let keys = request.env_vars.keys().chain(request.labels.keys());
    let suffixes = keys.filter_map(|key| Some(overrides::split(key)?.1));
    for path in gateway_paths(&request.annotations).chain(suffixes) {
        let (first, Some(rest)) = split_path(path) else { continue };
        let first = first.to_ascii_lowercase();
        let granted = if user.has_backend(&first) { snapshot.backends.get(&first) } else { None };
        let refusal = match granted {
            _ if first == "*" || rest.split('/').any(str::is_empty) => {
                Some("write it as BACKEND/BACKEND".to_owned())
            }
            Some(state) if state.provider().is_some_and(|kind| kind != Provider::Federator) => {
                Some(format!("{first} is no federator"))
            }
            Some(state) => state.inner.as_ref().and_then(|inner| dead_end(inner, rest)),
            None => None,
        };
        if let Some(why) = refusal {
            return Err(AdmitError::BadPath { path: quoted(path), why });
        }
    }
    Ok(())
}

/// Why a path leads nowhere in an inner federation. `None` if it may lead to a backend.
fn dead_end(federation: &InnerFederation, path: &str) -> Option<String> {
    let (name, rest) = split_path(path);
    match federation.backend(name) {
        Some(backend) => dead_end(backend.inner.as_ref()?, rest?),
        None if name == "*" => None,
        None => {
            let choices = listed(federation.backends.iter().map(|backend| &backend.name));
            Some(format!("there is no {} there. The choices are: {choices}", quoted(name)))
        }
    }
}

/// What any backend is sent. `None` if that is the request as it is.
pub fn request_for(
    snapshot: &Snapshot,
    deployed: &Deployment,
    backend: &str,
) -> Option<BackendRequest> {
    let sent = overrides::for_backend(deployed, snapshot.config.backend(backend)?);
    if !snapshot.backends.is_federator(backend) {
        return sent;
    }
    let mut sent = sent.unwrap_or_else(|| BackendRequest::unchanged(deployed));
    pass_down(&mut sent, deployed, backend);
    Some(sent)
}

/// Takes out the annotations that have done their steering, and passes on what is meant for the
/// backends of `backend`.
fn pass_down(sent: &mut BackendRequest, deployed: &Deployment, backend: &str) {
    let BackendRequest { request, overridden, differences } = sent;
    overridden
        .annotations
        .extend(request.annotations.extract_if(.., |key, _| annotation::is_consumed(key)));
    if let Some(names) = gateways_below(&deployed.annotations, backend) {
        request.annotations.insert(annotation::GATEWAY.to_owned(), names.join(","));
        differences.push(format!("backends {}", listed(names)));
    }
    for (key, value) in keys_below(&deployed.env_vars, backend) {
        differences.push(format!("env {key}"));
        request.env_vars.insert(key, value);
    }
    for (key, value) in keys_below(&deployed.labels, backend) {
        differences.push(format!("label {key}={value}"));
        overridden.labels.insert(key.clone(), None);
        request.labels.insert(key, value);
    }
}

/// `KEY@eu/paris` is `KEY@paris` to `eu`.
fn keys_below(values: &TextMap, backend: &str) -> TextMap {
    let below = |(key, value): (&String, &String)| {
        let (plain, path) = overrides::split(key)?;
        let (first, rest) = split_path(path);
        if !first.eq_ignore_ascii_case(backend) {
            return None;
        }
        let rest = rest?;
        Some((format!("{plain}@{rest}"), value.clone()))
    };
    values.iter().filter_map(below).collect()
}
