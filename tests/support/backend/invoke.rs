//! A backend's `/function/` and `/async-function/` routes.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderValue, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde_json::json;

use super::super::api::split_name;
use super::super::{Body, DEFAULT_NAMESPACE, Endpoint, respond};
use super::control::{json_answer, no_route, plain};
use super::server::Served;
use super::state::{Script, Shared};
use super::store::Key;
use super::{Failure, Invocation, Kind, Received};

const MOST_QUEUED_BYTES: usize = 256_000;
const FAASD_TIMEOUT: Duration = Duration::from_secs(60);

pub fn is_invocation(path: &str) -> bool {
    path.starts_with("/function/") || path.starts_with("/async-function/")
}

pub async fn answer(shared: Arc<Shared>, path: &str, request: Request<Incoming>) -> Served {
    let (route, rest) = path[1..].split_once('/').unwrap();
    let (addressed, suffix) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (name, namespace) = match shared.kind {
        Kind::Lambda => (addressed, None),
        _ => split_name(addressed),
    };
    let (parts, body) = request.into_parts();
    let mut call = Invocation {
        name: name.into(),
        namespace: namespace.unwrap_or(DEFAULT_NAMESPACE).into(),
        suffix: suffix.into(),
        is_async: route == "async-function",
        ran: false,
        request: Received::head(&parts, path),
    };
    let quirks = shared.state().quirks.clone();
    if !quirks.latency.is_zero() {
        tokio::time::sleep(quirks.latency).await;
    }
    if call.is_async {
        call.request.read_body(body).await.map_err(io::Error::other)?;
        return Ok(enqueue(shared, call));
    }

    if quirks.gateway_on_own_host && has_stopped(&shared, &call.key()) {
        return match call.suffix.strip_prefix("/function/") {
            Some(_) => Box::pin(answer(shared, suffix, Request::from_parts(parts, body))).await,
            None if call.method == "GET" => Ok(respond(301, &[("location", "/ui/")], "")),
            None => Ok(plain(405, "")),
        };
    }
    if call.suffix == "/_/health" {
        return health(&shared, &call, addressed);
    }
    let container = container_of(&shared, &call.key());
    let script = match obstacle(&shared, &call.key()).await {
        Some(failure) => Some(Script::Fail(failure)),
        None => shared.state().scripts.get(name).cloned(),
    };
    call.ran = !matches!(script, Some(Script::Fail(failure)) if !failure.ran());
    let mut unread = None;
    if matches!(script, Some(Script::Serve(_))) || (!call.ran && quirks.refuses_early) {
        unread = Some(body);
    } else {
        call.request.read_body(body).await.map_err(io::Error::other)?;
    }
    record(&shared, &call);
    if let Some(Script::Fail(failure)) = script {
        // Like Go's server, read on for a while, so that the answer is not lost to a reset.
        unread.map(|body| tokio::spawn(body.collect()));
        let response = failure.answer(shared.kind, addressed, name, &call.namespace)?;
        let is_own = failure.is_gateways_own();
        return Ok(if is_own { response } else { relayed(shared.kind, &call, response) });
    }

    {
        let mut state = shared.state();
        state.running += 1;
        state.most_running = state.most_running.max(state.running);
    }
    let _running = shared.afterwards(|state| state.running -= 1);
    shared.wait_until(|state| !state.holding_calls).await;
    let response = match (script, unread) {
        (Some(Script::Serve(serve)), Some(body)) => serve(Request::from_parts(parts, body)).await,
        (Some(Script::Answer(answer)), _) => timed(answer(&call)),
        _ => timed(default_answer(&shared, &call)),
    };
    if shared.kind.is_faasd() && container_of(&shared, &call.key()) != container {
        // An update or a removal has taken the container's network away.
        tokio::time::sleep(FAASD_TIMEOUT).await;
    }
    Ok(relayed(shared.kind, &call, response))
}

/// The watchdog answers this path itself, so it is no invocation of the function.
fn health(shared: &Shared, call: &Invocation, addressed: &str) -> Served {
    let function = shared.state().store.functions.get(&call.key()).cloned();
    let response = if function.is_some_and(|function| function.available() > 0) {
        plain(200, "OK")
    } else {
        Failure::CannotReach.answer(shared.kind, addressed, &call.name, &call.namespace)?
    };
    Ok(relayed(shared.kind, call, response))
}

fn has_stopped(shared: &Shared, key: &Key) -> bool {
    let state = shared.state();
    shared.kind.is_faasd() && state.store.functions.get(key).is_some_and(|copy| copy.replicas == 0)
}

/// Tells one container on faasd from the next of the same name.
fn container_of(shared: &Shared, key: &Key) -> Option<u64> {
    shared.state().store.functions.get(key).map(|function| function.updates)
}

impl Invocation {
    fn key(&self) -> Key {
        (self.namespace.clone(), self.name.clone())
    }
}

/// What keeps the call from the function. A gateway wakes it, and holds the call until it is ready.
async fn obstacle(shared: &Shared, key: &Key) -> Option<Failure> {
    let quirks = shared.state().quirks.clone();
    let looks_up = shared.kind.is_gateway() && !quirks.no_scale_from_zero;
    if looks_up {
        match shared.state().store.functions.get_mut(key) {
            Some(function) if !quirks.provider_down => {
                function.scale(function.replicas.max(1), &quirks);
            }
            _ => return Some(Failure::Lookup),
        }
        let settled = |state: &super::state::State| {
            state.store.functions.get(key).is_none_or(|function| function.available() > 0)
                // faasd tells its gateway that a running container is available.
                || shared.kind.is_faasd()
        };
        shared.wait_until(settled).await;
    }
    let state = shared.state();
    let function = state.store.functions.get(key);
    match function.filter(|_| !state.store.deleting.contains_key(key)) {
        _ if quirks.provider_down => Some(Failure::BadGateway),
        Some(function) if function.available() > 0 && !function.half_made => None,
        _ if shared.kind == Kind::Lambda => Some(Failure::CannotFind),
        Some(_) if shared.kind.is_faasd() => Some(Failure::CannotReach),
        _ => Some(Failure::NoEndpoints),
    }
}

fn record(shared: &Shared, call: &Invocation) {
    let mut state = shared.state();
    if let Some(function) = state.store.functions.get_mut(&call.key()) {
        function.invocations += u64::from(call.ran);
    }
    if !state.quirks.forgetful {
        state.invocations.push(call.clone());
    }
}

fn default_answer(shared: &Shared, call: &Invocation) -> Response<Body> {
    let state = shared.state();
    json_answer(json!({
        "backend": shared.name,
        "name": call.name,
        "namespace": call.namespace,
        "image": state.store.functions.get(&call.key()).map(|function| &function.running_image),
        "path": call.suffix,
    }))
}

/// Adds what a watchdog adds to an answer that is not streamed.
fn timed(mut response: Response<Body>) -> Response<Body> {
    response.headers_mut().insert("x-duration-seconds", HeaderValue::from_static("0.001"));
    response
}

/// Adds what a gateway adds to all that it passes on.
fn relayed(kind: Kind, call: &Invocation, mut response: Response<Body>) -> Response<Body> {
    let headers = response.headers_mut();
    if kind.is_gateway() {
        let now = jiff::Timestamp::now().as_nanosecond() as i64;
        headers.append("x-start-time", now.into());
        if call.header("x-call-id").is_none() {
            headers.insert("x-call-id", HeaderValue::from_static("made-by-the-gateway"));
        }
        if !kind.is_old() {
            headers.insert("x-served-by", HeaderValue::from_static("openfaas-ce/0.0.1"));
        }
    }
    response
}

/// Accepts a call without checking that the function exists, then runs it and calls back.
fn enqueue(shared: Arc<Shared>, mut call: Invocation) -> Response<Body> {
    let callback = call.header("x-callback-url").map(url::Url::parse).transpose();
    let quirks = shared.state().quirks.clone();
    let of_queue =
        |status, text: &str| Some(relayed(shared.kind, &call, plain(status, format!("{text}\n"))));
    let refusal = match (&callback, quirks.queue_error) {
        _ if !shared.kind.is_gateway() || quirks.no_queue => Some(no_route()),
        _ if call.method != "POST" => Some(plain(405, "")),
        (Err(error), _) => of_queue(400, &error.to_string()),
        _ if call.body.len() > MOST_QUEUED_BYTES => {
            of_queue(500, "Error queuing request: request body too large")
        }
        (_, Some(text)) => of_queue(500, text),
        _ => None,
    };
    call.ran = refusal.is_none() && shared.state().store.functions.contains_key(&call.key());
    record(&shared, &call);
    if let Some(refusal) = refusal {
        return refusal;
    }
    if let Ok(Some(url)) = callback {
        let address = ([127, 0, 0, 1], url.port().expect("a callback on loopback")).into();
        let callback = Endpoint::at(address)
            .post(url.path())
            .header("x-call-id", call.header("x-call-id").unwrap_or("made-by-the-gateway"))
            .header("x-function-name", &call.name)
            .header("x-function-status", if call.ran { "200" } else { "404" })
            .streaming(default_answer(&shared, &call).into_body());
        tokio::spawn(callback.try_send());
    }
    relayed(shared.kind, &call, plain(202, ""))
}
