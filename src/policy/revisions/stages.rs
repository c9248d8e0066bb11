//! Each revision's stage, from its release marks, its stamp and its annotations.

use crate::model::{Evidence, Function, Generation, ReleaseStep, Revision, Stage, TrialKind};
use crate::policy::{FunctionSettings, annotations, marks};

/// The stage of each of the function's revisions, in their order: the last deployed first.
pub fn decide_stages(evidence: Evidence<'_>, function: &Function) -> Vec<Stage> {
    let alone = |revision| stage_by_itself(evidence, function, revision);
    let mut stages: Vec<Stage> = function.revisions.iter().map(alone).collect();
    let is_on_trial = |stage: &Stage| matches!(stage, Stage::OnTrial(_));

    // With nothing to be compared with, the earliest revision on trial is current at once.
    if let Some(earliest) = stages.iter().rposition(is_on_trial) {
        let has_earlier = stages[earliest..]
            .iter()
            .any(|stage| matches!(stage, Stage::Regular | Stage::Canary(..)));
        let kind = function.revisions[earliest].stamp().and_then(|stamp| stamp.trial);
        let is_left_alone =
            || !stages.contains(&Stage::Regular) && !marks::are_unread(evidence, function);
        if !has_earlier && (kind == Some(TrialKind::First) || is_left_alone()) {
            stages[earliest] = Stage::Regular;
        }
    }
    // A later deploy or release ends a rollout that has no verdict yet.
    let released = last_release(function);
    for (position, (revision, stage)) in function.revisions.iter().zip(&mut stages).enumerate() {
        if is_on_trial(stage) && (position > 0 || released > Some(revision.generation())) {
            *stage = Stage::Replaced;
        }
    }
    stages
}

/// The times at which revisions were made current, the last first.
pub fn releases(function: &Function) -> Vec<Generation> {
    let all = function.marks.iter().map(|known| &known.mark).filter(|mark| {
        mark.makes_current()
            && function.revisions.iter().any(|revision| marks::reaches(mark, revision))
    });
    let mut times: Vec<Generation> = all.map(|mark| mark.generation).collect();
    times.sort_by(|a, b| b.cmp(a));
    times
}

/// When this revision was last made current.
pub fn release_of(function: &Function, revision: &Revision) -> Option<Generation> {
    let all = function.marks.iter().map(|known| &known.mark);
    let relevant = all.filter(|mark| mark.makes_current() && marks::is_release_of(mark, revision));
    relevant.map(|mark| mark.generation).max()
}

fn last_release(function: &Function) -> Option<Generation> {
    releases(function).first().copied()
}

/// The stage that a revision has if the other revisions are left out of account.
fn stage_by_itself(evidence: Evidence<'_>, function: &Function, revision: &Revision) -> Stage {
    if revision.newest.is_unreadable() {
        return Stage::Replaced;
    }
    let deployed = revision.generation();
    let all = function.marks.iter().map(|known| &known.mark);
    let relevant =
        all.filter(|mark| mark.generation >= deployed && marks::is_release_of(mark, revision));
    let first_step = || {
        revision.stamp().filter(|_| revision.newest.is_sealed())?.trial?;
        FunctionSettings::of(evidence.config(), &revision.input).rollout?.steps.first().copied()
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
