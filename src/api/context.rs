//! A request whose sender is known. Handlers get namespaces and backends only from here, so each
//! is checked against the user's grant however it was named.

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;

use super::error::ApiError;
use crate::config::{BackendName, User};
use crate::inventory::Reading;
use crate::model::{BackendState, Function, Revision, Snapshot};
use crate::openfaas::name::{self, listed, quoted};
use crate::openfaas::{Deployment, FunctionId, STOCK_NAMESPACE, header, json};
use crate::policy::placement::namespace;
use crate::policy::routing::absence;
use crate::policy::routing::resolve::{self, Found};

/// What a handler knows of one request. The router makes it, after the layers have logged the user
/// in and checked the user's role.
pub struct RequestContext {
    pub user: Arc<User>,
    /// What the federator knew when the request came.
    pub view: Reading,
    pub body: Bytes,
    /// Whether the request says that another federator sent it.
    pub is_from_federator: bool,
    query: Vec<(String, String)>,
    /// What `?backend=` names.
    only: Option<BackendName>,
}

/// A function as a request names it. The name may end in a revision.
pub struct Named {
    pub id: FunctionId,
    pub gave_namespace: bool,
}

impl RequestContext {
    pub fn new(
        user: Arc<User>,
        view: Reading,
        query: &str,
        headers: &HeaderMap,
        body: Bytes,
    ) -> Result<Self, ApiError> {
        let is_from_federator = headers.contains_key(&header::SENDER);
        let query = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let mut context = Self { user, view, body, is_from_federator, query, only: None };
        if let Some(name) = context.parameter("backend")? {
            let granted = || context.backends(&context.view.snapshot).map(BackendState::name);
            let found = granted().find(|backend| backend.eq_ignore_ascii_case(name)).cloned();
            // The same words whether or not the backend exists, so that a tenant learns nothing.
            context.only = Some(found.ok_or_else(|| {
                let (name, choices) = (quoted(name), listed(granted()));
                ApiError::Invalid(format!("you have no backend {name}. The choices are: {choices}"))
            })?);
        }
        Ok(context)
    }

    pub fn json<T: json::Request>(&self) -> Result<T, ApiError> {
        Ok(json::parse(&self.body)?)
    }

    /// An empty value counts as not given.
    pub fn parameter(&self, key: &str) -> Result<Option<&str>, ApiError> {
        agreed(key, self.parameters(key))
    }

    /// Every value of a parameter that may be repeated.
    pub fn parameters<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a str> {
        let given = self.query.iter().filter(move |(name, _)| name.eq_ignore_ascii_case(key));
        given.map(|(_, value)| value.as_str())
    }

    pub fn parsed<T: std::str::FromStr>(
        &self,
        key: &str,
        what: &str,
    ) -> Result<Option<T>, ApiError> {
        let invalid =
            |text| ApiError::Invalid(format!("`{key}` must be {what}, not {}", quoted(text)));
        self.parameter(key)?.map(|text| text.parse().map_err(|_| invalid(text))).transpose()
    }

    /// Whether this request reaches a backend.
    pub fn sees(&self, backend: &str) -> bool {
        self.user.has_backend(backend) && self.only.as_deref().is_none_or(|only| only == backend)
    }

    /// Whether the user may know of a revision.
    pub fn sees_revision(&self, revision: &Revision) -> bool {
        resolve::is_seen(revision, |backend| self.sees(backend))
    }

    pub fn backends<'a>(
        &'a self,
        snapshot: &'a Snapshot,
    ) -> impl Iterator<Item = &'a BackendState> {
        snapshot.backends.iter().filter(|backend| self.sees(backend.name()))
    }

    /// The functions of which this request can see some copy, in no order.
    pub fn functions(&self) -> impl Iterator<Item = &Arc<Function>> {
        self.view.snapshot.functions().filter(|function| {
            self.user.has_namespace(&function.id.namespace)
                && function.instances().any(|instance| self.sees(instance.backend()))
        })
    }

    /// A function, or a revision, of which this request can see some copy.
    pub fn find<'a>(
        &self,
        view: &'a Reading,
        id: &'a FunctionId,
    ) -> Result<Found<'a, 'a>, ApiError> {
        resolve::find(&view.snapshot, &id.namespace, &id.name)
            .filter(|found| found.main_revision_among(|backend| self.sees(backend)).is_some())
            .ok_or_else(|| self.absence(view, id))
    }

    /// The error for a function that is not in sight. It is "not found" only if that is known.
    pub fn absence(&self, view: &Reading, id: &FunctionId) -> ApiError {
        let mut holders = absence::possible_holders(view.evidence(), &id.namespace, &id.name, None);
        holders.retain(|backend| self.sees(backend));
        if holders.is_empty() {
            return ApiError::no_function(id);
        }
        ApiError::Unavailable(format!(
            "function {id} is not known, but may be on backends that are not answering: {}. Try \
             again once they answer; `faas-federated status` shows their health",
            listed(holders)
        ))
    }

    /// Refuses `?backend=`, for the writes that always go to every holder.
    pub fn refuse_narrowing(&self) -> Result<(), ApiError> {
        const WHY: &str = "`backend` narrows reads, secrets, logs and scaling only. To place a \
                           function, use the annotation com.openfaas.federation.gateway";
        if self.only.is_some() {
            return Err(ApiError::Invalid(WHY.to_owned()));
        }
        Ok(())
    }

    /// The namespace in the query or in one of `others`, which must agree.
    pub fn given_namespace(&self, others: &[&str]) -> Result<Option<Arc<str>>, ApiError> {
        let snapshot = &self.view.snapshot;
        // faas-cli and gateways send the stock namespace unasked.
        let is_meant = |given: &&str| {
            *given != STOCK_NAMESPACE
                || snapshot.namespaces.contains(*given)
                || *snapshot.config.default_namespace == **given
        };
        let all = self.parameter("namespace")?.into_iter().chain(others.iter().copied());
        agreed("namespace", all.filter(is_meant))?
            .map(|given| self.granted_namespace(given))
            .transpose()
    }

    /// The namespace that the request gives, or else the one that the user's requests imply.
    pub fn namespace(&self, others: &[&str]) -> Result<Arc<str>, ApiError> {
        let implied = || namespace::implied(self.view.config(), &self.user);
        Ok(self.given_namespace(others)?.unwrap_or_else(implied))
    }

    /// Checks that `given` is a well-formed namespace within the user's grant.
    pub fn granted_namespace(&self, given: &str) -> Result<Arc<str>, ApiError> {
        if !self.user.has_namespace(given) {
            Err(ApiError::Namespace(given.to_owned()))
        } else if !name::is_part(given) {
            Err(ApiError::Invalid(format!("{} is no namespace name", quoted(given))))
        } else {
            Ok(given.into())
        }
    }

    /// The namespace that a deploy gives. A namespace that the user can see is taken off the end of
    /// the function's name; any other dot is left for the check of the name.
    pub fn deploy_namespace(&self, request: &mut Deployment) -> Result<Option<Arc<str>>, ApiError> {
        let is_seen = |namespace: &str| {
            self.user.has_namespace(namespace)
                && self
                    .backends(&self.view.snapshot)
                    .any(|backend| backend.namespace(namespace).is_some())
        };
        let split = request.service.rsplit_once('.').filter(|(_, suffix)| is_seen(suffix));
        let (name, suffix) = split.unwrap_or((&request.service, ""));
        let given = self.given_namespace(&[&request.namespace, suffix])?;
        request.service.truncate(name.len());
        Ok(given)
    }

    /// Reads `NAME` or `NAME.NAMESPACE`. `in_body` is the body's namespace.
    pub fn function(&self, text: &str, in_body: &str) -> Result<Named, ApiError> {
        if !name::is_reference(text) {
            return Err(ApiError::Invalid(format!("{} is no function name", quoted(text))));
        }
        let named = |name: &str, others: &[&str]| {
            let gave_namespace = self.given_namespace(others)?.is_some();
            Ok(Named { id: FunctionId::new(self.namespace(others)?, name), gave_namespace })
        };
        let exists = |named: &Result<Named, ApiError>| {
            named.as_ref().is_ok_and(|named| self.find(&self.view, &named.id).is_ok())
        };
        let whole = named(text, &[in_body]);
        let Some((name, suffix)) = text.rsplit_once('.').filter(|(name, _)| !name.is_empty())
        else {
            return whole;
        };
        let split = named(name, &[in_body, suffix]);
        // If neither reading names a function, the suffix's spelling decides, so that the answer
        // cannot tell which namespaces exist.
        let is_split = exists(&split) || (!exists(&whole) && name::is_portable(suffix));
        if is_split { split } else { whole }
    }
}

/// The one value that is given, leaving out empty values. It is an error if two values differ.
fn agreed<'a>(
    key: &str,
    values: impl Iterator<Item = &'a str>,
) -> Result<Option<&'a str>, ApiError> {
    let mut values = values.filter(|value| !value.is_empty());
    let Some(first) = values.next() else { return Ok(None) };
    match values.find(|other| *other != first) {
        Some(other) => Err(ApiError::Invalid(format!(
            "the request gives two values for the {key}: {} and {}",
            quoted(first),
            quoted(other)
        ))),
        None => Ok(Some(first)),
    }
}
