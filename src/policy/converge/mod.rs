//! How the backends come to hold what is wanted: drift, its repairs, removals and the second look.

mod contents;
mod copies;
mod drift;
pub mod fragile;
pub mod handover;
mod keys;
mod lifetime;
mod marks;
mod plan;
mod planner;
pub mod removal;
mod repair;
pub mod second_look;
pub mod secrets;
#[cfg(test)]
mod tests;

pub use copies::wanted;
pub use drift::{Drift, DriftKind};
pub use keys::KeyUse;
pub use plan::plan;
pub use planner::PlanOptions;
pub use repair::{Action, CopyWrite, Repair, RepairKind};
