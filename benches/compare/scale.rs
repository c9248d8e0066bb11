//! Large federations at their start and at rest, and the time that a full listing takes.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::median;
use crate::process::get;
use crate::rig::{Proxy, Rig, Setup, Size};

/// Four of the default intervals.
const WATCHED: Duration = Duration::from_secs(20);
const REGION: Size = Size { functions: 10_000, backends: 20, copies: 1 };
const REGIONS: usize = 10;

const WHOLE: Size =
    Size { functions: REGION.functions * REGIONS, backends: REGION.backends * REGIONS, ..REGION };
const START_UPS: usize = 7;

/// Both sizes in turn, so that they meet the same noise.
pub fn start_up(rig: &Rig) {
    let files = [REGION, WHOLE].map(|size| rig.publish(size, None));
    let seconds = |file| rig.serve(file, Setup::PLAIN).proxy.process.cpu_seconds();
    let rounds = Vec::from_iter((0..START_UPS).map(|_| files.clone().map(seconds)));
    println!(
        "\nCPU to start: {:.2} s, and {:.2} s at ten times the size, a ratio of {:.1}",
        median(rounds.iter().map(|[small, _]| *small)),
        median(rounds.iter().map(|[_, large]| *large)),
        median(rounds.iter().map(|[small, large]| large / small)),
    );
}

pub fn run(rig: &Rig) {
    for size @ Size { functions, backends, .. } in [REGION, WHOLE] {
        println!("\n{functions} stamped functions on {backends} backends");
        measure(&rig.federator(size, Setup::PLAIN).proxy, functions);
    }
    println!("\nThe same behind {REGIONS} regional federators: the top one");
    let (top, regions) = rig.nested(REGIONS, REGION);
    measure(&top.proxy, WHOLE.functions);
    println!(
        "  each regional one: {:.1} MiB",
        median(regions.iter().map(|own| own.proxy.process.resident_mib()))
    );
}

/// The whole command: the federator reads its backends, and the file is checked and written.
pub fn export(rig: &Rig) {
    let [small, large] = [REGION, WHOLE].map(|size| {
        let federator = rig.federator(size, Setup::PLAIN);
        let (proxy, file) = (&federator.proxy, rig.path("backup.json"));
        let resident = proxy.process.resident_mib();
        let export = |_| {
            let mut command = Command::new(crate::rig::binary());
            command.args(["export", "--gateway", &proxy.url(""), "--output"]).arg(&file);
            let started = Instant::now();
            assert!(command.stderr(Stdio::null()).status().unwrap().success());
            started.elapsed().as_secs_f64()
        };
        let seconds = median((0..5).map(export));
        let memory = proxy.process.peak_mib() - resident;
        let file_size = file.metadata().unwrap().len() as f64 / f64::from(1 << 20);
        println!(
            "\nExport of {} functions: {seconds:.2} s, {memory:.0} MiB more, a file of {file_size:.0} MiB",
            size.functions
        );
        (seconds, memory)
    });
    println!("  growth: {:.1} in time, {:.1} in memory", large.0 / small.0, large.1 / small.1);
}

fn measure(proxy: &Proxy, functions: usize) {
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
    println!("  start-up: {start_up:.2} s of CPU");
    println!("  idle: {share:.2}% of a core, {resident:.1} MiB");
    println!("  a full listing, backends included: {:.0} ms", median((0..7).map(list)));
    println!("  peak memory: {:.1} MiB", proxy.process.peak_mib());
}
