//! When a function must be derived again although its copies and marks have not changed.
//!
//! Besides those, [`derive`](super::derive) reads which backends are silent, and the routing file.
//! A step that starts to read more of either must be added here.

use super::duties;
use crate::config::Config;
use crate::model::Function;
use crate::policy::{marks, revisions};

/// Whether `derive` may give another result when a backend falls silent, or answers again.
/// Each step that asks about silence answers for itself, beside the code that asks.
pub fn depends_on_silence(function: &Function) -> bool {
    duties::depends_on_silence(function)
        || revisions::depends_on_silence(function)
        || marks::depends_on_silence(function)
        || may_go_home(function)
}

/// Whether the fence may change, since `homecoming::homes` counts only a home that answers.
fn may_go_home(function: &Function) -> bool {
    let mut stamps = function.revisions.iter().filter_map(|revision| revision.stamp());
    stamps.any(|stamp| !stamp.returns_to.is_empty())
}

/// Whether every function has the same fence, routing and drift under both routing files, apart
/// from what the teams have changed in their own routes and releases.
pub fn is_unchanged_by_reload(before: &Config, after: &Config) -> bool {
    // This pattern names every field, so a new setting does not compile until it is in one of the
    // two groups. If deriving or planning reads the setting, `derives_like` must compare it.
    let Config {
        // `derives_like` compares these.
        keys: _,
        auth: _,
        backends: _,
        default: _,
        default_namespace: _,
        routes: _,
        releases: _,
        teams: _,
        sync: _,
        // It does not compare these.
        hash: _,
        names_key_file: _,
        positions: _,
        require_annotations: _,
        config_map_trouble: _,
        domains: _,
        secrets: _,
        timeouts: _,
        warnings: _,
    } = after;
    after.derives_like(before)
}
