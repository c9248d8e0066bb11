//! `/system/` and the status page, as one tower stack: see `stack.rs`.
//!
//! A request passes the layers in `stack`, and `router` then calls its endpoint's handler.
//! Handlers are methods of [`Api`]. To add a route, start at `endpoint.rs`.
//!
//! | Part | Files |
//! |---|---|
//! | The way in | `stack`, `layers`, `browser`, `endpoint`, `limits`, `body`, `router` |
//! | What handlers use | `state`, `context`, `reads`, `response`, `error`, `audit` |
//! | OpenFaaS's routes | `functions`, `writes`, `scale`, `secrets`, `namespaces`, `logs/` |
//! | `/system/federation/` | `federation/` has the handlers, and `report` has their JSON |
//! | What an outer federator asks for | `nesting`; `simulated` runs it in the simulation |
//! | A seeded test of edits, restarts and restores | `operators/` |
//! | The status page | `ui/` |
//! | Monitoring | `readiness`, `metrics` |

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
#[cfg(test)]
mod operators;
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
