//! `/function/` and `/async-function/`: the gateway's part of a call.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{ConnectInfo, Request, State};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::HOST;
use http::{HeaderMap, Method, StatusCode};

use super::gateway::Gateway;
use super::watchdog::Watchdog;
use crate::openfaas::{FunctionId, header};
use crate::provider::reply::{HttpError, read_body, set_header};
use crate::provider::{Call, addressed_function, call_path};

const MAX_BODY: usize = 8 << 20;
const SERVED_BY: &str = concat!("faas-federated-sandbox/", env!("CARGO_PKG_VERSION"));

/// Takes every request that no `/system/` route matched.
pub async fn handle(
    State(gateway): State<Arc<Gateway>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
) -> Result<Response, HttpError> {
    let (head, body) = request.into_parts();
    let path = call_path(&head)?;
    if path.is_async && head.method != Method::POST {
        return Err(HttpError(StatusCode::METHOD_NOT_ALLOWED, String::new()));
    }
    let mut call = Call::new(&head, path, read_body(body, MAX_BODY).await?);
    let added = add_gateway_headers(&mut call.headers, peer);
    let mut response = if path.is_async {
        gateway.queue.submit(path.name, call).map(|()| StatusCode::ACCEPTED).into_response()
    } else {
        // A gateway leaves its own 404 unmarked, which is how a client can tell it apart.
        run(&gateway, path.name, &call).await?.map(Body::from)
    };
    response.headers_mut().extend(added);
    Ok(response)
}

/// Calls `NAME` or `NAME.NAMESPACE`.
pub async fn run(
    gateway: &Gateway,
    addressed: &str,
    call: &Call,
) -> Result<http::Response<Bytes>, HttpError> {
    let id = addressed_function(addressed);
    let watchdog = start_call(gateway, &id).ok_or_else(|| {
        HttpError::not_found(format!("error finding function {id}: it is not deployed"))
    })?;
    Ok(watchdog.answer(gateway, call).await)
}

/// Counts the call, and copies out of the catalogue what running the function needs.
fn start_call(gateway: &Gateway, id: &FunctionId) -> Option<Watchdog> {
    let mut catalogue = gateway.catalogue.lock();
    catalogue.functions.get_mut(id)?.count_call();
    let function = catalogue.functions.get(id)?;
    Some(Watchdog {
        secrets: catalogue.secret_values(id, &function.deployment.secrets),
        deployment: function.deployment.clone(),
        inflight: function.inflight.clone(),
        log: function.log.clone(),
    })
}

/// Adds a gateway's headers to the request, and returns those for the response.
fn add_gateway_headers(request: &mut HeaderMap, peer: SocketAddr) -> HeaderMap {
    let mut added = HeaderMap::new();
    if !request.contains_key(&header::CALL_ID) {
        let id = uuid::Builder::from_random_bytes(fastrand::u128(..).to_le_bytes()).into_uuid();
        set_header(&mut added, &header::CALL_ID, id);
    }
    set_header(&mut added, &header::START_TIME, jiff::Timestamp::now().as_nanosecond());
    request.extend(added.clone());
    set_header(&mut added, &header::SERVED_BY, SERVED_BY);

    if !request.contains_key(&header::FORWARDED_FOR) {
        set_header(request, &header::FORWARDED_FOR, peer);
    }
    if let Some(host) = request.get(HOST).cloned() {
        request.entry(&header::FORWARDED_HOST).or_insert(host);
    }
    added
}
