//! What lives where, as plain data, and the stored formats. No I/O, and no caches.
//!
//! | About | Files |
//! |---|---|
//! | All that is known | `snapshot`; `evidence` and `knowledge` say how far to trust it |
//! | A backend | `backend`, `platform`, `layout` (its namespaces) and `secrets` |
//! | What backends show | `instance` is one copy; `observations` are all those of one function; `lag` is one that is late |
//! | What is derived from that | `function`, `revision`, `release`, `table`, `placement`, `call_policy` |
//! | What a copy stores | `stamp`, `claim`, `rank` (the order of writes) and `tag` (its slot) |
//! | Marks | `mark` is the fact, and `mark_name` the signed name that stores it |
//! | Backups | `backup` is the content, and `backup_file` adds the version and the checksum |
//! | Nesting | `inner` is a backend's own federation; `outer` keeps an outer federator's marks |
//! | Calls | `outcome` is how one attempt has ended |
//! | Keys and digests | `keyring` and `digest` |
//!
//! Start with `snapshot`, and then read `function`.

mod backend;
mod backup;
mod backup_file;
mod call_policy;
mod claim;
mod digest;
mod evidence;
mod function;
mod inner;
mod instance;
mod keyring;
mod knowledge;
mod lag;
mod layout;
mod mark;
mod mark_name;
mod observations;
mod outcome;
pub mod outer;
mod placement;
mod platform;
mod rank;
mod release;
mod revision;
mod secrets;
mod snapshot;
pub mod stamp;
mod table;
pub mod tag;

pub use backend::{BackendState, BackendStates, NamespaceState, Usage};
pub use backup::{
    Backup, LeftOut, Omission, SavedFunction, SavedRelease, SavedRevision, SavedSecret,
};
pub use backup_file::BackupError;
pub use call_policy::{CallPolicy, Stop};
pub use claim::Claim;
pub use digest::digest;
pub use evidence::Evidence;
pub use function::{Function, Holdings, KnownMark, Revisions};
pub use inner::{Health, InnerBackend, InnerFederation};
pub use instance::{BackendNamespace, BareTarget, Instance, Readiness};
pub use keyring::{KeyId, Keyring, UsedKey};
pub use knowledge::Knowledge;
pub use lag::{Lag, LagCause};
pub use layout::Layout;
pub use mark::{Fact, Mark, ReleaseStep, SecretWrite};
pub use mark_name::StoredMark;
pub use observations::Observations;
pub use outcome::{Doubt, Failure, Misstep, Outcome, OutcomeKind, Party, Run};
pub use placement::{Fence, PlacementInput};
pub use platform::{Capabilities, Platform, Provider, SMALL_BODY_BYTES};
pub use rank::{Generation, Rank};
pub use release::{Career, Counts, Role, RoleName, Trial, TrialKind, Withdrawal};
pub use revision::{
    Conflict, Duty, InstanceState, InstanceStates, InstanceStatus, Post, Posts, Revision, Routing,
    Slot,
};
pub use secrets::{SecretMarks, SecretNames, SecretStore, UnverifiedMarks, secret_marks};
pub use snapshot::Snapshot;
pub use stamp::{Origin, Stamp, StampState};
pub use table::{RevisionTable, TrafficSplit};
