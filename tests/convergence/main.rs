//! Black-box tests of convergence: outages, moves, keys, drift and forgeries.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod catching_up;
mod drift;
mod fixtures;
mod forgeries;
mod formats;
mod homecoming;
mod keys;
mod moves;
mod overrides;
mod plain_stamps;
mod pruning;
mod removals;
mod secret_files;
mod secret_versions;
mod several;
mod slow_backends;
mod undone;
mod unknown;
mod wrong_key;
