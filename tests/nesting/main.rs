//! Federators as each other's backends.

#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod calls;
mod guards;
mod world;
mod writes;
