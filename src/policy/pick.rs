//! Picks the backends, inside a fence, that should hold a copy.

use std::sync::Arc;

use super::race::Rule;
use crate::config::{Backend, BackendName, Config, Copies};
use crate::model::{Fence, Sites, Subject};

/// Why a backend inside the fence gets no copy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Pass {
    #[error("it is draining")]
    Draining,
    #[error("it is full: max_functions is {0}")]
    Functions(u32),
    #[error("it is full: the function would take it past max_memory")]
    Memory,
    #[error("the function is larger than its max_function_memory")]
    TooLarge,
    #[error("it is full by its own quota")]
    Refused,
    #[error("it has no namespace {0}, or forbids it")]
    Namespace(Arc<str>),
    #[error("it is not answering")]
    Silent,
    #[error("there are enough copies without it")]
    Enough,
}

pub struct Ask<'a> {
    pub subject: &'a Subject,
    pub fence: &'a Fence,
    /// Where the last write wanted copies.
    pub intended: &'a [BackendName],
    /// Where copies were last seen.
    pub holders: &'a [BackendName],
    /// The backends that have said that they are full.
    pub refused: &'a [BackendName],
    pub is_background: bool,
}

#[derive(Debug, Default)]
pub struct Pick {
    /// In the fence's order.
    pub wanted: Vec<BackendName>,
    pub passed: Vec<(BackendName, Pass)>,
}

/// A backend's claim to a copy, the strongest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Intended,
    Holds,
    /// It is silent, so it may hold a copy. Making another would let an outage move a function.
    MayHold,
    HasRoom,
    Silent,
}

/// A backend that `sites` does not know counts as empty and answering.
pub fn pick(config: &Config, sites: &Sites, ask: &Ask<'_>) -> Pick {
    let mut passed = Vec::new();
    let mut claims = Vec::new();
    for backend in ask.fence.backends.iter().filter_map(|name| config.backend(name)) {
        match claim(backend, sites, ask) {
            Ok(claim) => claims.push((claim, claims.len(), backend.name.clone())),
            Err(pass) => passed.push((backend.name.clone(), pass)),
        }
    }
    if let Copies::Count(count) = ask.fence.copies {
        claims.sort();
        for (claim, _, name) in claims.split_off(count.min(claims.len())) {
            passed.push((name, if claim == Claim::Silent { Pass::Silent } else { Pass::Enough }));
        }
        claims.sort_by_key(|(_, position, _)| *position);
    }
    Pick { wanted: claims.into_iter().map(|(_, _, name)| name).collect(), passed }
}

fn claim(backend: &Backend, sites: &Sites, ask: &Ask<'_>) -> Result<Claim, Pass> {
    let (name, namespace) = (&backend.name, &ask.subject.id.namespace);
    let (holds, is_intended) = (ask.holders.contains(name), ask.intended.contains(name));
    let is_silent = sites.is_silent(name, namespace);
    let stays = holds || is_intended && is_silent;
    let is_too_large = backend.max_function_memory.is_some_and(|max| ask.subject.peak_memory > max);

    if ask.refused.contains(name) {
        return Err(Pass::Refused);
    } else if is_too_large && !(stays && ask.is_background) {
        return Err(Pass::TooLarge);
    } else if !stays {
        room(backend, sites, ask.subject)?;
    }
    Ok(match is_silent {
        _ if is_intended => Claim::Intended,
        _ if holds => Claim::Holds,
        false => Claim::HasRoom,
        true if ask.is_background && Rule::SilentMayHold.holds() => Claim::MayHold,
        true => Claim::Silent,
    })
}

/// Whether a backend can take one more function.
fn room(backend: &Backend, sites: &Sites, subject: &Subject) -> Result<(), Pass> {
    let site = sites.get(&backend.name);
    let (functions, memory) = site.map_or((0, 0), |site| (site.functions, site.memory));
    if site.is_some_and(|site| site.lacks(&subject.id.namespace)) {
        Err(Pass::Namespace(subject.id.namespace.clone()))
    } else if backend.drain {
        Err(Pass::Draining)
    } else if let Some(max) = backend.max_functions.filter(|max| functions >= *max as usize) {
        Err(Pass::Functions(max))
    } else if backend.max_memory.is_some_and(|max| memory.saturating_add(subject.memory) > max) {
        Err(Pass::Memory)
    } else {
        Ok(())
    }
}
