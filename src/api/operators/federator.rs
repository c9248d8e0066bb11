//! One federator with its real API, and where it would send each URL's calls.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use data_encoding::BASE64;
use http::Request;
use http::header::AUTHORIZATION;
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep};

use super::clusters::Clusters;
use super::file::{FUNCTIONS, PASSWORD};
use crate::api::{Api, ApiService, ApiSettings, Mode};
use crate::config::Config;
use crate::converge::Writer;
use crate::inventory::{Inventory, Reloads, Tasks, View};
use crate::model::{Evidence, Function, Revision};
use crate::openfaas::STOCK_NAMESPACE;
use crate::policy::converge::{self, PlanOptions};
use crate::policy::routing::rank::CallOptions;
use crate::policy::routing::resolve;

/// The beginning of 2026.
const EPOCH_MILLIS: u64 = 1_767_225_600_000;
/// Longer than any repair waits under the test's routing file.
const QUIET: Duration = Duration::from_millis(3_500);

/// It stops when it is dropped.
pub struct Federator {
    pub inventory: Arc<Inventory>,
    service: ApiService,
    clusters: Clusters,
    tasks: Tasks,
}

/// All that decides where one function's calls go.
#[derive(Debug, Default, PartialEq)]
pub struct Routing {
    pub is_private: bool,
    /// For `current` and each other name, the percentage that each revision gets.
    pub splits: BTreeMap<String, BTreeMap<String, u64>>,
    /// For each revision, the hosts that its calls try first, with what the copy there runs.
    pub hosts: BTreeMap<String, BTreeMap<String, String>>,
    /// The revisions that the routing file leaves no backend. They stay where they are.
    pub homeless: BTreeSet<String>,
}

/// Which copies a [`Routing`] goes by. One beyond a route's `copies` takes calls until it is pruned.
#[derive(Clone, Copy, PartialEq)]
pub enum Counted {
    AllCopies,
    WantedCopies,
}

impl Federator {
    /// `epoch` is when the sequence began.
    pub async fn start(config: Config, clusters: &Clusters, epoch: Instant) -> Self {
        let tasks = Tasks::on_runtime(Handle::current());
        let clock = Box::new(move || EPOCH_MILLIS + epoch.elapsed().as_millis() as u64);
        let reloads = Reloads::starting_with(&config);
        let inventory =
            Inventory::start(config, clusters.connector(), clock, tasks.clone(), tasks.clone())
                .unwrap();
        let settings = ApiSettings { mode: Mode::Gateway, near: Vec::new(), plain_listings: false };
        let api = Api::start(Writer::new(inventory.clone(), tasks.clone()), reloads, settings);
        while !inventory.is_ready() {
            sleep(Duration::from_millis(100)).await;
        }
        Self { inventory, service: ApiService::new(api), clusters: clusters.clone(), tasks }
    }

    /// Sends a request such as `POST federation/plan`, and gives the answer's status and text.
    pub async fn ask(&self, user: &str, line: &str, body: impl ToString) -> (u16, String) {
        let (method, route) = line.split_once(' ').unwrap();
        let login = format!("Basic {}", BASE64.encode(format!("{user}:{PASSWORD}").as_bytes()));
        let request = Request::builder().method(method).uri(format!("/system/{route}"));
        let request = request.header(AUTHORIZATION, login).body(Body::from(body.to_string()));
        let (head, body) = self.service.serve(request.unwrap()).await.into_parts();
        let text = String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
        (head.status.as_u16(), text)
    }

    /// Waits until the backends get no more writes.
    pub async fn settle(&self) -> Result<(), String> {
        for _ in 0..20 {
            let writes = self.clusters.writes();
            sleep(QUIET).await;
            if self.clusters.writes() == writes {
                return Ok(());
            }
        }
        Err("the federator never stops writing".to_owned())
    }

    /// For each of [`FUNCTIONS`].
    pub fn routing(&self, counted: Counted) -> [Routing; FUNCTIONS.len()] {
        let view = self.inventory.current();
        FUNCTIONS.map(|name| match view.snapshot.function(STOCK_NAMESPACE, name) {
            Some(function) => self.routing_of(&view, function, counted),
            None => Routing::default(),
        })
    }

    fn routing_of(&self, view: &View, function: &Function, counted: Counted) -> Routing {
        let mut routing = Routing { is_private: function.is_private(), ..Routing::default() };
        for name in function.table.named.keys().map(AsRef::as_ref).chain(["current"]) {
            let Ok(split) = resolve::select(&view.snapshot, function, Some(name)) else { continue };
            let share = |position: usize| {
                (function.revisions[position].name().to_owned(), split.percent_of(position) as u64)
            };
            routing.splits.insert(name.to_owned(), split.sharers().map(share).collect());
        }
        for revision in &function.revisions {
            let evidence = Evidence::of(&view.snapshot);
            let wanted = converge::wanted(evidence, revision, PlanOptions::default()).wanted;
            let fence = Some(&wanted[..]).filter(|_| counted == Counted::WantedCopies);
            let hosts =
                self.first_hosts(view, revision, CallOptions { fence, ..CallOptions::default() });
            routing.hosts.insert(revision.name().to_owned(), hosts);
            if revision.fence.backends.is_empty() {
                routing.homeless.insert(revision.name().to_owned());
            }
        }
        routing
    }

    /// The copies that come first in a number of calls.
    fn first_hosts(
        &self,
        view: &View,
        revision: &Revision,
        options: CallOptions<'_>,
    ) -> BTreeMap<String, String> {
        let (copies, mut random) = (self.clusters.copies(), fastrand::Rng::with_seed(1));
        let mut hosts = BTreeMap::new();
        for _ in 0..32 {
            let ranking = view.rank(revision, options, Instant::now(), &mut random);
            let Some((first, _)) = ranking.tries.first() else { continue };
            let copy = &first.instance;
            let host = view.config().backend(copy.backend()).unwrap().url.host_str().unwrap();
            hosts
                .insert(host.to_owned(), copies[&(host.to_owned(), copy.name.to_string())].clone());
        }
        hosts
    }
}

impl Drop for Federator {
    fn drop(&mut self) {
        self.tasks.stop();
    }
}
