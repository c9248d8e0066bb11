//! Namespaces: the merged list, and writes to the backends that support them.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use axum::response::IntoResponse;
use futures_util::future::join_all;
use http::{Method, StatusCode};

use super::audit::Audit;
use super::endpoint::Verb;
use super::{Answer, ApiError, Asked, naming};
use crate::backend::{BackendError, Client};
use crate::config::{BackendName, Namespaces};
use crate::control::Control;
use crate::control::write::Failures;
use crate::inventory::{Scope, View};
use crate::model::{Location, Site};
use crate::openfaas::name::{self, quoted};
use crate::openfaas::refusal::Refusal;
use crate::openfaas::{Namespace, header};
use crate::policy::listed;

/// Once this edition has a second namespace, it refuses every deploy.
const SINGLE_NAMESPACE_EDITION: &str = "faasd-ce";

impl Control {
    pub(super) async fn list_namespaces(&self, asked: &Asked) -> Answer {
        let view = self.listing(asked, &Scope::NAMES_ONLY).await;
        let (mut names, mut silent) = (BTreeSet::<&Arc<str>>::new(), Vec::new());
        for site in asked.sites(&view.snapshot) {
            match (&site.spaces, &site.config.namespaces) {
                (Some(spaces), _) => names.extend(spaces.keys()),
                (None, Namespaces::Only(promised)) => names.extend(promised.keys()),
                (None, Namespaces::Listed) => {}
            }
            silent.extend(site.silence.as_ref().map(|_| site.name().clone()));
        }
        names.retain(|name| asked.user.has_namespace(name));
        naming(&header::UNREACHABLE, &silent, Json(names))
    }

    pub(super) async fn read_namespace(&self, asked: &Asked, name: &str) -> Answer {
        let name = asked.own_namespace(name)?;
        let view = self.listing(asked, &Scope::NAMES_ONLY).await;
        let sites: Vec<&Site> =
            asked.sites(&view.snapshot).filter(|site| !site.lacks(&name)).collect();
        if sites.is_empty() {
            return Err(ApiError::NotFound(format!("namespace {}", quoted(&name))));
        }
        let reads: Vec<_> = sites
            .iter()
            .map(|site| async {
                let (client, own) = reach(&view, site, &name)?;
                client.namespace(own).await
            })
            .collect();
        let (found, lines) = gather(&sites, &name, join_all(reads).await, "read")?;
        if found.is_empty() {
            return Err(lines.into());
        }
        let mut merged = Namespace { name: name.to_string(), ..Namespace::default() };
        for part in found {
            merged.labels.extend(part.labels);
            merged.annotations.extend(part.annotations);
        }
        // Kubernetes labels a namespace with its own name for it.
        if let Some(own) = merged.labels.get_mut("kubernetes.io/metadata.name") {
            *own = name.to_string();
        }
        let silent: Vec<BackendName> = lines.errors().map(|(name, _)| name.clone()).collect();
        naming(&header::UNREACHABLE, &silent, Json(merged))
    }

    pub(super) async fn write_namespace(
        &self,
        asked: &Asked,
        verb: Verb,
        in_path: &str,
        audit: &mut Audit,
    ) -> Answer {
        let request = if asked.body.is_empty() { Namespace::default() } else { asked.json()? };
        let name = if in_path.is_empty() { &request.name } else { in_path };
        audit.target(name);
        audit.namespace(name);
        if !request.name.is_empty() && request.name != name {
            return Err(ApiError::Invalid("`name` is not the name in the path".to_owned()));
        } else if !name::is_label(name) {
            let rule = "use at most 63 lowercase letters, digits and inner dashes";
            return Err(ApiError::Invalid(format!(
                "{} is no namespace name: {rule}",
                quoted(name)
            )));
        }
        let name = asked.own_namespace(name)?;
        let view = self.writer.read(&Scope::NAMES_ONLY).await;
        let what = format!("namespace {}", quoted(&name));
        let is_concerned = |site: &&Site| match verb {
            Verb::Create => site.may_serve(&name) && site.space(&name).is_none(),
            Verb::Update | Verb::Delete => !site.lacks(&name),
        };
        let sites: Vec<&Site> = asked.sites(&view.snapshot).filter(is_concerned).collect();
        let exists = asked.sites(&view.snapshot).any(|site| site.space(&name).is_some());
        let (method, status) = match verb {
            Verb::Create => (Method::POST, StatusCode::CREATED),
            Verb::Update => (Method::PUT, StatusCode::ACCEPTED),
            Verb::Delete => (Method::DELETE, StatusCode::ACCEPTED),
        };
        let write = async |site: &Site| {
            let edition = site.kind.as_ref().map(|kind| &*kind.name);
            if verb == Verb::Create && edition == Some(SINGLE_NAMESPACE_EDITION) {
                return Err(BackendError::UNSUPPORTED);
            }
            let (client, own) = reach(&view, site, &name)?;
            let own = Namespace { name: own.to_owned(), ..request.clone() };
            client.write_namespace(method.clone(), own).await
        };
        let writes: Vec<_> = sites.iter().map(|site| write(site)).collect();
        let gathered = gather(&sites, &name, join_all(writes).await, "written");
        self.writer.read(&Scope::NAMES_ONLY).await;
        audit.backends = match (gathered, verb) {
            (Ok((_, lines)), _) => lines.into_result()?,
            (Err(_), Verb::Create) if exists => return Err(ApiError::Exists(what)),
            (Err(_), Verb::Update | Verb::Delete) if !exists => {
                return Err(ApiError::NotFound(what));
            }
            (Err(unsupported), _) => return Err(unsupported),
        };
        Ok(status.into_response())
    }
}

/// A backend's client, and its own name for the namespace.
fn reach<'a>(
    view: &View,
    site: &'a Site,
    name: &'a str,
) -> Result<(Arc<Client>, &'a str), BackendError> {
    if let Some(cause) = &site.silence {
        return Err(BackendError::Silent(cause.clone()));
    }
    let own = site.config.own_namespace(name).ok_or(BackendError::UNSUPPORTED)?;
    Ok((view.client(site.name())?, own))
}

/// Leaves out the backends that have no such route. It is an error if all are of that kind.
fn gather<T>(
    sites: &[&Site],
    name: &Arc<str>,
    results: Vec<Result<T, BackendError>>,
    what: &'static str,
) -> Result<(Vec<T>, Failures), ApiError> {
    let (mut found, mut lines) = (Vec::new(), Failures::default());
    for (site, result) in sites.iter().zip(results) {
        match result {
            Ok(value) => {
                lines.done(site.name(), what);
                found.push(value);
            }
            Err(error) if error.refusal() == Some(Refusal::Unsupported) => {}
            Err(error) => {
                let own_namespace = site.config.own_namespace(name).map(Arc::from);
                let at = Location {
                    backend: site.name().clone(),
                    namespace: name.clone(),
                    own_namespace,
                };
                lines.failed(site.name(), error.in_public_terms(&at));
            }
        }
    }
    if lines.backends().is_empty() {
        let backends = listed(sites.iter().map(|site| site.name()));
        let why = "no backend supports this for the namespace; manage it on the backend itself";
        return Err(ApiError::Unsupported(format!("{why}. Those asked: {backends}")));
    }
    Ok((found, lines))
}
