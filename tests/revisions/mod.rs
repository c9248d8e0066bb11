//! Black-box tests of revisions: their URLs, releases, rollouts and removal.

mod fixtures;
mod keeping;
mod refusals;
mod releases;
mod rollout;
mod self_driving;
mod shares;
mod tags;
mod urls;
mod verbs;
