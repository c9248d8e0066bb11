//! Black-box tests: the real binary, over real sockets, in front of scripted backends.
//!
//! They are one test binary, since each one more would have to be linked.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod stand_ins;
