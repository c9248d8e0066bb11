//! Decides what each revision is, which revisions each URL reaches, and how rollouts go on.
//!
//! Start at `roles.rs`. Everything else reads the [`Role`](crate::model::Role) that it gives.
//!
//! | File | Answers |
//! |---|---|
//! | `stages` | What do a revision's own marks, stamp and annotations say? |
//! | `order` | In which order do revisions come, by their versions and by releases? |
//! | `roles` | Which revision is current, and what is each of the others? |
//! | `records` | Which marks must be written, so that those decisions stay made? |
//! | `table` | How are the calls that name no revision split, and is a rollout under way? |
//! | `names` | Which revisions does each tag, range and alias reach? |
//! | `stand_ins` | Which revision takes the calls of one that cannot serve? |
//! | `uses` | Which revisions must not expire? |
//! | `release` | Which marks does a user's `release` or `rollback` write? |
//! | `tally` | How have a rollout's calls gone on this federator? |
//! | `evidence` | How strongly do those calls speak against the canary? |
//! | `judge` | Does the canary advance, hold or get withdrawn? |
//! | `progress` | What is a revision waiting for, in words? |
//!
//! A function may have hundreds of revisions. So each step sorts them or passes over them, and no
//! step compares each revision with every other.

mod evidence;
pub mod judge;
mod names;
mod order;
pub mod progress;
mod records;
pub mod release;
mod roles;
mod stages;
mod stand_ins;
mod table;
pub mod tally;
mod uses;

pub use self::records::marks_to_record;
pub use self::roles::{Roles, decide_roles};
pub use self::table::{build, depends_on_silence};
pub use self::uses::{aliases_of, in_use};
