//! Black-box tests of namespaces, users and what keeps tenants apart.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod audit;
mod leaks;
mod logins;
mod matrix;
mod namespaces;
mod renaming;
mod routes;
mod shares;
mod teams;
mod tokens;
mod world;
