//! Why a write failed.

use std::sync::Arc;

use super::BackendResults;
use crate::backend::BackendError;
use crate::model::stamp;
use crate::openfaas::FunctionId;
use crate::openfaas::name::quoted;
use crate::openfaas::refusal::Refusal;
use crate::policy::backup::RestoreError;
use crate::policy::converge::{RewriteError, removal};
use crate::policy::placement;
use crate::policy::placement::namespace::NamespaceError;
use crate::policy::revisions::release::ReleaseError;

/// Why a user's deploy, removal, release or restore failed. The user sees its text, and `api/error.rs` gives
/// each variant a status.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error(transparent)]
    Refused(#[from] placement::AdmitError),
    #[error(transparent)]
    Namespace(#[from] NamespaceError),
    #[error("you may not use the namespace {}", quoted(.0))]
    Forbidden(Arc<str>),
    #[error(
        "nothing was deployed: the routes of team {0} are unknown; `faas-federated status` says why"
    )]
    UnknownRoutes(Arc<str>),
    #[error(transparent)]
    Stamp(#[from] stamp::EncodeError),
    #[error("function {0} is not found")]
    NotFound(FunctionId),
    #[error("function {0} already exists")]
    Exists(FunctionId),
    #[error(transparent)]
    Removal(#[from] removal::RemovalError),
    #[error(transparent)]
    Release(#[from] ReleaseError),
    #[error(transparent)]
    Restore(#[from] RestoreError),
    #[error(
        "nothing was written: no backend of {0} that can record the change is answering. Run \
         `faas-federated status` to see why, and try again once one answers"
    )]
    NoMarkStore(FunctionId),
    #[error(
        "{0} is not private for certain until every backend that holds it has this deploy. Deploy \
         it again once they all answer\n{1}"
    )]
    NotPrivateYet(FunctionId, BackendResults),
    #[error(transparent)]
    Backends(#[from] BackendResults),
}

/// Why one of the reconciler's repairs failed. Its text is logged, and shown with the drift.
#[derive(Debug, thiserror::Error)]
pub enum RepairError {
    #[error(transparent)]
    Backend(#[from] BackendError),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Rewrite(#[from] RewriteError),
    #[error("the copy or secret has changed since the repair was planned")]
    Baseless,
    #[error("other copies have taken the room on the backend")]
    Crowded,
}

impl RepairError {
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Backend(error) if error.is_outage())
    }

    /// Whether the backend refused the repair for lack of room.
    pub fn is_for_room(&self) -> bool {
        matches!(self, Self::Backend(error) if error.refusal() == Some(Refusal::Full))
    }
}
