//! A call to a function, read whole.

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Method};

use super::reply::HttpError;
use crate::openfaas::path::{CallPath, Form};
use crate::openfaas::{FunctionId, STOCK_NAMESPACE, name};

/// A request on its way to a function.
pub struct Call {
    pub method: Method,
    /// What follows the function's name.
    pub path: String,
    pub query: Option<String>,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Call {
    pub fn new(head: &Parts, path: CallPath<'_>, body: Bytes) -> Self {
        Self {
            method: head.method.clone(),
            path: path.suffix.to_owned(),
            query: head.uri.query().map(str::to_owned),
            headers: head.headers.clone(),
            body,
        }
    }
}

/// Takes a request's path apart. A path that calls no function gets Go's answer to a missing route.
pub fn call_path(head: &Parts) -> Result<CallPath<'_>, HttpError> {
    CallPath::parse(head.uri.path())
        .filter(|path| path.form == Form::Function && name::is_routable(path.name))
        .ok_or_else(HttpError::no_route)
}

/// The function that a path names as `NAME` or `NAME.NAMESPACE`.
pub fn addressed_function(addressed: &str) -> FunctionId {
    let (name, namespace) = addressed.rsplit_once('.').unwrap_or((addressed, STOCK_NAMESPACE));
    FunctionId::new(namespace, name)
}
