//! The reconciler: times the planner's repairs, and makes those that still hold on a fresh read.

mod execute;
mod prune;
mod queue;
mod reconciler;
mod run;
mod secrets;

pub use prune::{PruneEntry, PruneRequest};
pub use reconciler::Reconciler;
