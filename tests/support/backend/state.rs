//! Everything that a backend's server and its test share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::request::Parts;
use http::{HeaderMap, Request, Response};
use hyper::body::Incoming;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

use super::super::{Body, ms};
use super::store::Store;
use super::{Failure, Kind, Quirks};

pub type Handler<In, Out> = Arc<dyn Fn(In) -> BoxFuture<'static, Out> + Send + Sync>;
type Answer = Arc<dyn Fn(&Received) -> Response<Body> + Send + Sync>;

pub struct Shared {
    pub name: String,
    pub kind: Kind,
    pub prefix: String,
    state: Mutex<State>,
}

pub struct State {
    pub store: Store,
    pub quirks: Quirks,
    /// Draws the control requests' delays. It is seeded by `TEST_SEED` and the backend's name.
    random: fastrand::Rng,
    /// What `Authorization` must be on `/system/` routes.
    pub login: Option<String>,
    /// By the function's name.
    pub scripts: BTreeMap<String, Script>,
    pub interceptor: Option<Handler<Received, Option<Response<Body>>>>,
    pub holding_calls: bool,
    /// While it is stalled, the connections that wait for it to go on.
    pub stalled: Option<Vec<Waker>>,

    pub writes: Vec<Received>,
    /// How many GETs each control path has had.
    pub reads: BTreeMap<String, usize>,
    pub invocations: Vec<Invocation>,
    pub running: usize,
    pub most_running: usize,
    pub followers: usize,
    pub connections: Connections,
}

/// What a function does in place of giving the default answer.
#[derive(Clone)]
pub enum Script {
    Answer(Answer),
    Serve(Handler<Request<Incoming>, Response<Body>>),
    Fail(Failure),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Connections {
    pub opened: usize,
    pub closed: usize,
    /// Of those, the ones that carried an invocation.
    pub opened_for_calls: usize,
    pub closed_for_calls: usize,
    /// The ones that began with a `/system/` request.
    pub opened_for_control: usize,
    /// The invocations that were the first request on their connection.
    pub cold_calls: usize,
    /// The TLS connections that did not resume a session.
    pub full_handshakes: usize,
}

/// A request, as it reached a backend.
#[derive(Clone, Debug)]
pub struct Received {
    pub method: String,
    pub version: http::Version,
    /// Without the backend's prefix.
    pub path: String,
    pub query: Option<String>,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub trailers: HeaderMap,
}

/// Dereferences to the request.
#[derive(Clone, Debug)]
pub struct Invocation {
    pub name: String,
    pub namespace: String,
    /// The path after the function's name.
    pub suffix: String,
    pub is_async: bool,
    /// Whether the function's code got it.
    pub ran: bool,
    pub request: Received,
}

fn number_in(variable: &str) -> u64 {
    std::env::var(variable).map_or(0, |text| text.parse().expect(variable))
}

impl State {
    /// How long a request waits before it is served, and how long its answer waits after that.
    pub fn draw_delays(&mut self, request: &Received) -> (Duration, Duration) {
        if !request.path.starts_with("/system/") {
            return (Duration::ZERO, Duration::ZERO);
        }
        let whole = self.quirks.control_delay.mul_f64(self.random.f64());
        let share_before = if request.method == "GET" { 0.0 } else { self.random.f64() };
        let stops_container = request.path == "/system/functions"
            && (request.method == "PUT" || request.method == "DELETE");
        let stopping = if stops_container { self.quirks.stop_time } else { Duration::ZERO };
        (stopping + whole.mul_f64(share_before), whole.mul_f64(1.0 - share_before))
    }
}

impl Shared {
    pub fn new(name: String, kind: Kind, prefix: String, login: Option<String>) -> Self {
        let seed = xxhash_rust::xxh3::xxh3_64_with_seed(name.as_bytes(), number_in("TEST_SEED"));
        let state = State {
            store: Store::empty(),
            quirks: Quirks {
                operator: kind.is_netes() && std::env::var_os("TEST_OPERATOR").is_some(),
                control_delay: ms(number_in("TEST_CONTROL_DELAY_MS")),
                ..Quirks::default()
            },
            random: fastrand::Rng::with_seed(seed),
            login,
            scripts: BTreeMap::new(),
            interceptor: None,
            holding_calls: false,
            stalled: None,
            writes: Vec::new(),
            reads: BTreeMap::new(),
            invocations: Vec::new(),
            running: 0,
            most_running: 0,
            followers: 0,
            connections: Connections::default(),
        };
        Self { name, kind, prefix, state: Mutex::new(state) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state.store.catch_up(self.kind);
        state
    }

    pub async fn wait_until(&self, holds: impl Fn(&State) -> bool) {
        while !holds(&self.state()) {
            tokio::time::sleep(ms(5)).await;
        }
    }

    /// Changes the state when the result is dropped, however the work ends.
    pub fn afterwards(self: &Arc<Self>, change: fn(&mut State)) -> Afterwards {
        Afterwards(self.clone(), change)
    }
}

pub struct Afterwards(Arc<Shared>, fn(&mut State));

impl Drop for Afterwards {
    fn drop(&mut self) {
        (self.1)(&mut self.0.state());
    }
}

impl Received {
    pub(super) fn head(parts: &Parts, path: &str) -> Self {
        let mut headers = parts.headers.clone();
        // HTTP/2 has the host in the target.
        if let Some(host) = parts.uri.authority() {
            headers.append("host", host.as_str().parse().unwrap());
        }
        Self {
            version: parts.version,
            method: parts.method.to_string(),
            path: path.into(),
            query: parts.uri.query().map(Into::into),
            headers,
            body: Bytes::new(),
            trailers: HeaderMap::new(),
        }
    }

    pub(super) async fn read_body(&mut self, body: Incoming) -> hyper::Result<()> {
        let whole = http_body_util::BodyExt::collect(body).await?;
        self.trailers = whole.trailers().cloned().unwrap_or_default();
        self.body = whole.to_bytes();
        Ok(())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// A query parameter that is not empty.
    pub fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs = url::form_urlencoded::parse(self.query.as_deref()?.as_bytes());
        pairs.find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.into())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    /// `null` if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn is(&self, method: &str, path: &str) -> bool {
        self.method == method && self.path == path
    }
}

impl std::ops::Deref for Invocation {
    type Target = Received;

    fn deref(&self) -> &Received {
        &self.request
    }
}
