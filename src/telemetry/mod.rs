//! Metrics, logs and traces.

mod counters;
pub mod logs;
mod scrape;
mod trace;
pub mod vital;

pub use counters::{BackendCounters, Counters, Failover, Histogram, Shard, Totals};
pub use scrape::Scrape;
pub use trace::{CallSpan, TraceError, Traces};
