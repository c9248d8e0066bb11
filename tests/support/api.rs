//! The OpenFaaS API, called the way faas-cli calls it.

use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Call, Endpoint, Reply, eventually_eq};

pub const DEFAULT_NAMESPACE: &str = "openfaas-fn";

/// A deploy request.
#[derive(Clone, Debug, Serialize)]
pub struct Spec(pub Value);

/// A function with the image `example/NAME:1`.
pub fn function(name: &str) -> Spec {
    Spec(json!({"service": name, "image": format!("example/{name}:1")}))
}

impl Spec {
    pub fn field(mut self, name: &str, value: impl Serialize) -> Self {
        self.0[name] = json!(value);
        self
    }

    pub fn image(self, image: &str) -> Self {
        self.field("image", image)
    }

    /// Sets the image to `example/NAME:TAG`.
    pub fn tag(self, tag: &str) -> Self {
        let image = format!("example/{}:{tag}", self.0["service"].as_str().unwrap());
        self.image(&image)
    }

    pub fn namespace(self, namespace: &str) -> Self {
        self.field("namespace", namespace)
    }

    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.entry("annotations", key, value)
    }

    /// Sets the annotation `com.openfaas.federation.KEY`.
    pub fn federation(self, key: &str, value: &str) -> Self {
        self.annotation(&format!("com.openfaas.federation.{key}"), value)
    }

    /// Names its backends.
    pub fn on(self, backends: &str) -> Self {
        self.federation("gateway", backends)
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.entry("labels", key, value)
    }

    pub fn env(self, key: &str, value: &str) -> Self {
        self.entry("envVars", key, value)
    }

    pub fn entry(mut self, map: &str, key: &str, value: &str) -> Self {
        self.0[map][key] = value.into();
        self
    }
}

/// `NAME` or `NAME.NAMESPACE`, taken apart.
pub(super) fn split_name(function: &str) -> (&str, Option<&str>) {
    function.rsplit_once('.').map_or((function, None), |(name, rest)| (name, Some(rest)))
}

impl Endpoint {
    /// PUT, and POST after a 404.
    pub async fn deploy(&self, spec: Spec) -> Reply {
        match self.update(spec.clone()).await {
            missing if missing.status == 404 => self.create(spec).await,
            reply => reply,
        }
    }

    /// Deploys the functions `f0`, `f1` and so on, some at a time. Returns the answers that are not
    /// a plain 202.
    pub async fn deploy_many(&self, count: usize, at_once: usize) -> Vec<Reply> {
        let deploys = (0..count).map(|number| self.deploy(function(&format!("f{number}"))));
        let mut replies: Vec<Reply> =
            stream::iter(deploys).buffer_unordered(at_once).collect().await;
        replies
            .retain(|reply| reply.status != 202 || reply.header("x-federation-pending").is_some());
        replies
    }

    pub fn create(&self, spec: Spec) -> Call {
        self.post("/system/functions").json(spec)
    }

    pub fn update(&self, spec: Spec) -> Call {
        self.put("/system/functions").json(spec)
    }

    pub fn remove(&self, name: &str) -> Call {
        self.delete("/system/functions").json(json!({"functionName": name}))
    }

    pub fn remove_in(&self, namespace: &str, name: &str) -> Call {
        self.delete("/system/functions").json(json!({"functionName": name, "namespace": namespace}))
    }

    pub fn describe(&self, name: &str) -> Call {
        self.get(&format!("/system/function/{name}"))
    }

    pub fn scale(&self, name: &str, replicas: u64) -> Call {
        let request = json!({"serviceName": name, "replicas": replicas});
        self.post(&format!("/system/scale-function/{name}")).json(request)
    }

    /// The default namespace's functions.
    pub async fn list(&self) -> Vec<Value> {
        let listing = self.get("/system/functions").await.expect(200).json();
        listing.as_array().expect("a list").clone()
    }

    /// The `name` of each entry in the list at `target`.
    pub async fn names_at(&self, target: &str) -> Vec<String> {
        let listing = self.get(target).await.expect(200).json();
        let entries = listing.as_array().expect("a list").iter();
        entries.map(|entry| entry["name"].as_str().unwrap().into()).collect()
    }

    pub async fn function_names(&self) -> Vec<String> {
        self.names_at("/system/functions").await
    }

    /// `method` is POST to create, PUT to update, or DELETE.
    pub fn write_secret(&self, method: &str, name: &str, value: &str) -> Call {
        self.request(method, "/system/secrets").json(json!({"name": name, "value": value}))
    }

    /// POSTs to `/function/NAME`. A path may follow the name.
    pub fn call(&self, name: &str) -> Call {
        self.post(&format!("/function/{name}"))
    }

    /// Calls until this backend's copy answers 200.
    pub async fn await_served_by(&self, name: &str, backend: &str) {
        let what = format!("{backend} to answer calls to {name}");
        eventually_eq(&what, (200, backend.to_owned()), async || {
            let reply = self.call(name).await;
            (reply.status, reply.backend())
        })
        .await;
    }

    /// Polls as `faas-cli ready` does.
    pub async fn await_available(&self, name: &str, replicas: u64) {
        let what = format!("the available replicas of {name}");
        eventually_eq(&what, Some(replicas), async || {
            let reply = self.describe(name).await;
            (reply.status == 200).then(|| reply.json()["availableReplicas"].as_u64().unwrap_or(0))
        })
        .await;
    }
}
