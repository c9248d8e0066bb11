//! Tests that need other programs: Chromium, promtool, Helm, Python, NATS, a Kubernetes API server, and
//! stand-ins for AWS.
//!
//! Run them with `cargo test --all-features --test binary -- --ignored programs::`.

mod browser;
mod chart;
#[cfg(feature = "kubernetes")]
mod kubernetes;
#[cfg(feature = "lambda")]
mod lambda;
mod monitoring;
mod picker;
mod program;
mod queue;
mod status_page;
