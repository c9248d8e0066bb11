//! One namespace of a backend in memory, which answers as faas-netes does: its reads lag, and its
//! deletions linger.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use tokio::time::Instant;

use super::random::up_to;
use crate::model::{Claim, Generation};
use crate::openfaas::{Deployment, annotation};

const LONGEST_LAG: Duration = Duration::from_millis(100);
const LONGEST_DELETION: Duration = Duration::from_millis(100);
const LONGEST_START: Duration = Duration::from_millis(1_500);

/// One copy on a simulated backend, with all its replicas.
#[derive(Clone)]
pub struct Pod {
    /// The operation whose image it runs.
    pub deploy: usize,
    /// The generation that its stamp claims.
    pub generation: Generation,
    /// The fields of its status that only a deploy changes, as JSON.
    fields: Arc<str>,
    serial: u64,
    /// Its `REGION`.
    pub region: Option<String>,
    pub replicas: u64,
    pub created: Instant,
    /// When it was given its present image.
    pub written: Instant,
    pub scaled: Instant,
    /// `None` while it cannot start.
    pub ready_at: Option<Instant>,
    /// Whether it was ready before its last restart or update.
    was_ready: bool,
    gone_at: Option<Instant>,
}

type Pods = BTreeMap<String, Pod>;

/// The copies and secrets in one namespace. It keeps its recent states, for reads that lag.
#[derive(Default)]
pub struct Namespace {
    /// Each state, from when it held. The last is the present one.
    history: VecDeque<(Instant, Pods)>,
    /// Each secret's value, by its name.
    pub secrets: BTreeMap<String, String>,
    created: u64,
}

impl Pod {
    pub fn is_ready(&self, time: Instant) -> bool {
        self.ready_at.is_some_and(|ready| ready <= time) && self.gone_at.is_none()
    }

    pub fn has_been_ready(&self) -> bool {
        self.was_ready || self.is_ready(Instant::now())
    }

    pub fn restart(&mut self, ready_at: Option<Instant>) {
        self.was_ready = self.has_been_ready();
        self.ready_at = ready_at;
    }

    /// faasd counts the containers that run, and a new one runs before it listens.
    fn status(&self, time: Instant, is_faasd: bool) -> String {
        let is_starting_up = self.ready_at.is_some() && !self.was_ready;
        let is_counted = self.is_ready(time) || (is_faasd && is_starting_up);
        let available = if is_counted { self.replicas } else { 0 };
        let replicas = if is_faasd { available } else { self.replicas };
        let Self { fields, serial, .. } = self;
        format!(
            r#"{{{fields},"replicas":{replicas},"availableReplicas":{available},"createdAt":"{serial}"}}"#
        )
    }
}

impl Namespace {
    /// The pods that are not being deleted.
    pub fn pods(&self) -> impl Iterator<Item = (&String, &Pod)> {
        self.at(Instant::now()).filter(|(_, pod)| pod.gone_at.is_none())
    }

    pub fn pod(&self, name: &str) -> Option<&Pod> {
        self.pods().find(|(listed, _)| *listed == name).map(|(_, pod)| pod)
    }

    /// Each function's name and status, as a read that lags finds them.
    pub fn statuses(&self, is_faasd: bool) -> impl Iterator<Item = (&String, String)> {
        let time = Instant::now() - up_to(LONGEST_LAG);
        self.at(time).map(move |(name, pod)| (name, pod.status(time, is_faasd)))
    }

    pub fn write_secret(&mut self, method: &Method, name: &str, value: String) -> u16 {
        match (method, self.secrets.contains_key(name)) {
            (&Method::POST, true) => return 409,
            (&Method::PUT | &Method::DELETE, false) => return 404,
            (&Method::DELETE, true) => self.secrets.remove(name),
            _ => self.secrets.insert(name.to_owned(), value),
        };
        202
    }

    pub fn delete(&mut self, name: &str) -> u16 {
        self.edit(name, |pod| {
            pod.gone_at.get_or_insert(Instant::now() + up_to(LONGEST_DELETION));
        })
    }

    pub fn scale(&mut self, name: &str, replicas: u64) -> u16 {
        self.edit(name, |pod| {
            pod.replicas = replicas;
            pod.scaled = Instant::now();
        })
    }

    pub fn edit(&mut self, name: &str, edit: impl FnOnce(&mut Pod)) -> u16 {
        self.change(|pods, _| pods.get_mut(name).map(edit).map_or(404, |()| 202))
    }

    /// Starts every pod that is not ready.
    pub fn heal(&mut self) {
        self.change(|pods, now| {
            for pod in pods.values_mut().filter(|pod| !pod.is_ready(now)) {
                pod.ready_at = Some(now);
            }
        });
    }

    pub fn deploy(
        &mut self,
        method: &Method,
        request: &Deployment,
        deploy: usize,
        can_start: bool,
    ) -> (u16, &'static str) {
        self.created += 1;
        let serial = self.created;
        let Deployment { service, image, annotations, .. } = request;
        let claim = annotations.get(annotation::CLAIM).and_then(|text| Claim::parse(text, service));
        let generation = claim.and_then(|claim| claim.generation).unwrap_or_default();
        let annotations = serde_json::to_string(annotations).unwrap();
        let fields = format!(r#""name":"{service}","image":"{image}","annotations":{annotations}"#);
        self.change(|pods, now| {
            let ready_at = can_start.then(|| now + up_to(LONGEST_START));
            match (pods.get_mut(service), method) {
                (None, &Method::POST) => {
                    let pod = Pod {
                        deploy,
                        generation,
                        fields: fields.into(),
                        serial,
                        region: request.env_vars.get("REGION").cloned(),
                        replicas: 1,
                        created: now,
                        written: now,
                        scaled: now,
                        ready_at,
                        was_ready: false,
                        gone_at: None,
                    };
                    pods.insert(service.clone(), pod);
                }
                (None, _) => return (404, ""),
                (Some(Pod { gone_at: Some(_), .. }), &Method::POST) => {
                    return (500, "object is being deleted: it already exists");
                }
                (Some(_), &Method::POST) => return (500, "it already exists"),
                // Kubernetes takes an update to a function that is being deleted, and loses both.
                (Some(pod), _) => {
                    if !can_start || pod.ready_at.is_none() {
                        pod.restart(ready_at);
                    }
                    if pod.deploy != deploy {
                        pod.written = now;
                    }
                    pod.deploy = deploy;
                    pod.generation = generation;
                    pod.region = request.env_vars.get("REGION").cloned();
                    pod.fields = fields.into();
                }
            }
            (202, "")
        })
    }

    fn change<T>(&mut self, edit: impl FnOnce(&mut Pods, Instant) -> T) -> T {
        let now = Instant::now();
        let mut pods = self.at(now).map(|(name, pod)| (name.clone(), pod.clone())).collect();
        let result = edit(&mut pods, now);
        self.history.push_back((now, pods));
        while self.history.get(1).is_some_and(|(from, _)| *from + LONGEST_LAG < now) {
            self.history.pop_front();
        }
        result
    }

    fn at(&self, time: Instant) -> impl Iterator<Item = (&String, &Pod)> {
        let state = self.history.iter().rev().find(|(from, _)| *from <= time);
        let pods = state.into_iter().flat_map(|(_, pods)| pods);
        pods.filter(move |(_, pod)| pod.gone_at.is_none_or(|gone| time < gone))
    }
}
