//! Tests that need other programs: Chromium, promtool, Helm and Python.
//!
//! Run them with `cargo test --test programs -- --ignored`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod browser;
mod chart;
mod monitoring;
mod picker;
mod program;
mod status_page;
