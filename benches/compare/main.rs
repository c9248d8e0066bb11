//! The federator beside nginx and HAProxy, on loopback. Needs Linux, two cores, and Debian's
//! nginx-light, haproxy, wrk and valgrind.
//!
//! `cargo bench --bench compare` runs every part. Name some after `--` to run only those.
//! `BENCH_ROUNDS` and `BENCH_SECONDS` set the rounds, and `BENCH_BINARY` names another build.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../common/mod.rs"]
mod common;

mod bursts;
mod calls;
mod instructions;
mod load;
mod memory;
mod process;
mod reloads;
mod rig;
mod scale;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::rig::Rig;

type Part = (&'static str, fn(&Rig));

const PARTS: [Part; 14] = [
    ("instructions", instructions::run),
    ("get", calls::get),
    ("post", calls::post),
    ("tls", calls::tls),
    ("large", calls::large),
    ("latency", calls::latency),
    ("bursts", bursts::run),
    ("functions", calls::many_functions),
    ("idle", memory::idle_connections),
    ("streams", memory::streams),
    ("start", scale::start_up),
    ("scale", scale::run),
    ("export", scale::export),
    ("reloads", reloads::run),
];

fn main() {
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let named: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let names = PARTS.map(|(name, _)| name);
    assert!(named.iter().all(|name| names.contains(&name.as_str())), "the parts are {names:?}");
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();

    let rig = Rig::start();
    for (name, run) in PARTS {
        if named.is_empty() || named.iter().any(|wanted| wanted == name) {
            run(&rig);
        }
    }
}

fn setting(name: &str, usual: usize) -> usize {
    std::env::var(name).map_or(usual, |text| text.parse().expect("a number"))
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
