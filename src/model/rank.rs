//! The order of writes.

use std::fmt;

/// When a user wrote. The highest generation of a function wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Generation {
    pub millis: u64,
    /// Random, to break ties.
    pub write: u32,
}

impl Generation {
    /// Stamps past this are refused. It is the largest number that every JSON reader keeps exact.
    pub const MAX_MILLIS: u64 = 1 << 53;

    /// The generation of a new write. It is above `highest`, even if this machine's clock is slow.
    pub fn after(highest: Option<Self>, now_millis: u64, write: u32) -> Self {
        let next = highest.map_or(0, |highest| highest.millis.saturating_add(1));
        Self { millis: now_millis.max(next), write }
    }

    /// Reads `MILLIS-WRITE`: a decimal number, and a hexadecimal one.
    pub fn parse(text: &str) -> Option<Self> {
        let (millis, write) = text.split_once('-')?;
        Some(Self { millis: millis.parse().ok()?, write: u32::from_str_radix(write, 16).ok()? })
    }

    pub fn time(self) -> Option<jiff::Timestamp> {
        jiff::Timestamp::from_millisecond(self.millis.try_into().ok()?).ok()
    }

    /// The least generation above this one, so that no user's write falls between the two.
    pub fn next(self) -> Self {
        match self.write.checked_add(1) {
            Some(write) => Self { write, ..self },
            None => Self { millis: self.millis.saturating_add(1), write: 0 },
        }
    }
}

/// Writes what [`Generation::parse`] reads.
impl fmt::Display for Generation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{:08x}", self.millis, self.write)
    }
}

/// A generation, and how often it has been restamped with other backends since.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rank {
    pub generation: Generation,
    pub restamps: u32,
}

impl Rank {
    pub fn restamped(self) -> Self {
        Self { restamps: self.restamps.saturating_add(1), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_clock_still_outranks_what_it_has_seen() {
        let seen = Generation { millis: 5_000, write: u32::MAX };
        assert!(Generation::after(Some(seen), 1_000, 0) > seen);
        assert_eq!(Generation::after(Some(seen), 9_000, 0).millis, 9_000);
    }

    #[test]
    fn restamps_never_outrank_a_later_generation() {
        let rank = |millis| Rank { generation: Generation { millis, write: 0 }, restamps: 0 };
        assert!(rank(1).restamped() > rank(1));
        assert!(rank(1).restamped().restamped() < rank(2));
    }
}
