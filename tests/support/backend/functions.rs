//! A backend's routes for functions.

use std::time::{Duration, Instant};

use http::Response;

use super::super::Body;
use super::control::Source::{Body as InBody, Query};
use super::control::{Control, Handled, is_dns_text, json_answer, plain, refuse};
use super::store::{Key, minimum_replicas, pairs, text};
use super::{Function, Kind, Limit};

const COMMUNITY_REPLICAS: u64 = 5;
const OPERATOR_LAG: Duration = Duration::from_millis(30);

impl Control<'_> {
    pub fn list(&self) -> Handled {
        let functions = self.state.store.list(&self.namespace(Query, Query)?);
        Ok(json_answer(functions.iter().map(|each| each.status(self.kind, true)).collect()))
    }

    pub fn status(&self, name: &str) -> Handled {
        match self.state.store.read(&(self.namespace(Query, Query)?, name.into())) {
            Some(function) => Ok(json_answer(function.status(self.kind, false))),
            None => refuse(404, ""),
        }
    }

    /// What the operator makes of a POST or a PUT.
    pub fn apply(&mut self) -> Handled {
        let key = self.deploy_key()?;
        let store = &self.state.store;
        match store.functions.contains_key(&key) && !store.deleting.contains_key(&key) {
            true => self.update(),
            false => self.create(),
        }
    }

    pub fn create(&mut self) -> Handled {
        let key = self.deploy_key()?;
        let name = &key.1;
        let (store, quirks) = (&self.state.store, &self.state.quirks);
        let faasd = self.kind.is_faasd();
        let failed = |cause: String| {
            if faasd {
                refuse(400, format!("unable to create container: {name}, error: {cause}\n"))
            } else {
                refuse(500, format!("unable create Deployment: {cause}\n"))
            }
        };
        let exists = format!("deployments.apps \"{name}\" already exists");
        let count = store.functions.len();
        match quirks.limit {
            _ if store.deleting.contains_key(&key) => {
                return failed(format!("object is being deleted: {exists}"));
            }
            _ if store.functions.contains_key(&key) => return failed(exists),
            Some(Limit::Quota(most)) if count >= most => {
                return failed(format!(
                    "deployments.apps \"{name}\" is forbidden: exceeded quota: q"
                ));
            }
            Some(Limit::Edition(most)) if count >= most && faasd => {
                let cause =
                    format!("the OpenFaaS CE EULA allows {most}/{} function(s)\n", count + 1);
                return refuse(400, cause);
            }
            Some(Limit::Edition(most)) if count >= most => {
                return refuse(400, format!("unable to create function, maximum: {most}\n"));
            }
            _ => {}
        }
        if let Some(secret) = self.missing_secret(&key) {
            return refuse(
                400,
                format!("unable to fetch secrets: secrets \"{secret}\" not found\n"),
            );
        }
        if let Some(field) = self.invalid_field().or(quirks.failing_creates.then_some("spec")) {
            return failed(format!("Deployment.apps \"{name}\" is invalid: {field}"));
        }
        let mut function = Function::new(key.clone(), self.body.clone(), quirks);
        let starts_with_digit = name.starts_with(|first: char| first.is_ascii_digit());
        let half_made = quirks.half_makes || (self.kind.is_netes() && starts_with_digit);
        function.half_made = half_made;
        self.write(&key, Some(function));
        if half_made {
            return refuse(400, format!("failed create Service: Service \"{name}\" is invalid\n"));
        }
        self.accepted()
    }

    pub fn update(&mut self) -> Handled {
        let key = self.deploy_key()?;
        let (namespace, name) = &key;
        let failed = format!("unable update Deployment: {name}.{namespace}, error:");
        let Some(old) = self.state.store.functions.get(&key).cloned() else {
            return refuse(404, format!("{failed} deployments.apps \"{name}\" not found\n"));
        };
        let quirks = self.state.quirks.clone();
        if self.kind.is_faasd() {
            self.write(&key, None);
        }
        if let Some(secret) = self.missing_secret(&key) {
            return refuse(400, format!("{failed} secrets \"{secret}\" not found\n"));
        }
        if quirks.failing_updates || self.invalid_field().is_some() {
            return match self.kind.is_netes() {
                true if quirks.operator => refuse(500, "Error updating function\n"),
                true => Ok(plain(200, "")),
                false => refuse(500, "unable to pull image\n"),
            };
        }
        let mut new = Function::new(key.clone(), self.body.clone(), &quirks);
        if self.kind.is_netes() {
            if old.available() > 0 {
                if new.ready_at.is_none() {
                    new.running_image = old.running_image;
                }
                new.ready_at = old.ready_at;
            }
            new.replicas = minimum_replicas(&self.body).unwrap_or(old.replicas);
            (new.created_at, new.half_made) = (old.created_at, old.half_made);
        }
        (new.updates, new.invocations) = (old.updates + 1, old.invocations);
        // An update does not stop a deletion that is under way.
        self.write(&key, Some(new));
        if old.half_made {
            return refuse(404, format!("unable update Service: services \"{name}\" not found\n"));
        }
        self.accepted()
    }

    pub fn delete(&mut self) -> Handled {
        let name = text(&self.body["functionName"]).to_owned();
        if name.is_empty() {
            return refuse(400, "");
        }
        let key = (self.namespace(Query, InBody)?, name.clone());
        let Some(function) = self.state.store.functions.get(&key) else {
            return refuse(404, format!("deployments.apps \"{name}\" not found"));
        };
        let lacks_service = function.half_made || self.state.store.deleting.contains_key(&key);
        match self.state.quirks.deletion_time {
            time if time.is_zero() => self.write(&key, None),
            time => drop(self.state.store.deleting.entry(key).or_insert(Instant::now() + time)),
        }
        if lacks_service {
            return refuse(404, format!("services \"{name}\" not found"));
        }
        self.accepted()
    }

    pub fn scale(&mut self, in_path: &str) -> Handled {
        if !self.body.is_object() {
            return refuse(400, "Cannot parse request. Please pass valid JSON.");
        }
        let faasd = self.kind.is_faasd();
        let name = if faasd { text(&self.body["serviceName"]) } else { in_path };
        let key = (self.namespace(Query, InBody)?, name.to_owned());
        let Some(mut function) = self.state.store.functions.get(&key).cloned() else {
            let status = if faasd { 404 } else { 500 };
            return refuse(status, format!("Unable to lookup function deployment {name}"));
        };
        let quirks = &self.state.quirks;
        let asked = self.body["replicas"].as_u64().unwrap_or(0);
        let replicas = match self.kind {
            _ if quirks.scales_freely => asked,
            Kind::Netes if asked == 0 => {
                return refuse(400, "replicas cannot be set to 0 in OpenFaaS CE\n");
            }
            Kind::Faasd if asked == 0 => return refuse(400, "replicas must > 0 for faasd CE\n"),
            Kind::Faasd | Kind::FaasdGateway => 1,
            Kind::Gateway | Kind::Netes => asked.clamp(1, COMMUNITY_REPLICAS),
            Kind::OldGateway | Kind::OldNetes | Kind::Lambda => asked,
        };
        let refused_yet_done = replicas == 0 && self.kind.is_netes() && !quirks.scales_freely;
        function.scale(replicas, quirks);
        self.write(&key, Some(function));
        if refused_yet_done {
            return refuse(400, "for OpenFaaS CE, replicas cannot be set to 0\n");
        }
        self.accepted()
    }

    fn write(&mut self, key: &Key, function: Option<Function>) {
        let quirks = &self.state.quirks;
        let least_lag = if quirks.operator { OPERATOR_LAG } else { Duration::ZERO };
        self.state.store.write(key, function, quirks.read_lag.max(least_lag));
    }

    fn deploy_key(&self) -> Result<Key, Box<Response<Body>>> {
        let name = text(&self.body["service"]);
        let problem = match name {
            _ if !self.body.is_object() => return refuse(400, "failed to unmarshal request\n"),
            "" => "service: is required".into(),
            _ if self.kind.is_netes() && !is_dns_text(name) => {
                format!("service: ({name}) is invalid, must be a valid DNS entry")
            }
            _ if text(&self.body["image"]).is_empty() => "image: is required".into(),
            _ => return Ok((self.namespace(InBody, InBody)?, name.into())),
        };
        refuse(400, format!("validation failed: {problem}\n"))
    }

    fn missing_secret(&self, (namespace, _): &Key) -> Option<String> {
        let mut wanted = self.body["secrets"].as_array()?.iter().map(|name| text(name).to_owned());
        wanted
            .find(|name| !self.state.store.secrets.contains_key(&(namespace.clone(), name.clone())))
    }

    /// What Kubernetes or containerd would refuse to store.
    fn invalid_field(&self) -> Option<&'static str> {
        let size = |(key, value): (&str, &str)| key.len() + value.len();
        let annotations = || pairs(&self.body["annotations"]);
        let mut labels = pairs(&self.body["labels"]);
        if self.kind.is_faasd() {
            // faasd stores an annotation as a label, under a longer key.
            let prefix = "com.openfaas.annotations.".len();
            let mut sizes = annotations().map(|pair| prefix + size(pair)).chain(labels.map(size));
            return sizes
                .any(|size| size > 4096)
                .then_some("label key and value exceed 4096 bytes");
        }
        let is_word = |word: &str| {
            let allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
            word.len() <= 63 && word.chars().all(allowed)
        };
        let is_key = |key: &str| is_word(key.split_once('/').map_or(key, |(_, name)| name));
        let mut constraints = self.body["constraints"].as_array().into_iter().flatten();
        let has_secrets = self.body["secrets"].as_array().is_some_and(|names| !names.is_empty());
        if self.kind == Kind::Lambda {
            None
        } else if text(&self.body["service"]).len() > if has_secrets { 45 } else { 63 } {
            Some("metadata.name")
        } else if !labels.all(|(key, value)| is_key(key) && is_word(value)) {
            Some("spec.template.labels")
        } else if !annotations().all(|(key, _)| is_key(key))
            || annotations().map(size).sum::<usize>() > 256 << 10
        {
            Some("metadata.annotations")
        } else {
            constraints.any(|each| text(each).contains(' ')).then_some("spec.nodeSelector")
        }
    }
}
