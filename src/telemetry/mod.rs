//! Metrics, logs and traces.

pub mod logs;
mod scrape;
mod tally;
mod trace;

pub use scrape::Scrape;
pub use tally::{BackendTally, Failover, Histogram, Shard, Tallies, Totals};
pub use trace::{CallSpan, TraceError, Traces};
