//! Whether a queued call is tried again, and when.
//!
//! | The attempt | Is followed by another |
//! |---|---|
//! | Did not run | Always, until the queue's `max_age` |
//! | Is refused, as it would be every time | Never |
//! | May have run | If the function is idempotent, and attempts are left |
//! | Was answered | If `com.openfaas.retry.codes` has the status, and attempts are left |

use std::time::Duration;

use super::annotations::BadAnnotation;
use super::routing::resolve;
use crate::model::{CallPolicy, Function, Revision, tag};
use crate::openfaas::name::quoted;
use crate::openfaas::{TextMap, parse_duration};

const ATTEMPTS: &str = "com.openfaas.retry.attempts";
const CODES: &str = "com.openfaas.retry.codes";
const MIN_WAIT: &str = "com.openfaas.retry.min_wait";
const MAX_WAIT: &str = "com.openfaas.retry.max_wait";

type Check<'a> = &'a dyn Fn(&str) -> bool;

/// How one attempt at a queued call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttemptKind {
    /// It did not reach the function, and a later attempt may.
    DidNotRun,
    /// It did not reach the function, and no later attempt would.
    Refused,
    MayHaveRun,
    /// The function gave its own answer, of any status.
    Answered,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RetrySettings {
    /// How many attempts may reach the function. Those that did not run are not counted.
    attempts: u32,
    codes: Vec<u16>,
    min_wait: Duration,
    max_wait: Duration,
    pub is_idempotent: bool,
}

impl Default for RetrySettings {
    fn default() -> Self {
        Self {
            attempts: 10,
            codes: Vec::new(),
            min_wait: Duration::from_secs(1),
            max_wait: Duration::from_secs(30),
            is_idempotent: false,
        }
    }
}

impl RetrySettings {
    /// The settings for a call. `named` is the revision that its sender has named, and `ruled` the one
    /// that a rule named when it was sent. It is idempotent only if every revision that it may reach is.
    pub fn of(function: &Function, named: Option<&str>, ruled: Option<&str>) -> Self {
        let Some(split) = resolve::split(function, named.or(ruled).unwrap_or(tag::CURRENT)) else {
            return Self::default();
        };
        let Some(main_revision) = function.main_revision(split) else { return Self::default() };
        let is_idempotent = |revision: &Revision| revision.routing.idempotent == Some(true);
        let may_reach_any =
            ruled.is_some() || function.calls.as_deref().is_some_and(CallPolicy::chooses_revisions);
        let is_idempotent = if may_reach_any {
            function.revisions.iter().all(is_idempotent)
        } else {
            let mut reachable = split.sharers().chain(split.stand_ins.iter().copied());
            reachable.all(|position| is_idempotent(&function.revisions[position]))
        };
        Self { is_idempotent, ..Self::annotated(&main_revision.input.annotations) }
    }

    /// A callback to a URL is sent until it is taken, or its server refuses it.
    pub fn of_url_callback() -> Self {
        let codes = [408, 429].into_iter().chain(500..=599).collect();
        Self { attempts: u32::MAX, codes, is_idempotent: true, ..Self::default() }
    }

    /// How many attempts may follow the first.
    pub fn max_retries(&self) -> u32 {
        self.attempts.saturating_sub(1)
    }

    /// Refuses a deploy whose retry annotations cannot be read.
    pub fn check(annotations: &TextMap) -> Result<(), BadAnnotation> {
        const DURATION: &str = "a duration such as 500ms or 30s";
        let is_status =
            |code: &str| code.trim().parse().is_ok_and(|code: u16| (200..600).contains(&code));
        let rules: [(&'static str, Check<'_>, &'static str); 4] = [
            (ATTEMPTS, &|text| text.parse::<u32>().is_ok(), "a whole number"),
            (CODES, &|text| text.split(',').all(is_status), "statuses such as `429,503`"),
            (MIN_WAIT, &|text| parse_duration(text).is_some(), DURATION),
            (MAX_WAIT, &|text| parse_duration(text).is_some(), DURATION),
        ];
        for (key, is_valid, expected) in rules {
            let value = annotations.get(key).map_or("", |value| value.trim());
            if !value.is_empty() && !is_valid(value) {
                return Err(BadAnnotation::Value { key, value: quoted(value), expected });
            }
        }
        Ok(())
    }

    /// On a function that was found on a backend, a value that cannot be read counts as not given.
    fn annotated(annotations: &TextMap) -> Self {
        let default = Self::default();
        let given = |key: &str| annotations.get(key).map_or("", |value| value.trim());
        let min_wait = parse_duration(given(MIN_WAIT)).unwrap_or(default.min_wait);
        Self {
            attempts: given(ATTEMPTS).parse().unwrap_or(default.attempts),
            codes: given(CODES).split(',').filter_map(|code| code.trim().parse().ok()).collect(),
            min_wait,
            max_wait: parse_duration(given(MAX_WAIT)).unwrap_or(default.max_wait.max(min_wait)),
            is_idempotent: false,
        }
    }

    /// The table at the top of this file. `runs` counts the attempts that ran or may have, with
    /// this one.
    pub fn tries_again(&self, kind: AttemptKind, status: u16, runs: u32) -> bool {
        match kind {
            AttemptKind::DidNotRun => true,
            AttemptKind::Refused => false,
            AttemptKind::MayHaveRun => self.is_idempotent && runs < self.attempts,
            AttemptKind::Answered => self.codes.contains(&status) && runs < self.attempts,
        }
    }

    /// The wait doubles with each of the `earlier` attempts, unless the function has `asked` for one
    /// in `Retry-After`.
    pub fn wait(&self, earlier: u32, asked: Option<Duration>) -> Duration {
        /// Even with `min_wait: 0s`, a call that cannot run must not spin.
        const SHORTEST_DOUBLED: Duration = Duration::from_millis(10);
        let doubled =
            self.min_wait.max(SHORTEST_DOUBLED).saturating_mul(2u32.saturating_pow(earlier));
        match asked {
            Some(asked) => asked.max(self.min_wait),
            None => doubled.min(self.max_wait.max(SHORTEST_DOUBLED)),
        }
    }
}
