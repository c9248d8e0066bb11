//! A backend in memory, which answers as faas-netes does: its reads lag, and its deletions linger.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::random::up_to;
use crate::openfaas::{Deployment, STOCK_NAMESPACE};

const LONGEST_LAG: Duration = Duration::from_millis(100);
const LONGEST_DELETION: Duration = Duration::from_millis(100);
const LONGEST_START: Duration = Duration::from_millis(1_500);

#[derive(Clone)]
struct Function {
    image: String,
    /// Its status as JSON, while it has no ready replica and once it has.
    texts: Arc<[String; 2]>,
    serial: u64,
    ready_at: Instant,
    gone_at: Option<Instant>,
}

type Functions = BTreeMap<String, Function>;

#[derive(Default)]
pub struct Cluster {
    /// Each state, from when it held. The last is the present one.
    history: VecDeque<(Instant, Functions)>,
    pub secrets: BTreeSet<String>,
    created: u64,
}

impl Cluster {
    pub fn image(&self, name: &str) -> Option<&str> {
        self.at(Instant::now()).find(|(own, _)| *own == name).map(|(_, function)| &*function.image)
    }

    pub fn read(&self, path: &str) -> (u16, String) {
        let time = Instant::now() - up_to(LONGEST_LAG);
        let text = |function: &Function| {
            let is_ready = function.ready_at <= time && function.gone_at.is_none();
            function.texts[usize::from(is_ready)].clone()
        };
        let list = |entries: Vec<String>| (200, format!("[{}]", entries.join(",")));
        match path {
            "/healthz" => (200, String::new()),
            "/system/info" => (200, json!({"provider": "faas-netes"}).to_string()),
            "/system/namespaces" => list(vec![format!("\"{STOCK_NAMESPACE}\"")]),
            "/system/functions" => {
                list(self.at(time).map(|(_, function)| text(function)).collect())
            }
            "/system/secrets" => {
                list(self.secrets.iter().map(|name| format!(r#"{{"name":"{name}"}}"#)).collect())
            }
            _ => {
                let name = path.strip_prefix("/system/function/").unwrap();
                let found = self.at(time).find(|(own, _)| *own == name);
                found.map_or((404, String::new()), |(_, function)| (200, text(function)))
            }
        }
    }

    /// Also returns what was written, for the story.
    pub fn write(&mut self, method: &Method, path: &str, body: &[u8]) -> ((u16, String), String) {
        let body: Value = serde_json::from_slice(body).unwrap();
        let field = |key: &str| body[key].as_str().unwrap_or_default().to_owned();
        let subject = [field("functionName"), field("image"), field("name")].concat();
        let (status, text) = match (path, method) {
            ("/system/secrets", &Method::DELETE) => {
                (if self.secrets.remove(&subject) { 202 } else { 404 }, "")
            }
            ("/system/secrets", _) => {
                let is_new = self.secrets.insert(subject.clone());
                (if is_new || method == Method::PUT { 202 } else { 409 }, "")
            }
            (_, &Method::DELETE) => self.delete(&subject),
            _ => self.deploy(method, serde_json::from_value(body).unwrap()),
        };
        ((status, text.to_owned()), subject)
    }

    fn delete(&mut self, name: &str) -> (u16, &'static str) {
        self.change(|functions, now| match functions.get_mut(name) {
            Some(function) => {
                function.gone_at.get_or_insert(now + up_to(LONGEST_DELETION));
                (202, "")
            }
            None => (404, ""),
        })
    }

    fn deploy(&mut self, method: &Method, request: Deployment) -> (u16, &'static str) {
        self.created += 1;
        let serial = self.created;
        self.change(|functions, now| {
            let (serial, ready_at, gone_at) = match (functions.get(&request.service), method) {
                (None, &Method::POST) => (serial, now + up_to(LONGEST_START), None),
                (None, _) => return (404, ""),
                (Some(Function { gone_at: Some(_), .. }), &Method::POST) => {
                    return (500, "object is being deleted: it already exists");
                }
                (Some(_), &Method::POST) => return (500, "it already exists"),
                // Kubernetes takes an update to a function that is being deleted, and loses both.
                (Some(before), _) => (before.serial, before.ready_at, before.gone_at),
            };
            let texts = [0, 1].map(|available| {
                let Deployment { service, image, annotations, .. } = &request;
                let status = json!({
                    "name": service, "image": image, "annotations": annotations,
                    "replicas": 1, "availableReplicas": available, "createdAt": serial.to_string(),
                });
                status.to_string()
            });
            let function =
                Function { image: request.image, texts: texts.into(), serial, ready_at, gone_at };
            functions.insert(request.service, function);
            (202, "")
        })
    }

    fn change<T>(&mut self, edit: impl FnOnce(&mut Functions, Instant) -> T) -> T {
        let now = Instant::now();
        let mut functions = self.at(now).map(|(name, kept)| (name.clone(), kept.clone())).collect();
        let result = edit(&mut functions, now);
        self.history.push_back((now, functions));
        while self.history.get(1).is_some_and(|(from, _)| *from + LONGEST_LAG < now) {
            self.history.pop_front();
        }
        result
    }

    fn at(&self, time: Instant) -> impl Iterator<Item = (&String, &Function)> {
        let state = self.history.iter().rev().find(|(from, _)| *from <= time);
        let functions = state.into_iter().flat_map(|(_, functions)| functions);
        functions.filter(move |(_, function)| function.gone_at.is_none_or(|gone| time < gone))
    }
}
