//! What happens next to drift: what the federator will do, or the command that mends it.

use crate::openfaas::FunctionId;
use crate::policy::converge::{Drift, DriftKind};

/// One sentence. `None` if the drift's own detail says it all.
pub fn of(id: &FunctionId, drift: &Drift) -> Option<String> {
    let FunctionId { name, namespace } = id;
    let backend = drift.backend.as_ref()?;
    let is_repaired = drift.repair.is_some();
    Some(match drift.kind {
        DriftKind::Pending | DriftKind::Old | DriftKind::Removing if is_repaired => {
            if drift.is_blocked {
                format!(
                    "The federator mends this once {backend} and the function's other backends answer."
                )
            } else {
                "The federator mends this by itself, after `sync.settle` at the latest.".to_owned()
            }
        }
        DriftKind::Outside | DriftKind::Surplus if is_repaired => {
            "The federator is at work on this copy, and needs no help.".to_owned()
        }
        DriftKind::Outside | DriftKind::Surplus => format!(
            "Once the wanted copies are ready, an admin can remove this copy with `faas-federated prune --namespace {namespace}`."
        ),
        DriftKind::Conflict => {
            format!(
                "Run `faas-federated explain {name} --namespace {namespace}`. If `status` reports a wrong key, mend that first. Otherwise deploy the function again."
            )
        }
        DriftKind::SecretMissing => format!(
            "Write each secret with `faas-federated secret set NAME --namespace {namespace} < FILE`."
        ),
        _ => return None,
    })
}
