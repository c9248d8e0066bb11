//! Tests that need other programs: Chromium, promtool, Helm, Python and a Kubernetes API server.
//!
//! Run them with `cargo test --features kubernetes --test binary -- --ignored programs::`.

mod browser;
mod chart;
#[cfg(feature = "kubernetes")]
mod kubernetes;
mod monitoring;
mod picker;
mod program;
mod status_page;
