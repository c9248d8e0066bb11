//! Where a function goes: its namespace, its fence, and the backends that get a copy.
//!
//! A deploy passes through these files:
//!
//! | File | What it decides |
//! |---|---|
//! | `vet`, `bounds` | Whether the request is well formed, and small enough |
//! | `namespace` | The function's namespace |
//! | `admit`, `error` | Whether this user may deploy it, or why not |
//! | `naming` | Which revision it makes, and whether that is rolled out |
//! | `fence`, `constraint` | The backends that it may be on |
//! | `place` | Which of those backends get a copy. The reconciler asks this too |
//! | `refusers` | Which backends to write to first |
//! | `overrides`, `nesting` | What each backend is sent |
//!
//! `homecoming` and `privacy` deal with a deploy that cannot see every backend. `scale` spreads
//! replicas over copies. `changes` says what a deploy would change in a running copy.

pub mod admit;
mod bounds;
pub mod changes;
pub mod constraint;
mod error;
pub mod fence;
pub mod homecoming;
pub mod namespace;
pub mod naming;
pub mod nesting;
pub mod overrides;
pub mod place;
pub mod privacy;
pub mod refusers;
pub mod scale;
mod vet;

pub use error::AdmitError;
pub use vet::{check_has_users, check_origins, vet, vet_form};
