//! An entry of `releases`.

use std::collections::BTreeMap;

/// Which revisions of a function take its calls.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Release {
    pub current: Option<Shares>,
    pub aliases: BTreeMap<String, Shares>,
}

/// Revisions and their weights, in the file's order. At least one weight is above 0.
pub type Shares = Vec<(String, u32)>;
