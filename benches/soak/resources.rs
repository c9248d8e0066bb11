//! What a federator holds after each round, and whether that grows. Reads Linux's `/proc`.

use std::fs;

use crate::journal::Journal;
use crate::support::Federator;

/// Each measure, and how much it may rise: pools and allocators keep a varying amount.
const MEASURES: [(&str, u64); 4] =
    [("KiB resident", 8 << 10), ("descriptors", 32), ("threads", 4), ("tasks", 48)];
const STEADY_ROUNDS: usize = 60;

#[derive(Default)]
pub struct Usage(Vec<[u64; MEASURES.len()]>);

impl Usage {
    pub async fn sample(&mut self, federator: &Federator) {
        let process = format!("/proc/{}", federator.process.pid().as_raw_nonzero());
        let status = fs::read_to_string(format!("{process}/status")).unwrap();
        let field = |name: &str| {
            let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            line.split_whitespace().next().unwrap().parse().unwrap()
        };
        let descriptors = fs::read_dir(format!("{process}/fd")).unwrap().count() as u64;
        let tasks = federator.metrics().await.get("faas_federated_tasks", &[]);
        self.0.push([field("VmRSS:"), descriptors, field("Threads:"), tasks.unwrap() as u64]);
    }

    /// Compares the medians of the second and the last quarter. The first is the warm-up.
    pub fn judge(&self, who: &str, journal: &Journal) {
        let quarter = self.0.len() / 4;
        if quarter == 0 {
            return;
        }
        // A short run is still warming up, and its medians are of few samples.
        let leniency = if self.0.len() < STEADY_ROUNDS { 3 } else { 1 };
        for (column, (measure, allowance)) in MEASURES.into_iter().enumerate() {
            let values: Vec<u64> = self.0.iter().map(|sample| sample[column]).collect();
            let [early, late] = [quarter, values.len() - quarter].map(|start| {
                let mut values = values[start..start + quarter].to_vec();
                values.sort_unstable();
                values[quarter / 2]
            });
            let most = values.iter().max().unwrap();
            println!("{who}: {measure} {early} early, {late} late, {most} at most");
            if late > early + allowance * leniency {
                journal.violation(format!("{who}: {measure} rose from {early} to {late}"));
            }
        }
    }
}
