//! Large federations at rest, and the time that a full listing takes.

use std::time::{Duration, Instant};

use crate::median;
use crate::process::get;
use crate::rig::{Rig, Setup, Size};

/// Four of the default intervals.
const WATCHED: Duration = Duration::from_secs(20);

pub fn run(rig: &Rig) {
    for (functions, backends) in [(10_000, 20), (100_000, 200)] {
        let proxy = rig.federator(Size { functions, backends, copies: 1 }, Setup::PLAIN).proxy;
        let start_up = proxy.process.cpu_seconds();
        std::thread::sleep(WATCHED);
        let share = (proxy.process.cpu_seconds() - start_up) / WATCHED.as_secs_f64() * 100.0;
        let resident = proxy.process.resident_mib();
        let list = |_| {
            let started = Instant::now();
            let answer = get(proxy.port, "/system/functions").unwrap();
            let took = started.elapsed();
            assert_eq!(answer.matches(r#""image":"#).count(), functions);
            assert!(!answer.contains("x-federation-unreachable"));
            took.as_secs_f64() * 1e3
        };
        println!("\n{functions} stamped functions on {backends} backends");
        println!("  start-up: {start_up:.2} s of CPU");
        println!("  idle: {share:.2}% of a core, {resident:.1} MiB");
        println!("  a full listing, backends included: {:.0} ms", median((0..7).map(list)));
        println!("  peak memory: {:.1} MiB", proxy.process.peak_mib());
    }
}
