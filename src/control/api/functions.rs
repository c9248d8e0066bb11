//! Reading functions: the merged listing, and one function's status.

use std::sync::Arc;

use axum::Json;
use axum::response::IntoResponse;
use http::header::CONTENT_TYPE;

use super::{Answer, ApiError, Asked, naming};
use crate::config::BackendName;
use crate::control::Control;
use crate::inventory::{Scope, View};
use crate::model::{Function, Site};
use crate::openfaas::{FunctionId, FunctionStatus, header, name};
use crate::policy::describe::{self, Sight};
use crate::policy::resolve::{self, Found};
use crate::policy::{listed, namespace};

impl Control {
    /// A live read. Another federator is answered from memory, or two that list each other would
    /// wait for each other.
    pub(in crate::control) async fn listing(&self, asked: &Asked, scope: &Scope) -> View {
        match asked.is_from_federator && self.is_ready() {
            true => View::clone(&asked.view),
            false => self.inventory.read(scope, asked.view.config().timeouts.list).await,
        }
    }

    pub(super) async fn list_functions(&self, asked: &Asked) -> Answer {
        let only = match asked.parameter("namespace")? {
            Some("*") => None,
            _ => Some(asked.namespace(&[])?),
        };
        let view = self.listing(asked, &only.as_ref().map_or(Scope::All, Scope::of)).await;
        let snapshot = &view.snapshot;
        let namespaces: Vec<&Arc<str>> = match &only {
            Some(name) => vec![refuse_unserved(asked, &view, name).map(|()| name)?],
            None => {
                snapshot.namespaces.iter().filter(|name| asked.user.has_namespace(name)).collect()
            }
        };

        // Written as it is described, so that only the text is ever held whole.
        let mut body = vec![b'['];
        for namespace in &namespaces {
            let mut functions: Vec<&Arc<Function>> = snapshot.functions_in(namespace).collect();
            functions.sort_unstable_by_key(|function| &function.id.name);
            let sight = |backend: &BackendName| match snapshot.sites.is_silent(backend, namespace) {
                true if asked.sees(backend) => Sight::Unreachable,
                _ => sight(asked, &view, backend),
            };
            for function in functions {
                if let Some(status) = describe::describe(Found { function, revision: None }, sight)
                {
                    body.extend((body.len() > 1).then_some(b','));
                    serde_json::to_writer(&mut body, &status).map_err(|_| ApiError::Busy)?;
                }
            }
        }
        body.push(b']');

        let is_silent = |site: &&Site| {
            only.is_none() && site.silence.is_some()
                || namespaces.iter().any(|name| site.silence_in(name).is_some())
        };
        let silent: Vec<BackendName> =
            asked.sites(snapshot).filter(is_silent).map(|site| site.name().clone()).collect();
        naming(&header::UNREACHABLE, &silent, ([(CONTENT_TYPE, "application/json")], body))
    }

    /// A ready function's status comes from memory: a gateway in front asks before every call.
    pub(super) async fn describe(&self, asked: &Asked, name: &str) -> Answer {
        let mut id = asked.function(name, "")?.id;
        // That gateway takes the end of `derek-0.6.0` for a namespace.
        let config = asked.view.config();
        let rejoined = FunctionId::new(namespace::implied(config, &asked.user), id.to_string());
        let status = |view: &View, id: &mut FunctionId| {
            status(asked, view, id)
                .or_else(|| status(asked, view, &rejoined).inspect(|_| id.clone_from(&rejoined)))
        };
        let mut view = asked.view.clone();
        let mut found = status(&view, &mut id);
        if found.as_ref().is_none_or(|status| status.available_replicas == 0) {
            self.inventory.look_up([&*id.namespace, &*rejoined.namespace].into_iter()).await;
            view = self.inventory.current();
            found = status(&view, &mut id);
        }
        let found = found.ok_or_else(|| not_found(&id))?;
        let holders = resolve::find(&view.snapshot, &id.namespace, &id.name).into_iter();
        let mut silent: Vec<BackendName> = holders
            .flat_map(|found| found.function.copies().map(|copy| copy.backend().clone()))
            .filter(|name| asked.sees(name) && view.snapshot.sites.is_silent(name, &id.namespace))
            .collect();
        silent.sort();
        silent.dedup();
        naming(&header::UNREACHABLE, &silent, Json(found).into_response())
    }

    /// A view in which the function is known, if a look-up can find it.
    pub(in crate::control) async fn knowing(&self, asked: &Asked, id: &FunctionId) -> Arc<View> {
        if find(asked, &asked.view, id).is_err() {
            self.inventory.look_up([&*id.namespace].into_iter()).await;
        }
        self.inventory.current()
    }
}

/// A function, or a revision, of which the request can see some copy.
pub fn find<'a>(
    asked: &Asked,
    view: &'a View,
    id: &'a FunctionId,
) -> Result<Found<'a, 'a>, ApiError> {
    resolve::find(&view.snapshot, &id.namespace, &id.name)
        .filter(|found| found.leader_among(|backend| asked.sees(backend)).is_some())
        .ok_or_else(|| not_found(id))
}

pub fn not_found(id: &FunctionId) -> ApiError {
    ApiError::NotFound(format!("function {id}"))
}

/// A namespace that none of the user's backends has is a mistake, unless nobody named it.
pub fn refuse_unserved(asked: &Asked, view: &View, name: &str) -> Result<(), ApiError> {
    let is_implied = *namespace::implied(view.config(), &asked.user) == *name;
    if is_implied || asked.sites(&view.snapshot).any(|site| !site.lacks(name)) {
        return Ok(());
    }
    Err(unserved(asked, view, name))
}

pub fn unserved(asked: &Asked, view: &View, name: &str) -> ApiError {
    let (name, backends) =
        (name::quoted(name), listed(asked.sites(&view.snapshot).map(Site::name)));
    ApiError::Invalid(format!("the namespace {name} is missing or forbidden on: {backends}"))
}

fn status(asked: &Asked, view: &View, id: &FunctionId) -> Option<FunctionStatus> {
    let found = resolve::find(&view.snapshot, &id.namespace, &id.name)?;
    describe::describe(found, |backend| sight(asked, view, backend))
}

/// A gateway whose listings fail may still serve calls, so this goes by its health.
fn sight(asked: &Asked, view: &View, backend: &str) -> Sight {
    match view.backend(backend).filter(|_| asked.sees(backend)) {
        None => Sight::Hidden,
        Some(backend) if backend.health.is_down() => Sight::Unreachable,
        Some(_) => Sight::Answering,
    }
}
