//! What lives where, as plain data: copies, stamps, tombstones and the snapshot. No I/O.

mod copy;
mod function;
mod keys;
mod layout;
mod ledger;
mod rank;
mod shelf;
mod site;
mod snapshot;
pub mod stamp;
pub mod tag;
mod tombstone;

pub use copy::{Copy, Location, Mark, Readiness};
pub use function::{
    Conflict, Family, Fence, Function, Grave, Held, Releases, Revision, Revisions, Routing,
    Sighting, Split, Standing, Subject, Target, Targets,
};
pub use keys::Keys;
pub use layout::Layout;
pub use ledger::Ledger;
pub use rank::{Generation, Rank};
pub use shelf::{Listing, Moment, Secrets};
pub use site::{Kind, Provider, Site, Sites, Space};
pub use snapshot::Snapshot;
pub use stamp::{Origin, Stamp};
pub use tombstone::Tombstone;

/// A digest that tells whether bytes have changed. It holds within one process only.
pub fn digest(value: impl std::hash::Hash) -> u64 {
    use std::hash::BuildHasher;
    static STATE: std::sync::LazyLock<foldhash::quality::RandomState> =
        std::sync::LazyLock::new(Default::default);
    STATE.hash_one(value)
}
