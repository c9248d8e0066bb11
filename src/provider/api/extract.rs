//! What handlers take from a request.

use axum::extract::{FromRequest, Request};
use serde::Deserialize;

use crate::openfaas::{FunctionId, STOCK_NAMESPACE, json};
use crate::provider::reply::{HttpError, read_body};

const MAX_BODY: usize = 4 << 20;

/// The query's `namespace`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NamespaceQuery {
    namespace: String,
}

impl NamespaceQuery {
    pub fn name(&self) -> &str {
        if self.namespace.is_empty() { STOCK_NAMESPACE } else { &self.namespace }
    }

    /// Clients name the namespace in the body, in the query, or in both.
    pub fn or_body<'a>(&'a self, in_body: &'a str) -> &'a str {
        if in_body.is_empty() { self.name() } else { in_body }
    }

    /// A function or secret, in the namespace that the body or else the query names.
    pub fn id(&self, namespace_in_body: &str, name: &str) -> FunctionId {
        FunctionId::new(self.or_body(namespace_in_body), name)
    }
}

/// A JSON body, read as Go reads it.
pub struct JsonBody<T>(pub T);

impl<T: json::Request, S: Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = HttpError;

    async fn from_request(request: Request, _: &S) -> Result<Self, HttpError> {
        Ok(Self(json::parse(&read_body(request.into_body(), MAX_BODY).await?)?))
    }
}
