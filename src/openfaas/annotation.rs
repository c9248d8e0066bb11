//! The annotations that steer a federator.

pub const PREFIX: &str = "com.openfaas.federation.";

pub const GATEWAY: &str = "com.openfaas.federation.gateway";
pub const COPIES: &str = "com.openfaas.federation.copies";
pub const STRATEGY: &str = "com.openfaas.federation.strategy";
pub const IDEMPOTENT: &str = "com.openfaas.federation.idempotent";
pub const REVISIONS: &str = "com.openfaas.federation.revisions";
pub const REVISION: &str = "com.openfaas.federation.revision";
pub const ALIAS: &str = "com.openfaas.federation.alias";
pub const CANARY: &str = "com.openfaas.federation.canary";

pub const ROLLOUT: &str = "com.openfaas.federation.rollout";

pub const PICKER: &str = "com.openfaas.federation.picker";
pub const PRIVATE: &str = "com.openfaas.federation.private";

/// The annotations that a user may set.
pub const STEERING: [&str; 11] = [
    PICKER, PRIVATE, ROLLOUT, GATEWAY, COPIES, STRATEGY, IDEMPOTENT, REVISIONS, REVISION, ALIAS,
    CANARY,
];

/// Added to listings: the backends that hold the function.
pub const BACKENDS: &str = "com.openfaas.federation.backends";
/// Added to listings: the revision that the entry describes.
pub const SHOWN_REVISION: &str = "com.openfaas.federation.shown-revision";
/// Added to an outer federator's listings: the backends on which the last deploy is not ready.
pub const LAGS: &str = "com.openfaas.federation.lags";
/// Added by a provider that can tell: the last deploy does not take the calls yet. The value is
/// `starting`, or [`UPDATE_FAILED`] and the cause.
pub const UPDATE: &str = "com.openfaas.federation.update";
pub const UPDATE_FAILED: &str = "failed: ";
/// The first part of a stamp. Further parts add `.1`, `.2` and so on.
pub const STAMP: &str = "com.openfaas.federation.stamp";

/// Goes with every stamp, and says in the clear whose copy it is, for a reader who lacks the key.
pub const CLAIM: &str = "com.openfaas.federation.stamp-claim";

/// The claim of the federator that the user deployed to. An inner federator passes it on to any
/// federator below itself.
pub const TOP_CLAIM: &str = "com.openfaas.federation.stamp-top-claim";

/// Goes with the stamp to an inner federator. If a call carries the same voucher, the inner
/// federator believes the user that the call names.
pub const VOUCHER: &str = "com.openfaas.federation.stamp-voucher";

/// Whether this annotation is for the first federator that sees it, and for no other.
pub fn is_consumed(key: &str) -> bool {
    STEERING.contains(&key) && key != IDEMPOTENT
}

pub fn is_stamp(key: &str) -> bool {
    key.starts_with(STAMP)
}

/// Whether only a federator or a provider may write this key, so that a client's value is dropped.
pub fn is_reserved(key: &str) -> bool {
    is_stamp(key) || [BACKENDS, SHOWN_REVISION, LAGS, UPDATE].contains(&key)
}
