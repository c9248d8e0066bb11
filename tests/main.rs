//! Black-box tests: the real binary, over real sockets, in front of scripted backends.
//!
//! They are one test crate, so that the harness in `support` is compiled and linked only once. Run
//! one folder with a filter, as in `cargo test --test binary convergence::`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod calls;
mod commands;
mod convergence;
mod disasters;
mod federation;
mod layers;
mod nesting;
mod programs;
mod revisions;
mod routing_file;
mod sandbox;
mod support;
mod tenants;
