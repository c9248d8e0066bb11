//! Each revision's stage, from its release marks, its stamp and its annotations.

use crate::config::Config;
use crate::model::{Generation, KnownMark, ReleaseStep, Slot, Stage, TrialKind};
use crate::policy::keepers::Keepers;
use crate::policy::{FunctionSettings, annotations, marks};

/// The stage of each of a function's revisions, in the order of `slots`: the last deployed first.
pub fn decide_stages(
    config: &Config,
    slots: &[Slot],
    marks: &[KnownMark],
    keepers: &Keepers<'_>,
) -> Vec<Stage> {
    // While revisions are off, the one revision stays regular.
    if slots.iter().all(|slot| slot.tag.is_none()) {
        return vec![Stage::Regular; slots.len()];
    }
    let alone = |slot| stage_by_itself(config, marks, slot);
    let mut stages: Vec<Stage> = slots.iter().map(alone).collect();
    let is_on_trial = |stage: &Stage| matches!(stage, Stage::OnTrial(_));

    // With nothing to be compared with, the earliest revision on trial is current at once.
    if let Some(earliest) = stages.iter().rposition(is_on_trial) {
        let has_earlier = stages[earliest..]
            .iter()
            .any(|stage| matches!(stage, Stage::Regular | Stage::Canary(..)));
        let kind = slots[earliest].stamp().and_then(|stamp| stamp.trial);
        let is_left_alone = || !stages.contains(&Stage::Regular) && !keepers.is_any_unread();
        if !has_earlier && (kind == Some(TrialKind::First) || is_left_alone()) {
            stages[earliest] = Stage::Regular;
        }
    }
    // A later deploy or release ends a rollout that has no verdict yet.
    let released = releases(marks, slots.iter()).first().copied();
    for (position, (revision, stage)) in slots.iter().zip(&mut stages).enumerate() {
        if is_on_trial(stage) && (position > 0 || released > Some(revision.generation())) {
            *stage = Stage::Replaced;
        }
    }
    stages
}

/// The times at which revisions were made current, the last first.
pub fn releases<'a>(
    marks: &[KnownMark],
    slots: impl Iterator<Item = &'a Slot> + Clone,
) -> Vec<Generation> {
    let all = marks.iter().map(|known| &known.mark).filter(|mark| {
        mark.makes_current() && slots.clone().any(|slot| marks::reaches(mark, slot))
    });
    let mut times: Vec<Generation> = all.map(|mark| mark.generation).collect();
    times.sort_by(|a, b| b.cmp(a));
    times
}

/// When this revision was last made current.
pub fn release_of(marks: &[KnownMark], revision: &Slot) -> Option<Generation> {
    let all = marks.iter().map(|known| &known.mark);
    let relevant = all.filter(|mark| mark.makes_current() && marks::is_release_of(mark, revision));
    relevant.map(|mark| mark.generation).max()
}

/// The stage that a revision has if the other revisions are left out of account.
fn stage_by_itself(config: &Config, marks: &[KnownMark], revision: &Slot) -> Stage {
    if revision.newest.is_unreadable() {
        return Stage::Replaced;
    }
    let deployed = revision.generation();
    let all = marks.iter().map(|known| &known.mark);
    let relevant =
        all.filter(|mark| mark.generation >= deployed && marks::is_release_of(mark, revision));
    let first_step = || {
        revision.stamp().filter(|_| revision.newest.is_sealed())?.trial?;
        FunctionSettings::of(config, &revision.input).rollout?.steps.first().copied()
    };
    let last_mark = relevant.max_by_key(|mark| mark.rank());
    match last_mark.and_then(|mark| Some((mark.release_step()?, mark.generation))) {
        Some((ReleaseStep::Withdrawn(why), _)) => Stage::Withdrawn(why),
        Some((ReleaseStep::Share(share), at)) if at == deployed && first_step().is_some() => {
            Stage::OnTrial(share)
        }
        Some((ReleaseStep::Share(share), at)) => Stage::Canary(share, at),
        Some((ReleaseStep::Current, _)) => Stage::Regular,
        None => {
            let annotated = annotations::canary(&revision.input.annotations)
                .map(|share| Stage::Canary(share, deployed));
            first_step().map(Stage::OnTrial).or(annotated).unwrap_or_default()
        }
    }
}
