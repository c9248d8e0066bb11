//! Metrics, logs and traces.
//!
//! - `counters` counts calls and attempts, in one shard for each worker.
//! - `scrape` encodes metrics for Prometheus, and `tally` has the sums for the status page.
//! - `trials` keeps the counts by which a rollout is judged.
//! - `logs` sets up the log lines, and `trace` exports a span for each call.

mod counters;
pub mod logs;
mod scrape;
mod tally;
mod trace;
mod trials;

pub use counters::{BackendCounters, Counters, Failover, Histogram, PickOutcome, Shard, Totals};
pub use scrape::Scrape;
pub use tally::{HUNG_UP, Tally, Traffic};
pub use trace::{CallSpan, TraceError, Traces};
pub use trials::Trials;
