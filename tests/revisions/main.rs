//! Black-box tests of revisions: their URLs, releases, rollouts and removal.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod keeping;
mod refusals;
mod releases;
mod rollout;
mod self_driving;
mod shares;
mod tags;
mod urls;
mod verbs;
mod world;
