//! The pure parts: routing one call, and building the snapshot. Run `cargo bench --bench routing`.

#![allow(clippy::unwrap_used)]

// The library exports none of these, so that they can change. They are compiled in here again.
#[path = "../src"]
#[allow(unused)]
mod product {
    pub mod config;
    pub mod model;
    pub mod openfaas;
    pub mod policy;
}
mod common;

use std::hint::black_box;
use std::sync::Arc;

use criterion::{BatchSize, BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use product::{config, model, openfaas, policy};
use tokio::time::Instant;

use model::{Copy, Keys, Ledger, Location, Moment, Snapshot};
use openfaas::path::CallPath;
use openfaas::{FunctionStatus, STOCK_NAMESPACE};
use policy::choose::{self, Condition, Wish};
use policy::{judge, resolve};

const BACKENDS: [usize; 2] = [0, 1];
const SIZES: [usize; 3] = [1, 1_000, 10_000];

struct Federation {
    ledger: Ledger,
    snapshot: Snapshot,
}

impl Federation {
    /// As at start-up: every stamp is opened, and every function judged.
    fn build(statuses: &[FunctionStatus], keys: &Keys) -> Self {
        let file = common::routing_file("http://127.0.0.1", BACKENDS.len());
        let config = Arc::new(config::load_offline(file.as_bytes()).unwrap());
        let mut ledger = Ledger::default();
        ledger.reconfigure(&config);
        for backend in &config.backends {
            ledger.sites.get_mut(&backend.name).unwrap().spaces = Some(Default::default());
            let at = Location {
                backend: backend.name.clone(),
                namespace: STOCK_NAMESPACE.into(),
                own_namespace: None,
            };
            let copies = statuses.iter().map(|status| Copy::read(&at, status.clone(), keys, None));
            let listing = copies.map(|copy| (copy.name.clone(), Arc::new(copy))).collect();
            let moment = Moment { started: Instant::now(), interval: config.sync.interval };
            ledger.relist(&at, Arc::new(listing), moment);
        }
        let mut federation = Self { ledger, snapshot: Snapshot::new(config) };
        federation.publish();
        federation
    }

    fn publish(&mut self) {
        let mut next = self.snapshot.clone();
        next.sites = self.ledger.sites.clone();
        judge::refresh(&mut next, &mut self.ledger);
        self.snapshot = next;
    }
}

fn statuses(count: usize, keys: &Keys) -> Vec<FunctionStatus> {
    (0..count).map(|index| common::status(index, &BACKENDS, keys)).collect()
}

fn route_a_call(criterion: &mut Criterion) {
    let (keys, mut group) = (common::keys(), criterion.benchmark_group("route a call"));
    for size in SIZES {
        let snapshot = Federation::build(&statuses(size, &keys), &keys).snapshot;
        let path = |index| format!("/function/{}.openfaas-fn/a", common::function_name(index));
        let paths: Vec<String> = (0..size).map(path).collect();
        let mut random = fastrand::Rng::with_seed(1);
        group.bench_function(BenchmarkId::from_parameter(size), |bencher| {
            bencher.iter(|| {
                let path = CallPath::parse(&paths[random.usize(..size)]).unwrap();
                let (function, split) = resolve::resolve(&snapshot, &path, None).unwrap();
                let revision = resolve::draw(function, split, &mut random).unwrap();
                let healthy = |_: &_| Condition { health: 1.0, slowness: 0.0 };
                black_box(choose::order(
                    &snapshot,
                    revision,
                    Wish::default(),
                    healthy,
                    &mut random,
                ));
            });
        });
    }
}

fn build_a_snapshot(criterion: &mut Criterion) {
    let (keys, mut group) = (common::keys(), criterion.benchmark_group("build a snapshot"));
    for size in SIZES {
        let statuses = statuses(size, &keys);
        group.sample_size(10).throughput(Throughput::Elements(size as u64));
        group.bench_function(BenchmarkId::from_parameter(size), |bencher| {
            bencher.iter_batched(
                || (),
                |()| Federation::build(&statuses, &keys),
                BatchSize::PerIteration,
            );
        });
    }
}

fn change_one_function(criterion: &mut Criterion) {
    let (keys, mut group) = (common::keys(), criterion.benchmark_group("change one function"));
    for size in SIZES {
        let mut federation = Federation::build(&statuses(size, &keys), &keys);
        let first = federation.snapshot.functions().next().unwrap();
        let copy = first.copies().next().unwrap().clone();
        group.bench_function(BenchmarkId::from_parameter(size), |bencher| {
            bencher.iter(|| {
                federation.ledger.note(copy.clone(), false, Instant::now());
                federation.publish();
            });
        });
    }
}

criterion_group!(benches, route_a_call, build_a_snapshot, change_one_function);
criterion_main!(benches);
