//! Why a deploy is refused.

use super::bounds::TooMany;
use super::constraint::BadConstraint;
use crate::model::stamp::DecodeError;
use crate::openfaas::schedule::BadSchedule;
use crate::openfaas::{FunctionId, annotation};
use crate::policy::annotations::BadAnnotation;

/// Why a deploy is refused. The text is shown to the user who deployed.
#[derive(Debug, thiserror::Error)]
pub enum AdmitError {
    #[error(
        "invalid function name {0}: use at most 63 lowercase letters, digits and inner dashes, \
         starting with a letter"
    )]
    Name(String),
    #[error("the request gives no `{0}`")]
    Missing(&'static str),
    #[error("the memory {0} is no quantity, such as 128Mi")]
    Memory(String),
    #[error("the annotation `{0}` is required")]
    MissingAnnotation(String),
    #[error(transparent)]
    TooMany(#[from] TooMany),
    #[error(transparent)]
    Annotation(#[from] BadAnnotation),
    #[error(transparent)]
    Constraint(#[from] BadConstraint),
    #[error("the annotation `schedule` {0}")]
    Schedule(BadSchedule),
    #[error(
        "the function is private, but its route has `*` in `cors.origins`. List the origins there"
    )]
    PrivateForAnyOrigin,
    #[error("the key {0} {1}")]
    BadKey(String, &'static str),
    #[error("{key} names no backend of yours after its `@`. The choices are: {choices}")]
    UnknownSuffix { key: String, choices: String },
    #[error("{path} names no backend: {why}")]
    BadPath { path: String, why: String },
    #[error(
        "the image tag {0} is reserved or invalid as a revision; set {key}",
        key = annotation::REVISION
    )]
    Tag(String),
    #[error("backend {name} cannot be used: {why}. The choices are: {choices}")]
    UnusableBackend { name: String, why: String, choices: String },
    #[error("no backend can take {function}\n{reasons}")]
    Nowhere { function: FunctionId, reasons: String },
    #[error("no backend has room for {function}\n{reasons}")]
    Full { function: FunctionId, reasons: String },
    #[error("the name {name} clashes with {owner}; choose another name")]
    Clash { name: String, owner: String },
    #[error(
        "a canary needs revisions, or it would take every call. Set {} to true, or remove {}",
        annotation::REVISIONS,
        annotation::CANARY
    )]
    LoneCanary,
    #[error(
        "a rollout sets a canary's share itself. Remove {}, or set {} to false",
        annotation::CANARY,
        annotation::ROLLOUT
    )]
    CanaryInRollout,
    #[error(
        "a private function needs users, but the routing file has `auth: none`. Add users under \
         `auth` there"
    )]
    PrivateWithoutUsers,
    #[error(
        "function {0} is also on a backend that you may not use. Ask an admin to deploy it, or \
         choose another name"
    )]
    NotYours(FunctionId),
    #[error("its owner {0} may use backends that you may not; ask an admin who has them all")]
    OwnerReachesFurther(String),
    #[error(
        "function {0} is locked: {1}. Put the right key in the key file, or have an admin deploy \
         the function again"
    )]
    Locked(FunctionId, DecodeError),
    #[error(
        "nothing was deployed: {function} would turn private, but a public copy may be on \
         {backends}, which this deploy does not reach. If such a backend is not answering, wait \
         for it. If it has a copy, first deploy the function there as private, or remove that copy"
    )]
    PublicElsewhere { function: FunctionId, backends: String },
}
