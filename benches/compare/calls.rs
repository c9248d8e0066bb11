//! What a call costs, in rounds that take the proxies in turn, so that all meet the same noise.

use crate::load::{CONNECTIONS, Load, Run};
use crate::rig::{Proxy, Rig, Setup, Size};
use crate::{median, setting};

pub fn get(rig: &Rig) {
    cost("GET, 1 KiB answer", &rig.proxies(Setup::PLAIN), Load::default());
}

pub fn post(rig: &Rig) {
    cost("POST of 1 KiB", &rig.proxies(Setup::PLAIN), Load { body_bytes: 1024, ..Load::default() });
}

pub fn tls(rig: &Rig) {
    cost("GET over TLS", &rig.proxies(Setup::TLS), Load::default());
}

pub fn large(rig: &Rig) {
    cost(
        "GET, 1 MiB answer",
        &rig.proxies(Setup::PLAIN),
        Load { suffix: "/large", ..Load::default() },
    );
}

pub fn many_functions(rig: &Rig) {
    let sizes = [10_000, 1];
    let federators = sizes.map(|functions| {
        let proxy = rig.federator(Size { functions, ..Size::SMALL }, Setup::PLAIN).proxy;
        Proxy { name: format!("{functions} functions"), ..proxy }
    });
    let loads = sizes.map(|functions| Load { functions, ..Load::default() });
    let runs = rounds(&federators, &loads);
    report("Calls spread over all functions: CPU µs a call", &federators, &runs, cpu);
    let runs = rounds(&federators, &[Load::default(); 2]);
    report("Calls to one of them: CPU µs a call", &federators, &runs, cpu);
}

pub fn latency(rig: &Rig) {
    let proxies = rig.proxies(Setup::PLAIN);
    let nginx = &proxies[1];
    let half = median((0..3).map(|_| Load::default().run(nginx, 2).rate)) / 2.0;
    // A call takes time too, so the pause is found by trying.
    let cycle_ms = |rate: f64| CONNECTIONS as f64 / rate * 1e3;
    let mut load = Load { pause_ms: cycle_ms(half), ..Load::default() };
    for _ in 0..3 {
        load.pause_ms += cycle_ms(half) - cycle_ms(load.run(nginx, 1).rate);
    }
    let runs = rounds(&proxies, &[load; 3]);
    let title = format!("At half of nginx's top rate ({half:.0} a second): p99 µs");
    report(&title, &proxies[..2], &runs[..2], |run| run.p99_micros);
    println!("  peak memory of the federator: {:.1} MiB", proxies[0].process.peak_mib());
}

fn cost(title: &str, proxies: &[Proxy], load: Load) {
    let runs = rounds(proxies, &[load; 3]);
    report(&format!("{title}: CPU µs a call"), proxies, &runs, cpu);
    println!("  peak memory of the federator: {:.1} MiB", proxies[0].process.peak_mib());
}

fn cpu(run: &Run) -> f64 {
    run.cpu_micros_per_call
}

/// The runs of each proxy, after one to warm it up.
fn rounds(proxies: &[Proxy], loads: &[Load]) -> Vec<Vec<Run>> {
    let (count, seconds) = (setting("BENCH_ROUNDS", 15), setting("BENCH_SECONDS", 1));
    let mut runs: Vec<Vec<Run>> = proxies.iter().map(|_| Vec::new()).collect();
    for round in 0..=count {
        for index in (0..proxies.len()).map(|turn| (turn + round) % proxies.len()) {
            let run = loads[index].run(&proxies[index], if round == 0 { 1 } else { seconds });
            assert!(run.failed == 0.0, "{} failed {} calls", proxies[index].name, run.failed);
            runs[index].extend((round > 0).then_some(run));
        }
    }
    runs
}

/// Medians, and the first proxy against the best of the rest. The ratio is taken within each
/// round, since a shared machine's speed drifts.
fn report(title: &str, proxies: &[Proxy], runs: &[Vec<Run>], measure: fn(&Run) -> f64) {
    println!("\n{title}");
    let medians: Vec<f64> = runs.iter().map(|runs| median(runs.iter().map(measure))).collect();
    for ((proxy, runs), value) in proxies.iter().zip(runs).zip(&medians) {
        let rate = median(runs.iter().map(|run| run.rate));
        println!("  {:<16}{value:>9.2}  at {rate:.0} calls a second", proxy.name);
    }
    let best = (1..medians.len()).min_by(|a, b| medians[*a].total_cmp(&medians[*b])).unwrap();
    let pairs = runs[0].iter().zip(&runs[best]);
    let mut ratios: Vec<f64> = pairs.map(|(own, rival)| measure(own) / measure(rival)).collect();
    ratios.sort_by(f64::total_cmp);
    let [low, ratio, high] = [1, 2, 3].map(|quarter| ratios[ratios.len() * quarter / 4]);
    println!("  ratio to {}: {ratio:.2} (quartiles {low:.2} and {high:.2})", proxies[best].name);
}
