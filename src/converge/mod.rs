//! Every write of a function or a secret to a backend: users' writes, and the reconciler's repairs.
//!
//! `policy` decides what to write, and this folder does the reading, locking, waiting and writing.
//! Most files add methods to [`Writer`], so start at `writer.rs`, and then read `deploy.rs`.
//!
//! | Part | Files |
//! |---|---|
//! | A deploy, in order | `prepare`, `deploy`, `stamped`, `put`, `changeover`, `handover`, `second_look` |
//! | A user's other writes | `remove`, `release`, `restore`, `secrets` |
//! | Storing and deleting marks | `marks` |
//! | Background writes | `reconcile/` repairs drift, and `rollouts` judges canaries |
//! | What keeps writes from racing | `locks`, `reservations`, `safeguards` |
//! | What is kept only in memory | `recent`, `secret_values` |
//! | What a write returns | `results`, `error` |
//! | A seeded test of all of these | `simulation/` |

mod changeover;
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
mod restore;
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
pub use release::{Effort, Released};
pub use restore::{Redeployed, Restored};
pub use results::{BackendResults, Written};
pub use rollouts::{Look, Rollouts};
pub use secrets::{SecretChange, SecretError};
pub use writer::Writer;
