//! Changing a backend behind the federator's back.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use http::{Request, Response};
use hyper::body::Incoming;
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::super::body::{self, Feed};
use super::super::{Body, DEFAULT_NAMESPACE, Spec, eventually};
use super::state::Script;
use super::store::{Store, text};
use super::{Backend, Failure, Function, Received, key};

/// Keeps some of a backend's control requests waiting until it is dropped.
pub struct Hold {
    arrived: CancellationToken,
    _release: DropGuard,
}

impl Hold {
    pub async fn await_request(&self) {
        eventually("a request to be held", async || self.arrived.is_cancelled()).await;
    }
}

impl Backend {
    /// Deploys straight to it, with no checks and no record. Replaces a namesake.
    pub fn plant(&self, Spec(spec): Spec) {
        let namespace = spec["namespace"].as_str().unwrap_or(DEFAULT_NAMESPACE);
        let key = (namespace.to_owned(), text(&spec["service"]).to_owned());
        let mut state = self.shared.state();
        let function = Function::new(key.clone(), spec, &state.quirks);
        state.store.functions.insert(key, function);
    }

    pub fn edit(&self, name: &str, change: impl FnOnce(&mut Function)) {
        let mut state = self.shared.state();
        change(state.store.functions.get_mut(&key(name)).expect("a function to edit"));
    }

    pub fn erase(&self, name: &str) {
        self.shared.state().store.functions.remove(&key(name));
    }

    pub fn set_ready(&self, name: &str, ready: bool) {
        self.edit(name, |function| {
            function.ready_at = ready.then(Instant::now);
            function.running_image = function.image().into();
        });
    }

    /// Scales it to zero.
    pub fn set_cold(&self, name: &str) {
        self.edit(name, |function| function.replicas = 0);
    }

    /// Loses every function and secret, as a rebuilt cluster has.
    pub fn wipe(&self) {
        let store = &mut self.shared.state().store;
        let namespaces = std::mem::replace(store, Store::empty()).namespaces;
        store.namespaces = namespaces;
    }

    /// Takes a backup of the cluster. Calling the result puts its functions and secrets back.
    pub fn back_up(&self) -> impl FnOnce() {
        let state = self.shared.state();
        let saved = (state.store.functions.clone(), state.store.secrets.clone());
        move || {
            let store = &mut self.shared.state().store;
            (store.functions, store.secrets) = saved;
        }
    }

    pub fn plant_secret(&self, namespace: &str, name: &str, value: &str) {
        self.shared.state().store.secrets.insert((namespace.into(), name.into()), value.into());
    }

    pub fn erase_secret(&self, namespace: &str, name: &str) {
        self.shared.state().store.secrets.remove(&(namespace.into(), name.into()));
    }

    pub fn add_namespace(&self, name: &str, labels: &[(&str, &str)]) {
        let labels: BTreeMap<_, _> = labels.iter().copied().chain([("openfaas", "1")]).collect();
        let namespace = json!({"name": name, "labels": labels});
        self.shared.state().store.namespaces.insert(name.into(), namespace);
    }

    pub fn erase_namespace(&self, name: &str) {
        self.shared.state().store.namespaces.remove(name);
    }

    /// Has the function write a log line now.
    pub fn log(&self, name: &str, line: &str) {
        self.log_at(name, jiff::Timestamp::now(), line);
    }

    pub fn log_at(&self, name: &str, at: jiff::Timestamp, line: &str) {
        self.shared.state().store.logs.push((key(name), at, line.into()));
    }

    /// Gives the function, in any namespace, an answer of its own.
    pub fn answer(
        &self,
        name: &str,
        answer: impl Fn(&Received) -> Response<Body> + Send + Sync + 'static,
    ) {
        self.script(name, Script::Answer(Arc::new(answer)));
    }

    /// Hands the function its requests unread, as a streaming watchdog does. No body is recorded.
    pub fn serve<F>(
        &self,
        name: &str,
        serve: impl Fn(Request<Incoming>) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        self.script(name, Script::Serve(Arc::new(move |request| Box::pin(serve(request)))));
    }

    /// Answers the function's next call with a 200 whose body the test feeds.
    pub fn stream(&self, name: &str, headers: &[(&str, &str)]) -> Feed {
        let (feed, body) = body::streamed();
        let once = Mutex::new(Some(body::respond_with(200, headers, body)));
        self.answer(name, move |_| {
            once.lock().take().unwrap_or_else(|| body::respond(500, &[], "called a second time"))
        });
        feed
    }

    /// Has the platform fail the function's calls, while it still lists it as ready.
    pub fn fail(&self, name: &str, failure: Failure) {
        self.script(name, Script::Fail(failure));
    }

    /// Brings the default answer back: JSON with `backend`, `name`, `namespace`, `image`, `path`.
    pub fn mend(&self, name: &str) {
        self.shared.state().scripts.remove(name);
    }

    /// Keeps every call running until `release_calls`.
    pub fn hold_calls(&self) {
        self.shared.state().holding_calls = true;
    }

    pub fn release_calls(&self) {
        self.shared.state().holding_calls = false;
    }

    /// Sees each request that is no invocation first. It may wait, and `None` lets it through.
    pub fn intercept<F>(&self, interceptor: impl Fn(Received) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Option<Response<Body>>> + Send + 'static,
    {
        let boxed = move |request| Box::pin(interceptor(request)) as _;
        self.shared.state().interceptor = Some(Arc::new(boxed));
    }

    /// Answers one control route with a fixed status and text. Replaces any interceptor.
    pub fn override_route(&self, method: &str, path: &str, status: u16, text: &str) {
        let (method, path) = (method.to_owned(), path.to_owned());
        let text = bytes::Bytes::from(text.to_owned());
        self.intercept(move |request| {
            let matches = request.is(&method, &path);
            std::future::ready(matches.then(|| body::respond(status, &[], text.clone())))
        });
    }

    /// Keeps every control write waiting until the result is dropped. Replaces any interceptor.
    #[must_use]
    pub fn hold_writes(&self) -> Hold {
        self.hold(|request| request.method != "GET")
    }

    /// The same for every listing of functions.
    #[must_use]
    pub fn hold_listings(&self) -> Hold {
        self.hold(|request| request.is("GET", "/system/functions"))
    }

    /// The same for every control request that `is_held` picks.
    #[must_use]
    pub fn hold(&self, is_held: fn(&Received) -> bool) -> Hold {
        let (arrived, released) = (CancellationToken::new(), CancellationToken::new());
        let hold = Hold { arrived: arrived.clone(), _release: released.clone().drop_guard() };
        self.intercept(move |request| {
            let (arrived, released) = (arrived.clone(), released.clone());
            async move {
                if is_held(&request) {
                    arrived.cancel();
                    released.cancelled().await;
                }
                None
            }
        });
        hold
    }

    pub fn stop_intercepting(&self) {
        self.shared.state().interceptor = None;
    }

    fn script(&self, name: &str, script: Script) {
        self.shared.state().scripts.insert(name.into(), script);
    }
}
