//! The writes to one function, and what a caller may therefore see of it.

use std::time::Instant;

/// The image's tag, or `None` while the function is removed.
pub type Version = Option<usize>;

#[derive(Debug)]
struct Write {
    version: Version,
    /// `None` while it is under way, or if it failed. A write that failed may still take effect.
    accepted: Option<Instant>,
}

#[derive(Debug)]
pub struct History(Vec<Write>);

impl Default for History {
    fn default() -> Self {
        Self(vec![Write { version: None, accepted: Some(Instant::now()) }])
    }
}

impl History {
    pub fn begin(&mut self, is_removal: bool) -> Version {
        let version = (!is_removal).then_some(self.0.len());
        self.0.push(Write { version, accepted: None });
        version
    }

    pub fn accept(&mut self) {
        self.0.last_mut().unwrap().accepted = Some(Instant::now());
    }

    /// The last write that was accepted before `moment`, and all that came after it.
    pub fn since(&self, moment: Instant) -> Vec<Version> {
        let stands = |write: &Write| write.accepted.is_some_and(|at| at <= moment);
        let first = self.0.iter().rposition(stands).unwrap_or(0);
        self.0[first..].iter().map(|write| write.version).collect()
    }
}
