//! How the backends come to hold what is wanted: drift, its repairs, removals and the second look.
//!
//! Nothing here writes to a backend. [`plan()`] compares one function with what is wanted, and
//! lists each difference as a [`Drift`], with a [`Repair`] where one is safe. The reconciler makes
//! the repairs. Start at `plan.rs`, and then read `copies.rs`.
//!
//! | File | What it holds |
//! |---|---|
//! | `plan` | The steps of a function's plan, in order |
//! | `planner` | The inputs that those steps share |
//! | `drift`, `repair` | What a plan is made of |
//! | `copies` | The step that creates, updates and deletes a revision's copies |
//! | `rewrite` | The stamp and the request that such a repair writes |
//! | `contents` | The steps for changed overrides and edited images |
//! | `lifetime` | The steps for removed copies and expired revisions |
//! | `expiry` | The tombstone that expired revisions share |
//! | `marks` | The step that stores and clears marks |
//! | `retention` | How long removals are remembered |
//! | `keys` | The step that moves stamps to the first key, and what still needs an old key |
//! | `fragile` | When an update must wait, because it could destroy a copy |
//! | `handover` | How many replicas a function gets when it moves, and a revision when it gains calls |
//! | `removal` | What a user's removal deletes, and its tombstones |
//! | `second_look` | Whether a racing write has undone a deploy |
//! | `secrets` | The plan for one secret |

mod contents;
mod copies;
mod drift;
pub mod expiry;
pub mod fragile;
pub mod handover;
mod keys;
mod lifetime;
mod marks;
mod plan;
mod planner;
pub mod removal;
mod repair;
mod retention;
mod rewrite;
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
pub use retention::Horizons;
pub use rewrite::{RewriteError, rewrite};
