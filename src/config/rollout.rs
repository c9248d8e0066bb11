//! How a canary advances, and when it is withdrawn.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

/// A part of a function's calls, in hundredths of a percent.
pub type Share = u16;

pub const WHOLE_SHARE: Share = 100 * 100;

/// The settings of a rollout: the shares that a canary goes through, and how it is judged.
#[derive(Clone, Debug, PartialEq)]
pub struct Rollout {
    /// The canary's share at each step. There is at least one step. The shares rise, and stay below
    /// the whole.
    pub steps: Arc<[Share]>,
    pub interval: Duration,
    pub min_calls: u64,
    pub max_slowdown: f64,
    pub deadline: Duration,
    pub on_deadline: OnDeadline,
}

/// What becomes of a ready canary that has had too few calls by its deadline, and shown no harm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnDeadline {
    #[default]
    Hold,
    Promote,
    Withdraw,
}

impl Default for Rollout {
    fn default() -> Self {
        Self {
            steps: [500, 2_500, 5_000].into(),
            interval: Duration::from_secs(120),
            min_calls: 50,
            max_slowdown: 2.0,
            deadline: Duration::from_secs(3_600),
            on_deadline: OnDeadline::default(),
        }
    }
}

impl Rollout {
    pub const STEPS_RULE: &str = "up to 20 percentages that rise, above 0 and up to 100";

    /// Checks the steps against [`Self::STEPS_RULE`]. A last step of 100 is dropped: it is the
    /// promotion, which every rollout ends in anyway.
    pub fn steps(mut steps: Vec<Share>) -> Option<Arc<[Share]>> {
        const MAX_STEPS: usize = 20;

        let rises = steps.is_sorted_by(|earlier, later| earlier < later);
        steps.pop_if(|last| *last == WHOLE_SHARE);
        let starts_above_zero = steps.first().is_some_and(|first| *first > 0);
        let is_valid = rises && starts_above_zero && steps.len() <= MAX_STEPS;
        is_valid.then(|| steps.into())
    }
}

/// Reads a percentage from 0 to 100, with or without the `%`.
pub fn parse_share(text: &str) -> Option<Share> {
    let percent: f64 = text.trim().trim_end_matches('%').parse().ok()?;
    (0.0..=100.0).contains(&percent).then(|| (percent * 100.0).round() as Share)
}

pub fn percent(share: Share) -> f64 {
    f64::from(share) / 100.0
}
