//! One run of wrk against one proxy.

use crate::process::{Cores, pinned};
use crate::rig::Proxy;

pub const CONNECTIONS: usize = 64;

#[derive(Clone, Copy, Default)]
pub struct Load {
    /// What follows the function's name.
    pub suffix: &'static str,
    pub body_bytes: usize,
    /// Between the calls of one connection.
    pub pause_ms: f64,
    /// How many functions to call in turn. 0 calls only the first.
    pub functions: usize,
    pub headers: &'static [&'static str],
}

pub struct Run {
    pub calls: f64,
    pub failed: f64,
    pub rate: f64,
    pub p99_micros: f64,
    pub cpu_micros_per_call: f64,
}

impl Load {
    pub fn run(self, proxy: &Proxy, seconds: usize) -> Run {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/compare/load.lua");
        let mut wrk = pinned(Cores::Others, "wrk");
        wrk.args(["-t1", &format!("-c{CONNECTIONS}"), &format!("-d{seconds}"), "-s", script]);
        wrk.args(self.headers.iter().flat_map(|header| ["-H", header]));
        wrk.arg(proxy.url(&format!("/function/function-0{}", self.suffix))).arg("--");
        wrk.args([
            self.body_bytes.to_string(),
            self.pause_ms.to_string(),
            self.functions.to_string(),
        ]);
        let before = proxy.process.cpu_seconds();
        let output = wrk.output().unwrap();
        let cpu_micros = (proxy.process.cpu_seconds() - before) * 1e6;

        let text = String::from_utf8_lossy(&output.stdout);
        let line = text.lines().find_map(|line| line.strip_prefix("result"));
        let line = line.unwrap_or_else(|| panic!("wrk gave no result: {output:?}"));
        let numbers: Vec<f64> = line.split_whitespace().map(|word| word.parse().unwrap()).collect();
        let [calls, micros, failed, p99_micros] = numbers[..] else { panic!("{line}") };
        let (rate, cpu_micros_per_call) = (calls / micros * 1e6, cpu_micros / calls);
        Run { calls, failed, rate, p99_micros, cpu_micros_per_call }
    }
}
