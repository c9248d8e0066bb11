//! Tests that need other programs: Chromium, promtool, Helm, Python and a Kubernetes API server.
//!
//! Run them with `cargo test --features kubernetes --test programs -- --ignored`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod browser;
mod chart;
#[cfg(feature = "kubernetes")]
mod kubernetes;
mod monitoring;
mod picker;
mod program;
mod status_page;
