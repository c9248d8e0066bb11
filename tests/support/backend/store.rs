//! What a backend holds.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::super::DEFAULT_NAMESPACE;
use super::super::{CLAIM, STAMP};
use super::{Kind, Quirks};

const TIME_TO_EXIT: Duration = Duration::from_millis(50);

/// A namespace, then a name.
pub type Key = (String, String);

#[derive(Clone, Debug)]
pub struct Function {
    pub namespace: String,
    pub name: String,
    /// The deploy request, as it arrived.
    pub spec: Value,
    pub replicas: u64,
    /// `None` while it is never going to be ready.
    pub ready_at: Option<Instant>,
    /// A rolling update keeps the old image running until the new one is ready.
    pub running_image: String,
    pub half_made: bool,
    /// When a container on faasd exits, if its image has `exits` in it.
    exits_at: Option<Instant>,
    pub updates: u64,
    pub invocations: u64,
    pub created_at: jiff::Timestamp,
}

impl Function {
    pub(super) fn new((namespace, name): Key, spec: Value, quirks: &Quirks) -> Self {
        let mut function = Self {
            namespace,
            name,
            running_image: text(&spec["image"]).into(),
            replicas: minimum_replicas(&spec).unwrap_or(1),
            spec,
            ready_at: None,
            half_made: false,
            exits_at: None,
            updates: 0,
            invocations: 0,
            created_at: jiff::Timestamp::now(),
        };
        function.start(quirks);
        function
    }

    pub fn image(&self) -> &str {
        text(&self.spec["image"])
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.spec["annotations"][key].as_str()
    }

    /// The annotations that make up its stamp.
    pub fn stamp(&self) -> BTreeMap<String, String> {
        let parts = pairs(&self.spec["annotations"]);
        parts
            .filter(|(key, _)| key.starts_with(STAMP) && *key != CLAIM)
            .map(|(key, value)| (key.into(), value.into()))
            .collect()
    }

    pub fn available(&self) -> u64 {
        if self.ready_at.is_some_and(|at| at <= Instant::now()) { self.replicas } else { 0 }
    }

    pub(super) fn start(&mut self, quirks: &Quirks) {
        let exits = self.image().contains("exits");
        self.exits_at = exits.then(|| Instant::now() + TIME_TO_EXIT);
        let starts = !quirks.never_ready && !self.image().contains("never-ready") && !exits;
        self.ready_at = starts.then(|| Instant::now() + quirks.start_time);
    }

    pub(super) fn scale(&mut self, replicas: u64, quirks: &Quirks) {
        if self.replicas == 0 {
            self.start(quirks);
        }
        self.replicas = replicas;
    }

    /// What reads back, which is too little to deploy again from.
    pub(super) fn status(&self, kind: Kind, in_listing: bool) -> Value {
        let mut status = json!({
            "name": self.name,
            "replicas": self.replicas,
            "availableReplicas": self.available(),
            "invocationCount": if kind.is_gateway() { self.invocations } else { 0 },
        });
        for kept in ["image", "envProcess", "secrets", "labels", "annotations"] {
            status[kept] = self.spec[kept].clone();
        }
        if kind != Kind::Lambda {
            status["namespace"] = json!(self.namespace);
            status["createdAt"] = json!(self.created_at.strftime("%FT%TZ").to_string());
        }
        if kind.is_netes() {
            self.add_netes_fields(&mut status);
        } else if kind.is_faasd() {
            self.add_faasd_fields(&mut status, in_listing);
        }
        let empty = [Value::Null, json!(0), json!(""), json!([])];
        status.as_object_mut().unwrap().retain(|_, value| !empty.contains(value));
        status
    }

    fn add_netes_fields(&self, status: &mut Value) {
        status["labels"]["faas_function"] = json!(self.name);
        if self.updates > 0 {
            status["labels"]["uid"] = json!(self.updates.to_string());
        }
        status["annotations"]["prometheus.io.scrape"] = json!("false");
        for resources in ["limits", "requests"] {
            let amount = |of| self.spec[resources][of].as_str().filter(|text| !text.is_empty());
            if amount("memory").or(amount("cpu")).is_some() {
                let [memory, cpu] = ["memory", "cpu"].map(|of| amount(of).unwrap_or("0"));
                status[resources] = json!({"memory": memory, "cpu": cpu});
            }
        }
    }

    fn add_faasd_fields(&self, status: &mut Value, in_listing: bool) {
        let image = self.image();
        if !image.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':'])) {
            let library = if image.contains('/') { "" } else { "library/" };
            status["image"] = json!(format!("docker.io/{library}{image}"));
        }
        for (name, value) in pairs(&self.spec["envVars"]) {
            status["envVars"][name] = json!(value.split('=').next());
        }
        // A container counts as available as soon as it runs.
        status["availableReplicas"] = json!(self.replicas);
        if in_listing {
            status["availableReplicas"] = Value::Null;
            if let Some(memory) = self.spec["limits"]["memory"].as_str() {
                status["limits"] = json!({"memory": memory});
            }
        }
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn pairs(map: &Value) -> impl Iterator<Item = (&str, &str)> {
    map.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), text(value)))
}

pub fn minimum_replicas(spec: &Value) -> Option<u64> {
    text(&spec["labels"]["com.openfaas.scale.min"]).parse().ok()
}

pub struct Store {
    /// Each as `/system/namespace/NAME` shows it.
    pub namespaces: BTreeMap<String, Value>,
    pub functions: BTreeMap<Key, Function>,
    pub secrets: BTreeMap<Key, Vec<u8>>,
    pub logs: Vec<(Key, jiff::Timestamp, String)>,
    /// Functions that are being deleted, and when they go.
    pub deleting: BTreeMap<Key, Instant>,
    /// What lagging reads show, and until when. Oldest first.
    stale: Vec<(Key, Instant, Option<Function>)>,
}

impl Store {
    pub fn empty() -> Self {
        let default = json!({"name": DEFAULT_NAMESPACE, "labels": {"openfaas": "1"}});
        Self {
            namespaces: [(DEFAULT_NAMESPACE.into(), default)].into(),
            functions: BTreeMap::new(),
            secrets: BTreeMap::new(),
            logs: Vec::new(),
            deleting: BTreeMap::new(),
            stale: Vec::new(),
        }
    }

    /// Lets time pass: ends the deletions, lags and containers that are due.
    pub fn catch_up(&mut self, kind: Kind) {
        let now = Instant::now();
        for function in self.functions.values_mut().filter(|_| kind.is_faasd()) {
            if function.exits_at.take_if(|at| *at <= now).is_some() {
                function.replicas = 0;
            }
        }
        self.stale.retain(|(_, until, _)| *until > now);
        for (key, _) in self.deleting.extract_if(.., |_, gone| *gone <= now) {
            self.functions.remove(&key);
        }
    }

    pub fn write(&mut self, key: &Key, function: Option<Function>, lag: Duration) {
        let before = match function {
            Some(function) => self.functions.insert(key.clone(), function),
            None => self.functions.remove(key),
        };
        if !lag.is_zero() {
            self.stale.push((key.clone(), Instant::now() + lag, before));
        }
    }

    pub fn read(&self, key: &Key) -> Option<&Function> {
        match self.stale.iter().find(|(stale, ..)| stale == key) {
            Some((_, _, before)) => before.as_ref(),
            None => self.functions.get(key),
        }
    }

    /// In reverse order, since real listings are not sorted.
    pub fn list(&self, namespace: &str) -> Vec<&Function> {
        let keys = self.functions.keys().chain(self.stale.iter().map(|(key, ..)| key));
        let keys: BTreeSet<_> = keys.filter(|(within, _)| within == namespace).collect();
        keys.into_iter().rev().filter_map(|key| self.read(key)).collect()
    }
}
