//! What lives where, as plain data, and the stored formats. No I/O, and no caches.

mod backend;
mod digest;
mod evidence;
mod function;
mod instance;
mod keyring;
mod layout;
mod observations;
mod rank;
mod snapshot;
pub mod stamp;
pub mod tag;
mod tombstone;

pub use backend::{BackendState, BackendStates, NamespaceState, Platform, Provider, Usage};
pub use digest::digest;
pub use evidence::Evidence;
pub use function::{
    Conflict, Duty, Fence, Function, InstanceState, InstanceStates, InstanceStatus, PlacementInput,
    Revision, RevisionTable, Revisions, Routing, TrafficSplit,
};
pub use instance::{BackendNamespace, Instance, Readiness};
pub use keyring::Keyring;
pub use layout::Layout;
pub use observations::{Observations, Secrets, StoredTombstone};
pub use rank::{Generation, Rank};
pub use snapshot::Snapshot;
pub use stamp::{Origin, Stamp, StampState};
pub use tombstone::Tombstone;
