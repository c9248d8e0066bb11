//! Reloads of the routing file under load.

use std::fs;

use crate::load::Load;
use crate::process::{get, wait_until};
use crate::rig::{Rig, Setup, Size};

const RELOADS: usize = 100;
/// Shorter than a pooled connection's life, so that none ends of age.
const SECONDS: usize = 25;

pub fn run(rig: &Rig) {
    let federator = rig.federator(Size::SMALL, Setup::PLAIN);
    let text = fs::read_to_string(&federator.routing_file).unwrap();
    let run = std::thread::scope(|scope| {
        let load = Load { suffix: "/noted", ..Load::default() };
        let proxy = &federator.proxy;
        let load = scope.spawn(move || load.run(proxy, SECONDS));
        wait_until("the load to start", || !used_ports(rig).is_empty());
        for count in 1..=RELOADS {
            let route = format!("routes: [{{name: edit-{count}, backends: [b0, b1]}}]\n");
            fs::write(rig.path("draft"), format!("{text}{route}")).unwrap();
            fs::rename(rig.path("draft"), &federator.routing_file).unwrap();
            let counted = format!("faas_federated_config_reloads_total {count}\n");
            let metrics = || get(federator.admin_port, "/metrics").unwrap();
            wait_until("the reload", || metrics().contains(&counted));
        }
        assert!(!load.is_finished(), "the reloads outlasted the load");
        // Counted now, because the calls that wrk abandons at its end take their connections along.
        let sockets = fs::read_to_string("/proc/net/tcp").unwrap();
        let origin = rig.origin_port;
        let is_open =
            |port: &&u16| sockets.contains(&format!(":{port:04X} 0100007F:{origin:04X} 01"));
        let used = used_ports(rig);
        (used.len(), used.len() - used.iter().filter(is_open).count(), load.join().unwrap())
    });
    let (opened, closed, run) = run;
    println!("\n{RELOADS} reloads under load");
    println!("  {} of {} calls failed", run.failed, run.calls);
    println!("  {closed} of {opened} connections to the backend were closed");
}

/// The origin notes the port of each connection that carries a call.
fn used_ports(rig: &Rig) -> Vec<u16> {
    let noted = fs::read_to_string(rig.path("connections")).unwrap_or_default();
    noted.lines().map(|port| port.parse().unwrap()).collect()
}
