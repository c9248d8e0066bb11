//! The generations under which a saved function is written again.
//!
//! A restore keeps the saved generations. So each revision has the role that it had, and a later
//! deploy or removal outranks the restore, even one on a backend that is silent now.
//!
//! A restore that must itself outrank something moves the generations, and keeps their order. The
//! result depends only on the backup and on what is to be outranked, so a restore that is run again
//! after an interruption writes the same generations.

use std::collections::BTreeSet;

use crate::model::{Generation, SavedFunction};

/// Maps each saved generation to the one that is written.
#[derive(Debug)]
pub enum Timeline {
    AsSaved,
    /// Each is the least above the saved one, to outrank the same deploy under a lost key.
    JustAbove,
    /// They follow `barrier` a millisecond apart. Any later deploy still outranks them all.
    After {
        barrier: Generation,
        saved: Vec<Generation>,
    },
}

impl Timeline {
    pub fn after(barrier: Generation, function: &SavedFunction) -> Self {
        let in_order: BTreeSet<Generation> = function.generations().collect();
        Self::After { barrier, saved: in_order.into_iter().collect() }
    }

    pub fn of(&self, generation: Generation) -> Generation {
        match self {
            Self::AsSaved => generation,
            Self::JustAbove => generation.next(),
            Self::After { barrier, saved } => {
                let earlier_count = saved.partition_point(|other| *other < generation) as u64;
                Generation {
                    millis: barrier.millis.saturating_add(earlier_count + 1),
                    ..generation
                }
            }
        }
    }
}
