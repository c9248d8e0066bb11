//! Where a function goes: its namespace, its fence, and the backends that get a copy.

pub mod admit;
mod bounds;
pub mod constraint;
mod error;
pub mod fence;
pub mod homecoming;
pub mod namespace;
pub mod nesting;
pub mod overrides;
pub mod place;
mod privacy;
pub mod refusers;
pub mod scale;
mod vet;

pub use error::AdmitError;
pub use vet::vet;
