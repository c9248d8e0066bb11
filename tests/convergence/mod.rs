//! Black-box tests of convergence: outages, moves, keys, drift and forgeries.

mod catching_up;
mod drift;
pub mod fixtures;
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
