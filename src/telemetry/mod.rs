//! Metrics, logs and traces.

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
