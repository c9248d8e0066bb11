//! How the backends come to hold what is wanted: drift, its repairs, removals and the second look.

mod copies;
mod drift;
pub mod fragile;
mod lifetime;
mod plan;
mod planner;
pub mod removal;
mod repair;
pub mod second_look;

pub use copies::wanted;
pub use drift::{Drift, DriftKind};
pub use plan::plan;
pub use planner::PlanOptions;
pub use repair::{Repair, RepairKind};
