//! The pure parts: routing one call, and building the snapshot. Run `cargo bench --bench routing`.

#![allow(clippy::unwrap_used)]

mod common;

use std::hint::black_box;
use std::sync::Arc;

use criterion::{BatchSize, BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use faas_federated::internals::{
    BackendNamespace, BackendState, CallOptions, CallPath, Condition, Evidence, Function,
    FunctionId, FunctionStatus, Instance, Keyring, Memory, Observations, STOCK_NAMESPACE, Snapshot,
    derive, draw, load_offline, locate, rank_targets, select,
};

const BACKENDS: [usize; 2] = [0, 1];
const SIZES: [usize; 3] = [1, 1_000, 10_000];

fn observe(status: &FunctionStatus, keys: &Keyring) -> Observations {
    let read = |index: usize| {
        let backend = common::backend_name(index).into();
        let at =
            BackendNamespace { backend, namespace: STOCK_NAMESPACE.into(), own_namespace: None };
        Arc::new(Instance::read(&at, status.clone(), keys, None))
    };
    Observations {
        id: FunctionId::new(STOCK_NAMESPACE, status.name.as_str()),
        slots: vec![BACKENDS.map(read).into()],

        marks: Vec::new(),
        decided: Vec::new(),
    }
}

fn publish(snapshot: &mut Snapshot, observations: Observations) {
    let id = observations.id.clone();
    let function: Option<Function> =
        derive(Evidence::of(snapshot), observations, &Memory::of(snapshot, &id));
    snapshot.set(id, function, true);
}

/// As at start-up: every stamp is opened, and every function derived.
fn build(statuses: &[FunctionStatus], keys: &Keyring) -> Snapshot {
    let file = common::routing_file(BACKENDS.map(|index| format!("http://127.0.0.1/{index}")));
    let config = Arc::new(load_offline(file.as_bytes()).unwrap());
    let backends = config.backends.iter().cloned().map(BackendState::new).collect();
    let mut snapshot = Snapshot::new(config, backends);
    for status in statuses {
        publish(&mut snapshot, observe(status, keys));
    }
    snapshot
}

fn statuses(count: usize, keys: &Keyring) -> Vec<FunctionStatus> {
    (0..count).map(|index| common::status(None, index, &BACKENDS, keys)).collect()
}

fn route_a_call(criterion: &mut Criterion) {
    let (keys, mut group) = (common::keys(), criterion.benchmark_group("route a call"));
    for size in SIZES {
        let snapshot = build(&statuses(size, &keys), &keys);
        let path = |index| format!("/function/{}.openfaas-fn/a", common::function_name(index));
        let paths: Vec<String> = (0..size).map(path).collect();
        let mut random = fastrand::Rng::with_seed(1);
        group.bench_function(BenchmarkId::from_parameter(size), |bencher| {
            bencher.iter(|| {
                let path = CallPath::parse(&paths[random.usize(..size)]).unwrap();
                let function = locate(&snapshot, &path).unwrap().function;
                let split = select(&snapshot, function, None).unwrap();
                let revision = &function.revisions[draw(split, &mut random).unwrap()];
                let healthy = |_: &_| Condition::HEALTHY;
                black_box(rank_targets(
                    &snapshot,
                    revision,
                    CallOptions::default(),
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
            bencher.iter_batched(|| (), |()| build(&statuses, &keys), BatchSize::PerIteration);
        });
    }
}

fn change_one_function(criterion: &mut Criterion) {
    let (keys, mut group) = (common::keys(), criterion.benchmark_group("change one function"));
    for size in SIZES {
        let statuses = statuses(size, &keys);
        let mut snapshot = build(&statuses, &keys);
        let observations = observe(&statuses[0], &keys);
        group.bench_function(BenchmarkId::from_parameter(size), |bencher| {
            bencher.iter(|| {
                let mut next = snapshot.clone();
                publish(&mut next, observations.clone());
                snapshot = next;
            });
        });
    }
}

criterion_group!(benches, route_a_call, build_a_snapshot, change_one_function);
criterion_main!(benches);
