//! Every write of a function to a backend: users' deploys and removals, and the reconciler's repairs.

mod deploy;
mod error;
mod handover;
mod locks;
mod marks;
mod prepare;
mod put;
mod recent;
mod reconcile;
mod remove;
mod reservations;
mod results;
mod safeguards;
mod second_look;
#[cfg(test)]
mod simulation;
mod writer;

pub use deploy::Intent;
pub use error::WriteError;
pub use reconcile::{PruneEntry, PruneRequest, Reconciler};
pub use results::{BackendResults, Written};
pub use writer::Writer;
