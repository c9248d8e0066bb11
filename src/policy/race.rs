//! The rules that stand in for compare-and-swap, which OpenFaaS lacks.
//!
//! They always hold. The simulation takes each out in turn, to show what it prevents.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Every silent backend is a possible holder.
    SilentMayHold,
    /// A background write waits for its cause to stand, then reads its evidence again.
    WaitAndReread,
    /// Only a strictly higher rank justifies deleting a copy.
    StrictlyOutrank,
    /// A user's write is checked one interval later.
    SecondLook,
}

#[cfg(not(test))]
impl Rule {
    pub fn holds(self) -> bool {
        true
    }
}

#[cfg(test)]
thread_local! {
    pub static TAKEN_OUT: std::cell::Cell<Option<Rule>> = const { std::cell::Cell::new(None) };
}

#[cfg(test)]
impl Rule {
    pub fn holds(self) -> bool {
        TAKEN_OUT.get() != Some(self)
    }
}
