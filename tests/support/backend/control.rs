//! A backend's `/system/` routes. The error texts are the real ones, since clients read them.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use http::Response;
use serde_json::{Value, json};

use super::super::{Body, DEFAULT_NAMESPACE, respond};
use super::server::Served;
use super::state::{Shared, State};
use super::store::text;
use super::{Kind, Quirks, Received, logs};

/// Either way an answer. `Err` only lets a handler leave early.
pub type Handled = Result<Response<Body>, Box<Response<Body>>>;

pub fn plain(status: u16, text: impl Into<String>) -> Response<Body> {
    match text.into() {
        text if text.is_empty() => respond(status, &[], ""),
        text => respond(status, &[("content-type", "text/plain; charset=utf-8")], text),
    }
}

pub fn refuse<T>(status: u16, text: impl Into<String>) -> Result<T, Box<Response<Body>>> {
    Err(Box::new(plain(status, text)))
}

pub fn no_route() -> Response<Body> {
    plain(404, "404 page not found\n")
}

pub fn json_answer(value: Value) -> Response<Body> {
    respond(200, &[("content-type", "application/json")], value.to_string())
}

/// One control request, with the state locked.
pub struct Control<'a> {
    pub kind: Kind,
    pub state: &'a mut State,
    pub request: &'a Received,
    pub body: Value,
}

#[derive(Clone, Copy)]
pub enum Source {
    Query,
    Body,
}

/// A read shows what the backend held when the request came. A write lands at any point on the way.
pub async fn answer(shared: Arc<Shared>, request: Received) -> Served {
    let (before, after) = shared.state().draw_delays(&request);
    pause(before).await;
    let response = answer_now(shared, request).await;
    pause(after).await;
    response
}

/// Even a sleep of no length would wait for the timer's next tick.
async fn pause(time: Duration) {
    if !time.is_zero() {
        tokio::time::sleep(time).await;
    }
}

async fn answer_now(shared: Arc<Shared>, request: Received) -> Served {
    let interceptor = {
        let mut state = shared.state();
        if request.method == "GET" {
            *state.reads.entry(request.path.clone()).or_default() += 1;
        } else if !state.quirks.forgetful {
            state.writes.push(request.clone());
        }
        state.interceptor.clone()
    };
    if let Some(interceptor) = interceptor
        && let Some(response) = interceptor(request.clone()).await
    {
        return Ok(response);
    }
    let kind = shared.kind;
    let (login, quirks) = {
        let state = shared.state();
        (state.login.clone(), state.quirks.clone())
    };
    let is_open = !request.path.starts_with("/system/")
        || (!kind.is_gateway() && request.path.starts_with("/system/namespace"));
    if !is_open && login.is_some() && login.as_deref() != request.header("authorization") {
        let challenge = ("www-authenticate", "Basic realm=\"Restricted\"");
        return Ok(respond(401, &[challenge], "invalid credentials"));
    }
    if request.is("GET", "/system/info") {
        return Ok(json_answer(info(kind, &quirks)));
    }
    if quirks.provider_down {
        return Ok(plain(502, ""));
    }
    if quirks.failing_listings && request.is("GET", "/system/functions") {
        return Err(io::Error::other("the listing panicked"));
    }
    if request.is("GET", "/system/logs") && kind != Kind::Lambda {
        return Ok(logs::answer(shared, &request).await);
    }
    let state = &mut shared.state();
    let handled = Control { kind, state, request: &request, body: request.json() }.route();
    let mut response = handled.unwrap_or_else(|refusal| *refusal);
    if kind.is_faasd() {
        response.headers_mut().insert("x-openfaas-eula", "openfaas-ce".parse().unwrap());
    }
    Ok(response)
}

fn info(kind: Kind, Quirks { provider_down, operator, .. }: &Quirks) -> Value {
    let (name, orchestration) = match kind {
        _ if *operator => ("openfaas-operator", "kubernetes"),
        Kind::Gateway | Kind::Netes => ("faas-netes-ce", "kubernetes"),
        Kind::OldGateway | Kind::OldNetes => ("faas-netes", "kubernetes"),
        Kind::FaasdGateway | Kind::Faasd => ("faasd-ce", "containerd"),
        Kind::Lambda => ("faas-lambda", "lambda"),
    };
    let version = json!({"release": "0.0.1", "sha": "0123abc"});
    let provider = json!({"provider": name, "orchestration": orchestration, "version": version});
    if !kind.is_gateway() {
        return provider;
    }
    json!({"provider": (!provider_down).then_some(provider), "version": version, "arch": ""})
}

impl Control<'_> {
    fn route(mut self) -> Handled {
        let request = self.request;
        let segments: Vec<_> = request.path.split('/').skip(1).collect();
        let modern = self.kind != Kind::Lambda;
        match (request.method.as_str(), segments.as_slice()) {
            ("GET", ["healthz"]) => Ok(plain(200, "")),
            ("GET", ["system", "functions"]) => self.list(),
            ("POST" | "PUT", ["system", "functions"]) if self.state.quirks.operator => self.apply(),
            ("POST", ["system", "functions"]) => self.create(),
            ("PUT", ["system", "functions"]) => self.update(),
            ("DELETE", ["system", "functions"]) => self.delete(),
            ("GET", ["system", "function", name]) => self.status(name),
            ("POST", ["system", "scale-function", name]) => self.scale(name),
            (_, ["system", "secrets"]) if modern => self.secrets(),
            (_, ["system", "secrets"]) => refuse(501, ""),
            ("GET", ["system", "namespaces"]) if modern => {
                Ok(json_answer(self.state.store.namespaces.keys().cloned().collect()))
            }
            (_, ["system", "namespace", name]) => self.namespace_route(name),
            (_, ["healthz"] | ["system", "functions"]) => refuse(405, ""),
            _ => Ok(no_route()),
        }
    }

    /// The namespace, from where faas-netes or faasd looks for it. The other place is ignored.
    pub fn namespace(&self, netes: Source, faasd: Source) -> Result<String, Box<Response<Body>>> {
        let given = match if self.kind.is_faasd() { faasd } else { netes } {
            _ if self.kind == Kind::Lambda => None,
            Source::Query => self.request.parameter("namespace"),
            Source::Body => Some(text(&self.body["namespace"]).into()),
        };
        let namespace = given.filter(|name| !name.is_empty()).unwrap_or(DEFAULT_NAMESPACE.into());
        match self.kind {
            _ if self.state.store.namespaces.contains_key(&namespace) => Ok(namespace),
            kind if kind.is_faasd() => refuse(400, "namespace not valid\n"),
            kind if kind.is_old() => refuse(400, "valid namespaces are: openfaas-fn\n"),
            _ => refuse(400, "namespace must be: openfaas-fn\n"),
        }
    }

    /// The answer to a write that worked.
    pub fn accepted(&self) -> Handled {
        Ok(plain(if self.kind.is_faasd() { 200 } else { 202 }, ""))
    }

    fn secrets(&mut self) -> Handled {
        let method = self.request.method.as_str();
        let faasd = self.kind.is_faasd();
        let namespace = match method {
            "GET" => self.namespace(Source::Query, Source::Query),
            "DELETE" => self.namespace(Source::Body, Source::Query),
            _ if !faasd && self.body["namespace"] == "" => refuse(400, ""),
            _ => self.namespace(Source::Body, Source::Body),
        };
        // faas-netes gives no reason on this route.
        let namespace = if faasd { namespace? } else { namespace.or_else(|_| refuse(400, ""))? };
        let secrets = &mut self.state.store.secrets;
        if method == "GET" {
            let here = secrets.keys().filter(|(within, _)| *within == namespace);
            let entries = here.map(|(_, name)| json!({"name": name, "namespace": namespace}));
            return Ok(json_answer(entries.collect()));
        }
        let name = text(&self.body["name"]);
        let key = (namespace, name.to_owned());
        match (method, secrets.contains_key(&key)) {
            _ if !self.body.is_object() => return refuse(400, ""),
            _ if faasd && (name.is_empty() || name.contains('/') || name.contains("..")) => {
                return refuse(400, "directory traversal found in name\n");
            }
            ("DELETE", true) => drop(secrets.remove(&key)),
            ("DELETE", false) if faasd => return refuse(500, "no such file or directory\n"),
            ("DELETE" | "PUT", false) if !faasd => return refuse(404, ""),
            ("POST", true) if !faasd => return refuse(409, ""),
            _ if !faasd && !is_subdomain(name) => return refuse(422, ""),
            _ => drop(secrets.insert(key, secret_value(&self.body))),
        }
        self.accepted()
    }

    fn namespace_route(&mut self, name: &str) -> Handled {
        let method = self.request.method.as_str();
        if !self.kind.is_faasd() && !self.state.quirks.manages_namespaces {
            return match method {
                _ if self.kind.is_old() => Ok(no_route()),
                "GET" => refuse(501, "Feature not implemented in this version of OpenFaaS\n"),
                _ => refuse(405, ""),
            };
        }
        let store = &mut self.state.store;
        let missing = || plain(404, format!("namespace {name} not found\n"));
        if method == "GET" {
            return Ok(store.namespaces.get(name).cloned().map_or_else(missing, json_answer));
        }
        let named = text(&self.body["name"]);
        if named.is_empty() || (method != "POST" && named != name) {
            return refuse(400, "the body and the URL must name one namespace\n");
        }
        if self.body["labels"]["openfaas"] != "1" {
            return refuse(400, "the body lacks the label openfaas=1\n");
        }
        match (method, store.namespaces.contains_key(named)) {
            ("POST", true) => return refuse(409, format!("namespace {named} already exists\n")),
            ("PUT" | "DELETE", false) => return Ok(missing()),
            ("DELETE", true) if store.functions.keys().any(|(within, _)| within == named) => {
                return refuse(500, format!("namespace {named} must be empty\n"));
            }
            ("DELETE", true) => drop(store.namespaces.remove(named)),
            _ => drop(store.namespaces.insert(named.into(), self.body.clone())),
        }
        Ok(plain(if method == "POST" { 201 } else { 202 }, ""))
    }
}

fn secret_value(body: &Value) -> Vec<u8> {
    match text(&body["rawValue"]) {
        "" => text(&body["value"]).into(),
        raw => data_encoding::BASE64.decode(raw.as_bytes()).unwrap_or_default(),
    }
}

fn is_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_text)
}

pub fn is_dns_text(name: &str) -> bool {
    let allowed = |letter: char| matches!(letter, 'a'..='z' | '0'..='9' | '-');
    !name.is_empty() && name.trim_matches('-') == name && name.chars().all(allowed)
}
