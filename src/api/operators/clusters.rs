//! Three backends in memory. They answer at once and truly, and every copy is ready.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use http::Method;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::backend::{BackendError, Connector, ControlReply, ControlRequest, Transport};
use crate::openfaas::STOCK_NAMESPACE;

/// The backends' host names. They stay the same when the routing file renames a backend.
pub const HOSTS: [&str; 3] = ["a", "b", "c"];

/// A copy's host and slot.
pub type Place = (String, String);

/// Clones share the same backends.
#[derive(Clone, Default)]
pub struct Clusters(Arc<Mutex<BTreeMap<String, Cluster>>>);

#[derive(Clone, Default)]
struct Cluster {
    /// The last deploy request of each copy.
    functions: BTreeMap<String, Value>,
    secrets: BTreeSet<String>,
    writes: usize,
}

struct Link {
    clusters: Clusters,
    host: String,
}

impl Clusters {
    /// Other backends that hold what these hold now.
    pub fn twins(&self) -> Self {
        Self(Arc::new(Mutex::new(self.0.lock().clone())))
    }

    pub fn writes(&self) -> usize {
        self.0.lock().values().map(|cluster| cluster.writes).sum()
    }

    /// What each copy runs: its image and its environment.
    pub fn copies(&self) -> BTreeMap<Place, String> {
        let mut copies = BTreeMap::new();
        for (host, cluster) in self.0.lock().iter() {
            for (slot, request) in &cluster.functions {
                let runs = format!("{} {}", request["image"], request["envVars"]);
                copies.insert((host.clone(), slot.clone()), runs);
            }
        }
        copies
    }

    pub fn connector(&self) -> Connector {
        let clusters = self.clone();
        Box::new(move |dialer| {
            let host = dialer.backend.url.host_str().unwrap().to_owned();
            Arc::new(Link { clusters: clusters.clone(), host })
        })
    }
}

impl Transport for Link {
    fn send(&self, request: ControlRequest) -> BoxFuture<'_, Result<ControlReply, BackendError>> {
        let mut clusters = self.clusters.0.lock();
        let cluster = clusters.entry(self.host.clone()).or_default();
        let path = request.path.split('?').next().unwrap();
        let (status, answer) = match &request.body {
            Some(body) => {
                let body = serde_json::from_slice(body).unwrap();
                (cluster.write(&request.method, path, body), String::new())
            }
            None => cluster.read(path).map_or((404, String::new()), |json| (200, json.to_string())),
        };
        let body = stream::iter([Ok(answer.into())]).boxed();
        std::future::ready(Ok(ControlReply { status, unreachable: None, body })).boxed()
    }
}

impl Cluster {
    fn read(&self, path: &str) -> Option<Value> {
        let status = |request: &Value| {
            json!({
                "name": request["service"], "image": request["image"],
                "annotations": request["annotations"], "replicas": 1, "availableReplicas": 1,
            })
        };
        Some(match path {
            "/healthz" => Value::Null,
            "/system/info" => json!({"provider": "faas-netes"}),
            "/system/namespaces" => json!([STOCK_NAMESPACE]),
            "/system/functions" => self.functions.values().map(status).collect(),
            "/system/secrets" => self.secrets.iter().map(|name| json!({"name": name})).collect(),
            _ => status(self.functions.get(path.strip_prefix("/system/function/")?)?),
        })
    }

    fn write(&mut self, method: &Method, path: &str, body: Value) -> u16 {
        self.writes += 1;
        let field = |key: &str| body[key].as_str().unwrap_or_default().to_owned();
        let name = ["functionName", "service", "name"].map(field).concat();
        let exists = self.functions.contains_key(&name);
        let (is_done, refusal) = match (path, method) {
            ("/system/secrets", &Method::DELETE) => (self.secrets.remove(&name), 404),
            ("/system/secrets", _) => (self.secrets.insert(name), 409),
            ("/system/functions", &Method::DELETE) => (self.functions.remove(&name).is_some(), 404),
            ("/system/functions", &Method::POST) if exists => (false, 409),
            ("/system/functions", &Method::PUT) if !exists => (false, 404),
            ("/system/functions", _) => {
                self.functions.insert(name, body);
                return 202;
            }
            _ => return 202,
        };
        if is_done { 202 } else { refusal }
    }
}
