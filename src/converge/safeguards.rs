//! The decisions that stand in for compare-and-swap, which OpenFaaS lacks.
//!
//! This is the simulation's one seam: it turns off each safeguard in turn, to show what that
//! safeguard prevents.

use tokio::time::Instant;

use crate::model::{Evidence, Function};
use crate::policy::converge::second_look::{self, Deployed, SecondLook};
use crate::policy::converge::{self, Drift, PlanOptions, Repair};

/// The default methods are the product's behaviour. Only the simulation overrides any of them.
pub trait Safeguards: Send + Sync {
    /// Takes every silent backend for a possible holder, and deletes only what is outranked.
    fn plan(
        &self,
        evidence: Evidence<'_>,
        function: &Function,
        options: PlanOptions<'_>,
    ) -> Vec<Drift> {
        converge::plan(evidence, function, options)
    }

    /// A repair waits for its cause to stand.
    fn has_waited(&self, earliest: Instant) -> bool {
        Instant::now() >= earliest
    }

    /// A repair is made only if a fresh read calls for it too.
    fn confirm(&self, mut due: Vec<Repair>, fresh: &[Repair]) -> Vec<Repair> {
        due.retain(|repair| fresh.contains(repair));
        due
    }

    /// A deploy's answer waits for its second look, if a repair may be racing it.
    fn looks_before_answer(&self, may_race: bool) -> bool {
        may_race
    }

    /// A deploy is checked one interval later.
    fn second_look(
        &self,
        evidence: Evidence<'_>,
        known: Option<&Function>,
        deployed: Deployed<'_>,
    ) -> SecondLook {
        second_look::of(evidence, known, deployed)
    }
}

/// What a real federator runs with: every safeguard is on.
pub struct AllSafeguards;

impl Safeguards for AllSafeguards {}
