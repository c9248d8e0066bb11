//! A route's `rollout`.

use crate::config::Rollout;
use crate::source::error::Diagnostic;
use crate::source::format::{Percent, RawRollout};
use crate::source::yaml::Located;

/// `None` turns rollouts off.
pub fn rollout(given: &Located<RawRollout>, title: &str) -> Result<Option<Rollout>, Diagnostic> {
    let default = Rollout::default();
    let steps = |steps: &[Percent]| {
        Rollout::steps(steps.iter().map(|step| step.0).collect()).ok_or_else(|| {
            given.diagnostic(format!("the `steps` of {title} must be {}", Rollout::STEPS_RULE))
        })
    };
    let rollout = match &given.value {
        RawRollout::Scalar(false) => return Ok(None),
        RawRollout::Scalar(true) => default,
        RawRollout::List(given) => Rollout { steps: steps(given)?, ..default },
        RawRollout::Map(keys) => Rollout {
            steps: keys.steps.as_deref().map_or(Ok(default.steps), steps)?,
            interval: keys.interval.map_or(default.interval, |given| given.0),
            min_calls: keys.min_calls.map_or(default.min_calls, |given| given.0.into()),
            max_slowdown: keys.max_slowdown.map_or(default.max_slowdown, |given| given.0),
            deadline: keys.deadline.map_or(default.deadline, |given| given.0),
            on_deadline: keys.on_deadline.unwrap_or(default.on_deadline),
        },
    };
    Ok(Some(rollout))
}
