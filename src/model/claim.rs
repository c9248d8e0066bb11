//! What a copy says of itself in the clear: whose copy it is, and of which deploy.
//!
//! Anyone who can deploy to a backend can write a claim. So a claim is read only by a federator
//! that cannot open the copy's stamp: one whose key is wrong, or an inner one.
//!
//! This is a stored format, which `docs/contributing/formats.md` describes.

use std::sync::Arc;

use super::{Generation, tag};
use crate::openfaas::{FunctionStatus, TextMap, annotation, name};

/// The function, revision and deploy that a copy says it is of. Nothing proves a claim true, but
/// its name and revision always give the slot in which the copy was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// The function's public name.
    pub name: Arc<str>,
    /// `None` while revisions are off.
    pub revision: Option<Arc<str>>,
    /// `None` if the claim was guessed from the copy's name.
    pub generation: Option<Generation>,
}

impl Claim {
    /// The value of [`annotation::CLAIM`]: `NAME:REVISION:MILLIS-WRITE`.
    pub fn text(name: &str, revision: Option<&str>, generation: Generation) -> String {
        format!("{name}:{}:{generation}", revision.unwrap_or_default())
    }

    /// `None` unless the text is a claim whose name and revision give `slot`.
    pub fn parse(text: &str, slot: &str) -> Option<Self> {
        let (name, rest) = text.split_once(':')?;
        let (revision, generation) = rest.split_once(':')?;
        let revision = if revision.is_empty() { None } else { Some(revision) };
        let generation = Generation::parse(generation)?;
        let is_sound = fits(name, revision, slot) && generation.millis < Generation::MAX_MILLIS;
        is_sound.then(|| Self {
            name: name.into(),
            revision: revision.map(Into::into),
            generation: Some(generation),
        })
    }

    /// The claim of the federator that the user deployed to, among an outer stamp's annotations.
    pub fn at_the_top(outer: &TextMap, slot: &str) -> Option<Self> {
        Self::parse(Self::top_text(outer)?, slot)
    }

    pub fn top_text(outer: &TextMap) -> Option<&String> {
        outer.get(annotation::TOP_CLAIM).or_else(|| outer.get(annotation::CLAIM))
    }

    /// For a copy that bears no claim. The slot `shop-1-0-0` with the image `shop:1.0.0` is taken
    /// for a revision of `shop`. Any other slot is taken for a function of its own name.
    pub fn guess(status: &FunctionStatus) -> Self {
        let slot = status.name.as_str();
        let revision = match status.annotations.get(annotation::REVISION) {
            Some(annotated) => annotated.trim().into(),
            None => tag::of_image(&status.image),
        };
        let mut prefixes = slot.match_indices('-').map(|(dash, _)| &slot[..dash]);
        match prefixes.find(|name| fits(name, Some(&revision), slot)) {
            Some(name) => {
                Self { name: name.into(), revision: Some(revision.into()), generation: None }
            }
            None => Self { name: slot.into(), revision: None, generation: None },
        }
    }
}

/// Whether this revision of this function lives in `slot`. Both reach headers, labels and paths.
fn fits(name: &str, revision: Option<&str>, slot: &str) -> bool {
    name::is_routable(name)
        && revision.is_none_or(tag::is_revision)
        && tag::slot(name, revision) == slot
}
