//! Black-box tests of revisions: their URLs, releases, rollouts and removal.

mod changes;
mod decisions;
mod faasd;
mod fixtures;
mod keeping;
mod readiness;
mod refusals;
mod releases;
mod replicas;
mod rollout;
mod self_driving;
mod shares;
mod tags;
mod urls;
mod verbs;
