//! The first step towards a role: what a revision's marks, stamp and annotations say of it.

use crate::config::{Config, Share};
use crate::model::{Career, Generation, Mark, ReleaseStep, Slot, TrialKind, Withdrawal};
use crate::policy::keepers::Keepers;
use crate::policy::marks::{self, MarksBySlot};
use crate::policy::{FunctionSettings, annotations};

/// Whether a revision may be current, has a share of the calls, or is out of the running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// It may be current.
    Regular,
    /// Its annotation or a `release` gave it this share, at the time of this generation.
    Canary(Share, Generation),
    OnTrial(Share),
    Replaced,
    Withdrawn(Withdrawal),
}

/// A revision on its way to a role.
pub struct Candidate<'a> {
    /// Its position among the function's revisions. The last deployed is at 0.
    pub position: usize,
    pub slot: &'a Slot,
    pub stage: Stage,
    pub career: Career,
}

impl Candidate<'_> {
    pub fn is_regular(&self) -> bool {
        self.stage == Stage::Regular
    }

    /// Whether it can be current. A canary is, if there is no regular revision.
    pub fn can_be_current(&self) -> bool {
        matches!(self.stage, Stage::Regular | Stage::Canary(..))
    }

    fn is_on_trial(&self) -> bool {
        matches!(self.stage, Stage::OnTrial(_))
    }
}

/// One candidate for each of `slots`, the last deployed first. `last_release` is when some
/// revision was last made current.
pub fn candidates<'a>(
    config: &Config,
    slots: &'a [Slot],
    marks: &MarksBySlot<'_>,
    keepers: &Keepers<'_>,
    last_release: Option<Generation>,
) -> Vec<Candidate<'a>> {
    let last_rollout = slots.iter().position(is_rolled_out);
    let candidate = |(position, slot): (usize, &'a Slot)| {
        let releases = marks.about(&slot.newest.name).map(|known| &known.mark);
        let releases: Vec<&Mark> =
            releases.filter(|mark| marks::is_release_of(mark, slot)).collect();
        let has_later_rollout = last_rollout.is_some_and(|last| last < position);
        let first_step = first_step(config, slot, has_later_rollout);
        let stage = stage_by_itself(slot, &releases, first_step);
        Candidate { position, slot, stage, career: career(slot, &releases) }
    };
    let mut candidates: Vec<Candidate<'_>> = slots.iter().enumerate().map(candidate).collect();

    if let Some(position) = trial_without_a_rival(&candidates, keepers) {
        candidates[position].stage = Stage::Regular;
    }
    for candidate in candidates.iter_mut().filter(|candidate| candidate.is_on_trial()) {
        if candidate.position > 0 || last_release > Some(candidate.slot.generation()) {
            candidate.stage = Stage::Replaced;
        }
    }
    candidates
}

/// The earliest revision on trial, if there is nothing to compare it with. It is current at once.
fn trial_without_a_rival(candidates: &[Candidate<'_>], keepers: &Keepers<'_>) -> Option<usize> {
    let earliest = candidates.iter().rposition(Candidate::is_on_trial)?;
    let is_rival = |earlier: &Candidate<'_>| earlier.can_be_current() && earlier.slot.is_trusted;
    if candidates[earliest..].iter().any(is_rival) {
        return None;
    }
    let was_first = candidates[earliest].slot.stamp()?.trial == Some(TrialKind::First);
    let is_left_alone = !candidates.iter().any(Candidate::is_regular) && !keepers.is_any_unread();
    (was_first || is_left_alone).then_some(earliest)
}

/// The stage that a revision has if the other revisions are left out of account. `first_step` is
/// `None` unless it is being rolled out.
fn stage_by_itself(slot: &Slot, releases: &[&Mark], first_step: Option<Share>) -> Stage {
    if slot.newest.is_unreadable() {
        return Stage::Replaced;
    }
    let deployed = slot.generation();
    let since_deploy = releases.iter().filter(|mark| mark.generation >= deployed);
    let last_mark = since_deploy.max_by_key(|mark| mark.rank());
    match last_mark.and_then(|mark| Some((mark.release_step()?, mark.generation))) {
        Some((ReleaseStep::Withdrawn(why), _)) => Stage::Withdrawn(why),
        Some((ReleaseStep::Current, _)) => Stage::Regular,
        Some((ReleaseStep::Replaced, _)) => Stage::Replaced,
        Some((ReleaseStep::Share(share), at)) if at == deployed && first_step.is_some() => {
            Stage::OnTrial(share)
        }
        Some((ReleaseStep::Share(share), at)) => Stage::Canary(share, at),
        None => match (first_step, annotations::canary(&slot.input.annotations)) {
            (Some(step), _) => Stage::OnTrial(step),
            (None, Some(share)) => Stage::Canary(share, deployed),
            (None, None) => Stage::Regular,
        },
    }
}

/// The share at which a revision's rollout starts. Turning `rollout` off ends only the last
/// rollout, since an earlier one was replaced while rollouts were still on.
fn first_step(config: &Config, slot: &Slot, has_later_rollout: bool) -> Option<Share> {
    if !is_rolled_out(slot) {
        return None;
    }
    if has_later_rollout {
        return Some(0);
    }
    FunctionSettings::of(config, &slot.input).rollout?.steps.first().copied()
}

fn is_rolled_out(slot: &Slot) -> bool {
    slot.newest.is_sealed() && slot.stamp().is_some_and(|stamp| stamp.trial.is_some())
}

fn career(slot: &Slot, releases: &[&Mark]) -> Career {
    let made_current = releases.iter().filter(|mark| mark.makes_current());
    let changes = releases.iter().map(|mark| mark.generation);
    Career {
        released: made_current.map(|mark| mark.generation).max(),
        last_change: changes.fold(slot.generation(), Generation::max),
    }
}
