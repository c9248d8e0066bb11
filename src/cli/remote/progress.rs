//! A deploy's progress, in words.

use super::text::{self, TableCell, TextOutput};
use crate::api::report::{Progress, RolloutReport};

pub fn line(progress: &Progress) -> String {
    let revision = progress.revision.as_ref().map(|tag| format!(" {tag}")).unwrap_or_default();
    format!("{}.{}{revision}: {}", progress.function, progress.namespace, detail(progress))
}

pub fn table<'a>(output: &mut TextOutput, all: impl IntoIterator<Item = &'a Progress>) {
    let row = |progress: &Progress| {
        [
            TableCell::state(progress.state),
            TableCell::text(format!("{}.{}", progress.function, progress.namespace)),
            TableCell::text(progress.revision.as_deref().unwrap_or_default()),
            TableCell::number(text::percent(progress.share)),
            TableCell::text(detail(progress)),
        ]
    };
    output.table(
        ["LAST DEPLOY", "FUNCTION", "REVISION", "SHARE", "DETAIL"],
        all.into_iter().map(row).collect(),
    );
}

fn detail(Progress { rollout, detail, .. }: &Progress) -> String {
    let Some(RolloutReport { steps, step, canary, current, withdrawn_at, .. }) = rollout else {
        return detail.clone();
    };
    let share = steps.get(step.saturating_sub(1)).copied().map(text::percent).unwrap_or_default();
    let place = format!("step {step} of {} ({share})", steps.len());
    match withdrawn_at {
        Some(time) => format!("{detail}; that was at {place}, at {time:.0}"),
        None if canary.calls == 0 => format!("{place}; the canary has had no calls yet; {detail}"),
        None => format!("{place}; {canary} calls failed, against current's {current}; {detail}"),
    }
}
