//! What a schedule has besides the usual events.

/// Which features a schedule dwells on. The seed decides it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Theme {
    Usual,
    /// The route with the backends is a team's, which a federator may start without.
    Teams,
    Rollouts,
    Regions,
    /// One fixed race, in place of the usual events.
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
