//! A federator that lacks one of its safeguards.

use tokio::time::Instant;

use crate::converge::safeguards::{AllSafeguards, Safeguards};
use crate::model::{BackendStates, Evidence, Function, Snapshot};
use crate::policy::converge::second_look::{Deployed, SecondLook};
use crate::policy::converge::{Action, Drift, PlanOptions, Repair};

/// The one safeguard that is turned off. The tests in `mod.rs` show that some schedule fails
/// without each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Without {
    Nothing,
    SilentMayHold,
    WaitAndReread,
    StrictlyOutrank,
    SecondLook,
    LookBeforeAnswer,
    AgeOfLook,
}

impl Safeguards for Without {
    fn plan(
        &self,
        evidence: Evidence<'_>,
        function: &Function,
        options: PlanOptions<'_>,
    ) -> Vec<Drift> {
        let all_answer = Snapshot::new(evidence.snapshot.config.clone(), BackendStates::default());
        let evidence =
            if *self == Self::SilentMayHold { Evidence::of(&all_answer) } else { evidence };
        let mut drift = AllSafeguards.plan(evidence, function, options);
        if *self != Self::StrictlyOutrank {
            return drift;
        }
        for drift in &mut drift {
            if let Some(Repair { action: Action::Restamp(write), .. }) = &drift.repair
                && let Some(doomed) = &drift.backend
            {
                let prune = Action::Prune { slot: write.slot.clone(), kept: write.rank };
                drift.repair = Some(prune.on(doomed));
            }
        }
        drift
    }

    fn has_waited(&self, earliest: Instant) -> bool {
        *self == Self::WaitAndReread || AllSafeguards.has_waited(earliest)
    }

    fn confirm(&self, due: Vec<Repair>, fresh: &[Repair]) -> Vec<Repair> {
        if *self == Self::WaitAndReread { due } else { AllSafeguards.confirm(due, fresh) }
    }

    fn looks_before_answer(&self, may_race: bool) -> bool {
        may_race && *self != Self::LookBeforeAnswer
    }

    fn second_look(
        &self,
        evidence: Evidence<'_>,
        known: Option<&Function>,
        deployed: Deployed<'_>,
    ) -> SecondLook {
        match self {
            Self::SecondLook => SecondLook::default(),
            Self::AgeOfLook => {
                AllSafeguards.second_look(evidence, known, Deployed { is_recent: true, ..deployed })
            }
            _ => AllSafeguards.second_look(evidence, known, deployed),
        }
    }
}
