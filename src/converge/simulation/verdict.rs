//! Judges the backends after healing, by what users were told. It uses none of the policy's code.

use tokio::time::Instant;

use super::network::{BACKENDS, State};
use super::routing_file::{FUNCTION, File, SKEW};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Accepted,
    /// It said that nothing changed.
    Refused,
    /// It failed part of the way, or its federator died. It may or may not take effect.
    Unknown,
}

/// A user's deploy or removal.
pub struct Operation {
    /// `None` for a removal.
    image: Option<String>,
    named: Option<Vec<&'static str>>,
    began: Instant,
    ended: Option<(Instant, Ending)>,
}

impl Operation {
    pub fn begin(image: Option<String>, named: Option<Vec<&'static str>>) -> Self {
        Self { image, named, began: Instant::now(), ended: None }
    }

    pub fn end(&mut self, ending: Ending) {
        self.ended = Some((Instant::now(), ending));
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_some()
    }

    pub fn lose_federator(&mut self) {
        self.ended.get_or_insert((Instant::now(), Ending::Unknown));
    }

    fn ending(&self) -> Option<Ending> {
        self.ended.map(|(_, ending)| ending)
    }
}

pub fn of(state: &State, operations: &[Operation], file: &File) -> Result<(), String> {
    let accepted = operations.iter().filter(|one| one.ending() == Some(Ending::Accepted));
    let last_accepted = accepted.map(|one| one.began).max();
    // Operations that overlap may take effect in either order.
    let may_be_last = |one: &&Operation| {
        one.ended.is_some_and(|(at, ending)| {
            ending != Ending::Refused && Some(at + SKEW) >= last_accepted
        })
    };
    let held = state.clusters.each_ref().map(|cluster| cluster.image(FUNCTION));
    let is_empty = held.iter().all(Option::is_none);
    let explains = |one: &Operation| match &one.image {
        Some(image) => is_deployed(&held, image, one.named.as_deref(), file),
        None => is_empty,
    };
    let candidates = || operations.iter().filter(may_be_last);
    if !(candidates().any(explains) || is_empty && last_accepted.is_none()) {
        let wanted: Vec<_> =
            candidates().map(|one| one.image.as_deref().unwrap_or("removal")).collect();
        return Err(format!("{BACKENDS:?} hold {held:?}, but the last write is one of {wanted:?}"));
    }
    match state.clusters.iter().flat_map(|cluster| &cluster.secrets).next() {
        Some(tombstone) => Err(format!("a tombstone is left: {tombstone}")),
        None => Ok(()),
    }
}

fn is_deployed(held: &[Option<&str>], image: &str, named: Option<&[&str]>, file: &File) -> bool {
    let is_allowed =
        |name: &str| file.backends.contains(&name) && named.is_none_or(|own| own.contains(&name));
    let allowed = BACKENDS.into_iter().filter(|name| is_allowed(name)).count();
    let wanted = file.copies.unwrap_or(allowed).min(allowed);
    let copies = || BACKENDS.into_iter().zip(held).filter_map(|(name, own)| Some((name, (*own)?)));
    let inside = copies().filter(|(name, own)| is_allowed(name) && *own == image).count();
    match (allowed, file.prunes) {
        // The file allows it nowhere, so it stays where it is.
        (0, _) => copies().any(|(_, own)| own == image),
        (_, true) => inside == wanted && copies().count() == wanted,
        (_, false) => inside >= wanted,
    }
}
