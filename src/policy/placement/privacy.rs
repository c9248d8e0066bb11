//! Which backends must have a deploy before it can be said to have made a function private.
//!
//! A federator that starts during an outage goes by the copies that it can see. So the function is
//! private for certain only when each holder's own copies say so.

use std::collections::BTreeSet;

use super::homecoming;
use crate::config::{BackendName, Config, User};
use crate::model::{Evidence, Function, PlacementInput, Revision};
use crate::openfaas::TextMap;
use crate::policy::{derive, routes};

/// The backends that hold the function as a public one, or may, while `deploy` makes it private.
/// Empty if the deploy is public, or if a route makes the function private whatever its copies say.
pub fn public_holders(
    evidence: Evidence<'_>,
    user: &User,
    deploy: &PlacementInput,
) -> Vec<BackendName> {
    let (config, id) = (evidence.config(), &deploy.id);
    let name_alone = PlacementInput { owner: None, annotations: TextMap::new(), ..deploy.clone() };
    if !is_private(config, &[deploy]) || is_private(config, &[&name_alone]) {
        return Vec::new();
    }
    let is_unread = |backend: &&BackendName| evidence.functions(backend, &id.namespace).is_unread();
    let Some(function) = evidence.snapshot.function(&id.namespace, &id.name) else {
        // Wherever this deploy goes, the function may already be on a backend that was never read.
        let possible_holders = homecoming::possible_homes(evidence, user, id);
        return possible_holders.iter().filter(is_unread).cloned().collect();
    };
    let stamps = function.revisions.iter().filter_map(|revision| revision.stamp());
    let unread_holders =
        stamps.flat_map(|stamp| stamp.backends.iter().chain(&stamp.returns_to)).filter(is_unread);

    let holders: BTreeSet<&BackendName> = function.instances().map(|copy| copy.backend()).collect();
    let seen_holders = holders.into_iter().filter(|name| !is_private_on(config, function, name));
    let all: BTreeSet<&BackendName> = seen_holders.chain(unread_holders).collect();
    all.into_iter().cloned().collect()
}

/// Whether a private function would be public, if the revisions that `goes` picks were removed.
pub fn turns_public_without(
    config: &Config,
    function: &Function,
    goes: impl Fn(&Revision) -> bool,
) -> bool {
    let staying = function.revisions.iter().filter(|revision| !goes(revision));
    let inputs: Vec<&PlacementInput> = staying.map(|revision| &revision.input).collect();
    function.is_private() && !inputs.is_empty() && !is_private(config, &inputs)
}

/// Whether a federator that saw only this backend would take the function for private.
fn is_private_on(config: &Config, function: &Function, backend: &BackendName) -> bool {
    let mut copies = function.instances().filter(|copy| copy.backend() == backend);
    // An unreadable copy takes no calls at all.
    copies.any(|copy| {
        copy.is_unreadable() || is_private(config, &[&derive::placement_input(&function.id, copy)])
    })
}

fn is_private(config: &Config, inputs: &[&PlacementInput]) -> bool {
    routes::calls(config, inputs).is_private
}
