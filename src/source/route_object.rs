//! A `FederationRoute` object, and the status that federators give it.
//!
//! The status is a stored format, which `docs/contributing/formats.md` describes.

use std::collections::BTreeMap;
use std::sync::Arc;

pub const GROUP: &str = "federation.openfaas.com";
pub const VERSION: &str = "v1alpha1";
pub const KIND: &str = "FederationRoute";
pub const PLURAL: &str = "federationroutes";

/// The parts of a `FederationRoute` that a load needs. The watch of its namespace makes it.
#[derive(Clone, Debug, Default)]
pub struct RouteObject {
    pub uid: Arc<str>,
    pub generation: i64,
    /// As JSON.
    pub spec: Arc<str>,
    pub past: Past,
}

/// What an object's status says of its earlier versions.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(not(feature = "kubernetes"), allow(dead_code))]
pub enum Past {
    /// The status has no record, or its record may have missed a version.
    #[default]
    Unrecorded,
    NeverAccepted,
    /// This is the last version that was accepted.
    Accepted {
        generation: i64,
        spec: Arc<str>,
    },
}

/// What has been seen of some Kubernetes objects.
#[derive(Debug)]
pub struct Listing<T> {
    /// By name. `None` until they have been listed.
    pub objects: Option<BTreeMap<Arc<str>, T>>,
    /// Why they may be out of date.
    pub trouble: Option<String>,
}

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Self { objects: None, trouble: None }
    }
}
