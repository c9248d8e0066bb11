//! Each revision's stage, from its release marks, its stamp and its annotations.

use crate::model::{Evidence, Function, Generation, ReleaseStep, Revision, Stage, TrialKind};
use crate::policy::{FunctionSettings, annotations, marks};

pub fn assign_stages(evidence: Evidence<'_>, function: &mut Function) {
    if !function.has_revisions() {
        return;
    }
    let mut stages: Vec<Stage> =
        function.revisions.iter().map(|own| own_stage(evidence, function, own)).collect();
    let is_on_trial = |stage: &Stage| matches!(stage, Stage::OnTrial(_));

    // With nothing to be compared with, the earliest is current at once.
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
    let released = last_release(function);
    for (position, (revision, stage)) in function.revisions.iter_mut().zip(stages).enumerate() {
        let is_replaced =
            is_on_trial(&stage) && (position > 0 || released > Some(revision.generation()));
        revision.stage = if is_replaced { Stage::Replaced } else { stage };
    }
}

/// The times at which revisions were made current, the last first.
pub fn releases(function: &Function) -> Vec<Generation> {
    let all = function.marks.iter().map(|known| &known.mark).filter(|mark| {
        mark.makes_current() && function.revisions.iter().any(|own| marks::reaches(mark, own))
    });
    let mut times: Vec<Generation> = all.map(|mark| mark.generation).collect();
    times.sort_by(|a, b| b.cmp(a));
    times
}

/// When this revision was last made current.
pub fn release_of(function: &Function, revision: &Revision) -> Option<Generation> {
    let all = function.marks.iter().map(|known| &known.mark);
    let own = all.filter(|mark| mark.makes_current() && marks::is_release_of(mark, revision));
    own.map(|mark| mark.generation).max()
}

fn last_release(function: &Function) -> Option<Generation> {
    releases(function).first().copied()
}

fn own_stage(evidence: Evidence<'_>, function: &Function, revision: &Revision) -> Stage {
    if revision.newest.is_unreadable() {
        return Stage::Replaced;
    }
    let deployed = revision.generation();
    let all = function.marks.iter().map(|known| &known.mark);
    let own =
        all.filter(|mark| mark.generation >= deployed && marks::is_release_of(mark, revision));
    let first_step = || {
        revision.stamp().filter(|_| revision.newest.is_sealed())?.trial?;
        FunctionSettings::of(evidence.config(), &revision.input).rollout?.steps.first().copied()
    };
    match own
        .max_by_key(|mark| mark.rank())
        .and_then(|mark| Some((mark.release_step()?, mark.generation)))
    {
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
