//! Black-box tests: the real binary, over real sockets, in front of scripted backends.
//!
//! They are one test binary, since each one more would have to be linked.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod capacity;
mod ceilings;
mod choice;
mod dialects;
mod distance;
mod ejection;
mod failover;
mod faults;
mod fixtures;
mod function_logs;
mod functions;
mod interop;
mod limits;
mod outages;
mod placement;
mod positions;
mod proxying;
mod queue;
mod reload;
mod requests;
mod secrets;
mod shutdown;
mod stand_ins;
mod streaming;
mod telemetry;
mod tls;
mod warm;
