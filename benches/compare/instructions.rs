//! Instructions in user space for each call, which the machine's noise does not move.
//!
//! `BENCH_PROFILES` names a folder that keeps the profiles, for `callgrind_annotate`.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::load::Load;
use crate::rig::{Proxy, Rig, Setup, Size};

const SECONDS: usize = 5;
const COUNTED: Setup = Setup { is_counted: true, ..Setup::PLAIN };

const STEERED: &str = "auth: {users: {app: {password_file: key, role: caller}}}
routes:
  - calls: [{when: {headers: {X-Region: eu}}, backends: [b1]}]
    sticky: {header: X-User}
    private: true
    limits: {inflight: 1000, rate: 1000000, per: caller}";

/// The login is `app`, with the benchmarks' key as its password.
const HEADERS: &[&str] = &[
    "X-Region: eu",
    "X-User: 4711",
    "Authorization: Basic YXBwOmEta2V5LWZvci1iZW5jaG1hcmtzLW9ubHktMDEyMzQ1Njc4OWFiY2RlZg==",
];

pub fn run(rig: &Rig) {
    let proxies = rig.proxies(COUNTED);
    for (title, load) in
        [("GET", Load::default()), ("POST", Load { body_bytes: 1024, ..Load::default() })]
    {
        println!("\n{title}: instructions a call");
        let counts: Vec<f64> = proxies.iter().map(|proxy| count(rig, proxy, load, title)).collect();
        for (proxy, count) in proxies.iter().zip(&counts) {
            println!("  {:<16}{count:>9.0}", proxy.name);
        }
        println!("  ratio to nginx: {:.2}", counts[0] / counts[1]);
    }

    let teamed =
        rig.federator(Size::SMALL, Setup { routes: Some(many_routes(rig)), ..COUNTED }).proxy;
    println!(
        "\nGET under a team's 1,000 routes: {:.0} instructions",
        count(rig, &teamed, Load::default(), "teamed")
    );
    drop(teamed);
    let load = Load { headers: HEADERS, ..Load::default() };
    let plain = count(rig, &proxies[0], load, "headers");
    drop(proxies);
    let steered = rig.federator(Size::SMALL, Setup { routes: Some(STEERED), ..COUNTED }).proxy;
    let steered = count(rig, &steered, load, "steered");
    println!("\nGET with three more headers: {plain:.0} instructions");
    println!(
        "  with a rule, sticky, a login and a limit: {steered:.0}, a ratio of {:.2}",
        steered / plain
    );
}

/// The function meets the last of them.
fn many_routes(rig: &Rig) -> &'static str {
    let route = |index| format!("- {{match: {{names: function-{index}}}, backends: [b0, b1]}}\n");
    fs::write(
        rig.path("team.yaml"),
        format!("routes:\n{}", String::from_iter((0..1_000).rev().map(route))),
    )
    .unwrap();
    "auth: {users: {anonymous: {password_file: key, role: deployer}}}\nteams: {anonymous: {file: team.yaml}}"
}

/// Of all its threads, after a run to warm it up.
fn count(rig: &Rig, proxy: &Proxy, load: Load, title: &str) -> f64 {
    let id = proxy.process.id();
    let tell = |order: &str| {
        let output = Command::new("vgdb").args([&format!("--pid={id}"), order]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    load.run(proxy, 3);
    tell("zero");
    let run = load.run(proxy, SECONDS);
    tell("dump");
    assert!(run.failed == 0.0, "{} failed {} calls", proxy.name, run.failed);

    let dumps = (1..).map(|number| rig.path(&format!("profile.{id}.{number}")));
    let profile =
        fs::read_to_string(dumps.take_while(|path| path.exists()).last().unwrap()).unwrap();
    if let Ok(folder) = std::env::var("BENCH_PROFILES") {
        fs::write(
            Path::new(&folder).join(format!("{}-{title}-{}", proxy.name, run.calls)),
            &profile,
        )
        .unwrap();
    }
    let total = profile.lines().find_map(|line| line.strip_prefix("totals: ")).unwrap();
    total.trim().parse::<f64>().unwrap() / run.calls
}
