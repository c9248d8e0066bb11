//! What a schedule has besides the usual events.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Theme {
    Usual,
    /// The route with the backends is a team's, which a federator may start without.
    Teams,
    Rollouts,
    Regions,
    /// In place of them.
    Duel,
}

impl Theme {
    pub fn of(seed: u64) -> Self {
        match seed % 8 {
            4 => Self::Teams,
            5 => Self::Rollouts,
            6 => Self::Regions,
            7 => Self::Duel,
            _ => Self::Usual,
        }
    }
}
