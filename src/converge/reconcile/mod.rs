//! The reconciler: times the planner's repairs, and makes those that still hold on a fresh read.
//!
//! | File | Holds |
//! |---|---|
//! | `reconciler` | The reconciler's state, and the drift that it reports |
//! | `run` | The loop: plan from the snapshot, wait, read again, write |
//! | `queue` | When each repair is due, and when a failed repair is tried again |
//! | `execute` | The writes that carry out a function's repairs |
//! | `secrets` | The plans and the writes for secrets |
//! | `lost` | The restore of functions that went with a dropped backend |
//! | `prune` | Pruning that an admin asks for |

mod execute;
mod lost;
mod prune;
mod queue;
mod reconciler;
mod run;
mod secrets;

pub use prune::{PruneEntry, PruneRequest};
pub use reconciler::Reconciler;
