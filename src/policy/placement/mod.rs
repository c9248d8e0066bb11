//! Where a function goes: its namespace, its fence, and the backends that get a copy.

pub mod admit;
mod bounds;
pub mod constraint;
pub mod fence;
pub mod namespace;
pub mod place;
pub mod scale;
