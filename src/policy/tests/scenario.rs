//! Builds small federations from short texts, for the tables of cases.
//!
//! A copy is `BACKEND GENERATION` and any of these words: `starting`, `cold`, `xN` (replicas),
//! `tenant`, `unstamped`, `plain`, `old-key`, `lost-key`, `no-claim`, `recovers`, `trial`, `first`,
//! `tag=T`, `canary=N`, `on=B,B` (the gateway annotation), `for=B,B` (the stamp's backends),
//! `unseen=B` and `returns=B`.

use std::sync::Arc;

use crate::config::{self, Secret};
use crate::model::{
    BackendNamespace, BackendState, Evidence, Fact, Function, Generation, Instance, Keyring,
    Knowledge, Mark, NamespaceState, Observations, Platform, Provider, ReleaseStep, Snapshot,
    Stamp, StoredMark, TrialKind, Withdrawal,
};
use crate::openfaas::{Deployment, FunctionId, FunctionStatus, STOCK_NAMESPACE, annotation};
use crate::policy::converge::{self, Drift, PlanOptions};
use crate::policy::derive::{Memory, derive};
use crate::source;

const FILE: &str = "
auth:
  users:
    admin: {role: admin, password_file: a}
    tenant: {role: deployer, password_file: t, backends: [east]}
backends:
  east: {url: 'http://east'}
  west: {url: 'http://west'}
  faasd: {url: 'http://faasd'}
";

/// One federator's knowledge, step by step.
pub struct Scenario {
    pub snapshot: Snapshot,
}

pub fn id() -> FunctionId {
    FunctionId::new(STOCK_NAMESPACE, "f")
}

fn at(backend: &str) -> BackendNamespace {
    BackendNamespace { backend: backend.into(), namespace: id().namespace, own_namespace: None }
}

fn keys(lines: &[&str]) -> Keyring {
    Keyring::derive(&lines.iter().map(|line| Secret::new(line)).collect::<Vec<_>>()).unwrap()
}

pub fn instance(text: &str) -> Arc<Instance> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let has = |word: &str| words.contains(&word);
    let value = |key: &str| words.iter().find_map(|word| word.strip_prefix(key));
    let list =
        |key: &str| value(key).map(|text| text.split(',').map(Arc::from).collect::<Vec<_>>());
    let owner = if has("tenant") { "tenant" } else { "admin" };
    let stamp = Stamp {
        revision: value("tag=").map(Into::into),
        backends: list("for=").unwrap_or_else(|| vec![words[0].into()]),

        grant: has("tenant").then(|| vec!["east".into()]),
        trial: has("trial")
            .then_some(TrialKind::Canary)
            .or(has("first").then_some(TrialKind::First)),
        recovers: has("recovers"),
        returns_to: list("returns=").unwrap_or_default(),
        unseen: list("unseen=").unwrap_or_default(),
        ..Stamp::new(
            &id(),
            owner.into(),
            Generation { millis: words[1].parse().unwrap(), write: 0 },
        )
    };
    let image = format!("f:{}", value("tag=").unwrap_or("latest"));
    let mut request = Deployment { image, ..Deployment::default() };
    for (key, word) in [(annotation::CANARY, "canary="), (annotation::GATEWAY, "on=")] {
        request.annotations.extend(value(word).map(|text| (key.into(), text.into())));
    }
    let mut annotations = request.annotations.clone();
    if !has("unstamped") {
        let key = if has("old-key") { ["old"] } else { ["new"] };
        let key = if has("lost-key") { ["lost"] } else { key };
        let written =
            if has("plain") { stamp.write_plain() } else { stamp.write(&request, &keys(&key)) };
        annotations.extend(written.unwrap());
        if has("no-claim") {
            annotations.remove(annotation::CLAIM);
        }
    }
    let replicas =
        if has("cold") { 0 } else { value("x").map_or(1, |count| count.parse().unwrap()) };
    let status = FunctionStatus {
        name: stamp.slot().name.to_string(),
        image: request.image,
        annotations,
        replicas,
        available_replicas: if has("starting") { 0 } else { replicas },
        ..FunctionStatus::default()
    };
    Arc::new(Instance::read(&at(words[0]), status, &keys(&["new", "old"]), None))
}

/// `STORE KIND GENERATION`, and `only=B`, `slot=S` or `old-key`.
fn mark(text: &str) -> StoredMark {
    let words: Vec<&str> = text.split_whitespace().collect();
    let value = |key: &str| words.iter().find_map(|word| word.strip_prefix(key));
    let (function, slot) = (id(), value("slot=").map(Arc::from));
    let release = |step| Fact::release(id(), value("slot=").unwrap().into(), step);
    let fact = match words[1] {
        "moved" => Fact::Moved { function, slot },
        "removed" => Fact::Removed { function, slot },
        "current" => release(ReleaseStep::Current),
        "withdrawn" => release(ReleaseStep::Withdrawn(Withdrawal::Unready)),
        share => release(ReleaseStep::Share(config::parse_share(share).unwrap())),
    };
    let generation = Generation { millis: words[2].parse().unwrap(), write: 0 };
    let mut mark = Mark::new(fact, generation);
    if let Some(backend) = value("only=") {
        mark = mark.limited_to([&backend.into()]).remove(0);
    }
    let mut stored = StoredMark::sign(&mark, &at(words[0]), &keys(&["new"])).unwrap();
    stored.key.is_first = !words.contains(&"old-key");
    stored
}

impl Scenario {
    /// A federator that has just started, and read every backend.
    pub fn new(routing: &str) -> Self {
        let config = source::load_offline(format!("{FILE}{routing}").as_bytes()).unwrap();
        let state = |settings: &Arc<config::BackendConfig>| {
            let mut state = BackendState::new(settings.clone());
            let provider =
                if &*settings.name == "faasd" { Provider::Faasd } else { Provider::Netes };
            state.platform = Some(Platform { has_gateway: true, provider, name: "".into() });
            state.layout = Knowledge::Current;
            state.namespaces.insert(id().namespace, NamespaceState::unread(None));
            state
        };
        let backends = config.backends.iter().map(state).collect();
        let mut scenario = Self { snapshot: Snapshot::new(Arc::new(config), backends) };
        scenario.know("");
        scenario
    }

    pub fn reload(&mut self, routing: &str) -> &mut Self {
        self.snapshot.config = Self::new(routing).snapshot.config;
        self
    }

    /// Words such as `west:stale`, `west:unread` or `east:secrets-unread`. The rest is current.
    pub fn know(&mut self, doubts: &str) -> &mut Self {
        for backend in ["east", "west", "faasd"] {
            let knowledge = |part: &str| {
                let is = |state: &str| {
                    doubts.split(' ').any(|word| word == format!("{backend}:{part}{state}"))
                };
                let stale = is("stale").then(|| Knowledge::Stale("".into()));
                stale.or_else(|| is("unread").then(Knowledge::not_read_yet))
            };
            let state = self.snapshot.backends.get_mut(backend).unwrap();
            let state = state.namespaces.get_mut(STOCK_NAMESPACE).unwrap();
            state.functions = knowledge("").unwrap_or(Knowledge::Current);
            state.secrets = knowledge("secrets-").unwrap_or(state.functions.clone());
            state.stores_secrets = !state.secrets.is_unread();
        }
        self
    }

    /// Takes all that the backends show: copies, then `|` and marks, each with `;` between them.
    pub fn see(&mut self, text: &str) -> &mut Self {
        let (copies, marks) = text.split_once('|').unwrap_or((text, ""));
        let mut instances: Vec<_> =
            copies.split(';').filter(|part| !part.trim().is_empty()).map(instance).collect();
        instances.sort_by_key(|instance| instance.name.clone());
        let observations = Observations {
            id: id(),
            slots: instances.chunk_by(|a, b| a.name == b.name).map(<[_]>::to_vec).collect(),

            marks: marks.split(';').filter(|part| !part.trim().is_empty()).map(mark).collect(),
            decided: Vec::new(),
        };
        let function = derive(self.evidence(), observations, &Memory::of(&self.snapshot, &id()));
        self.snapshot.set(id(), function, false);
        self
    }

    pub fn evidence(&self) -> Evidence<'_> {
        Evidence::of(&self.snapshot)
    }

    pub fn function(&self) -> Option<&Function> {
        self.snapshot.entry(&id()).map(AsRef::as_ref)
    }

    /// The backends that may take calls, in order, behind each revision's tag.
    pub fn calls(&self) -> String {
        if self.function().is_some_and(Function::is_locked) {
            return "locked".to_owned();
        }
        let Some(function) = self.function() else { return String::new() };
        let current = function.table.current.iter();
        let revisions = current.map(|(position, _)| &function.revisions[*position]);
        let words = revisions.flat_map(|revision| {
            let targets = revision.targets();
            revision.tag.iter().chain(targets.map(|target| target.instance.backend()))
        });
        words.map(AsRef::as_ref).collect::<Vec<&str>>().join(" ")
    }

    /// The repairs that can be made now, as `KIND BACKEND`, if no removal is remembered any more.
    pub fn repairs(&self) -> String {
        self.repairs_remembering_from(u64::MAX)
    }

    pub fn repairs_remembering_from(&self, horizon_millis: u64) -> String {
        let options = PlanOptions { horizon_millis, ..PlanOptions::default() };
        let drift = converge::plan(self.evidence(), self.function().unwrap(), options);
        let ready = drift
            .into_iter()
            .filter_map(|Drift { repair, is_blocked, .. }| repair.filter(|_| !is_blocked));
        let mut lines: Vec<String> =
            ready.map(|repair| format!("{} {}", repair.kind().name(), repair.backend)).collect();
        lines.sort();
        lines.dedup();
        lines.join(", ")
    }
}
