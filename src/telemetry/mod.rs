//! Metrics, logs and traces.
//!
//! - `counters` counts calls and attempts, in one shard for each worker. It is made of `histogram`s
//!   and `labels`, and also keeps how promptly each revision `answers`.
//! - `scrape` encodes metrics for Prometheus, and `tally` has the sums for the status page.
//! - `trials` keeps the counts by which a rollout is judged.
//! - `logs` sets up the log lines, and `trace` exports a span for each call and attempt to the `collector`.

mod answers;
mod collector;
mod counters;
mod histogram;
mod labels;
pub mod logs;
mod scrape;
mod tally;
mod trace;
mod trials;

pub use answers::AnswerSample;
pub use collector::Collector;
pub use counters::{
    BackendCounters, CountedAttempt, CountedCall, Counters, Shard, Subject, Totals,
};
pub use histogram::{ByStatus, Histogram};
pub use labels::{Failover, Grade, PickOutcome};
pub use scrape::Scrape;
pub use tally::{HUNG_UP, Tally, Traffic};
pub use trace::{CallSpan, CallSummary, TraceError, Traces};
pub use trials::Trials;
