//! Every write of a function or a secret to a backend: users' own, and the reconciler's repairs.

mod deploy;
mod error;
mod handover;
mod locks;
mod marks;
mod prepare;
mod put;
mod recent;
mod reconcile;
mod release;
mod remove;
mod reservations;
mod results;
mod rollouts;
mod safeguards;
mod second_look;
mod secret_values;
mod secrets;
#[cfg(test)]
pub mod simulation;
mod stamped;
mod writer;

pub use deploy::Intent;
pub use error::WriteError;
pub use reconcile::{PruneEntry, PruneRequest, Reconciler};
pub use results::{BackendResults, Written};
pub use rollouts::Rollouts;
pub use secrets::{SecretChange, SecretError};
pub use writer::Writer;
