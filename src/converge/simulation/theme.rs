//! What a schedule has besides the usual events.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Theme {
    Usual,
    /// The route with the backends is a team's, which a federator may start without.
    Teams,
    Rollouts,
    Regions,
    /// In place of them.
    Duel(Duel),
}

/// Whom a user's write meets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duel {
    Repair,
    Intruder,
    Sleeper,
}

impl Theme {
    pub fn of(seed: u64) -> Self {
        match seed % 8 {
            4 => Self::Teams,
            5 => Self::Rollouts,
            6 => Self::Regions,
            7 => Self::Duel(match seed / 8 % 4 {
                1 => Duel::Intruder,
                3 => Duel::Sleeper,
                _ => Duel::Repair,
            }),
            _ => Self::Usual,
        }
    }
}
