//! When a function must be derived again although its copies and marks have not changed.
//!
//! Besides those, [`derive`](super::derive) reads which backends are silent, and the routing file.
//! A step that starts to read more of either must be added here.

use super::duties;
use crate::config::{Config, Team};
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
    // two groups. If deriving or planning reads the setting, it must be compared.
    let Config {
        keys,
        auth,
        backends,
        default,
        default_namespace,
        routes,
        releases,
        teams,
        sync,
        domains,
        // Neither deriving nor planning reads these.
        hash: _,
        names_key_file: _,
        positions: _,
        require_annotations: _,
        config_map_trouble: _,
        secrets: _,
        queue: _,
        trusted_proxies: _,
        timeouts: _,
        warnings: _,
    } = after;
    let mut backend_pairs = backends.iter().zip(&before.backends);
    *keys == before.keys
        && auth.grants_like(&before.auth)
        && backends.len() == before.backends.len()
        && backend_pairs.all(|(backend, earlier)| backend.places_like(earlier))
        && *default == before.default
        && *default_namespace == before.default_namespace
        && *routes == before.routes
        && *releases == before.releases
        && teams.iter().map(Team::name).eq(before.teams.iter().map(Team::name))
        && *sync == before.sync
        && *domains == before.domains
}
