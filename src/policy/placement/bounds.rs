//! The most that each list in a deploy request may hold. Later steps multiply some by others.

use crate::openfaas::{Deployment, annotation};
use crate::policy::annotations::{MAX_ALIASES, MAX_GATEWAYS};

/// What Kubernetes allows for all of an object's annotations.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;
const MAX_ENTRIES: usize = 10_000;
const MAX_SECRETS: usize = 1_000;
const MAX_CONSTRAINTS: usize = 100;

/// The first limit that [`check`] found a request to be over.
#[derive(Debug, thiserror::Error)]
#[error("the request has {count} {what}, but the limit is {limit}")]
pub struct TooMany {
    what: &'static str,
    count: usize,
    limit: usize,
}

pub fn check(request: &Deployment) -> Result<(), TooMany> {
    let annotations = &request.annotations;
    let items = |key: &str| annotations.get(key).map_or(0, |text| text.split(',').count());
    let bytes = annotations.iter().map(|(key, value)| key.len() + value.len()).sum();
    let counts = [
        ("names in its gateway annotation", items(annotation::GATEWAY), MAX_GATEWAYS),
        ("aliases", items(annotation::ALIAS), MAX_ALIASES),
        ("bytes of annotations", bytes, MAX_ANNOTATION_BYTES),
        ("annotations", annotations.len(), MAX_ENTRIES),
        ("labels", request.labels.len(), MAX_ENTRIES),
        ("environment variables", request.env_vars.len(), MAX_ENTRIES),
        ("unknown fields", request.other.len(), MAX_ENTRIES),
        ("secrets", request.secrets.len(), MAX_SECRETS),
        ("constraints", request.constraints.len(), MAX_CONSTRAINTS),
    ];
    match counts.into_iter().find(|(_, count, limit)| count > limit) {
        Some((what, count, limit)) => Err(TooMany { what, count, limit }),
        None => Ok(()),
    }
}
