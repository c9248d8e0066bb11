//! An entry of `releases`.

use std::collections::BTreeMap;

/// Which revisions of a function take its calls.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Release {
    pub current: Option<Shares>,
    pub aliases: BTreeMap<String, Shares>,
}

impl Release {
    /// The revisions that it names, each after the name that it is pinned under.
    pub fn pins(&self) -> impl Iterator<Item = (&str, &str)> {
        let current = self.current.iter().map(|shares| ("current", shares));
        let aliases = self.aliases.iter().map(|(alias, shares)| (alias.as_str(), shares));
        current
            .chain(aliases)
            .flat_map(|(name, shares)| shares.iter().map(move |(tag, _)| (name, tag.as_str())))
    }
}

/// Revisions and their weights, in the file's order. At least one weight is above 0.
pub type Shares = Vec<(String, u32)>;
