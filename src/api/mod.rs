//! `/system/` and the status page, as one tower stack: see `stack.rs`.

mod audit;
mod body;
mod browser;
mod context;
mod endpoint;
mod error;
mod federation;
mod functions;
mod layers;
mod limits;
mod logs;
mod metrics;
mod namespaces;
mod nesting;
mod readiness;
mod reads;
pub mod report;
mod response;
mod router;
mod scale;
mod secrets;
#[cfg(test)]
mod simulated;
mod stack;
mod state;
mod ui;
mod writes;

#[cfg(any(test, fuzzing))]
pub use logs::{Splitter, Window};
pub use stack::ApiService;
pub use state::{Api, ApiSettings, Mode};
