//! How large a document may grow as its aliases are expanded.

pub const MAX_VALUES: usize = 500_000;
pub const MAX_ALIASED_VALUES: usize = 100_000;
pub const MAX_DEPTH: usize = 32;
pub const MAX_EXPANDED_BYTES: usize = 16 << 20;
/// A team's manifests have one for each object, and may have empty ones between them.
pub const MAX_DOCUMENTS: usize = 10_000;
