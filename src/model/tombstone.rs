//! The tombstone: a secret whose name says which function was removed, and when.
//!
//! This is a stored format, which `docs/formats.md` describes.

use std::sync::Arc;

use super::{Generation, Instance, Keyring};
use crate::openfaas::{FunctionId, name};

const PREFIX: &str = "faas-federated-tombstone";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tombstone {
    pub function: FunctionId,
    /// The one revision that went, by its name on the backends. `None` if all did.
    pub slot: Option<Arc<str>>,
    pub generation: Generation,
    /// The secret's name.
    pub secret: Arc<str>,
}

impl Tombstone {
    /// Backends refuse an empty secret.
    pub const VALUE: &str = "removed";

    /// Whether a secret of this name is the federation's, authentic or not.
    pub fn reserves(secret: &str) -> bool {
        secret.get(..PREFIX.len()).is_some_and(|start| start.eq_ignore_ascii_case(PREFIX))
    }

    /// `None` without a key, or for a name that cannot be part of a secret's.
    pub fn new(
        function: &FunctionId,
        slot: Option<&str>,
        generation: Generation,
        keys: &Keyring,
    ) -> Option<Self> {
        if !name::is_label(&function.name) || !slot.is_none_or(name::is_label) {
            return None;
        }
        let revision = slot.map(|slot| format!(".{slot}")).unwrap_or_default();
        let Generation { millis, write } = generation;
        let claim = format!("{PREFIX}.v1.{}{revision}.{millis}-{write:08x}", function.name);
        let signature = keys.sign(&message(&function.namespace, &claim))?;
        let secret = format!("{claim}.{signature}").into();
        Some(Self { function: function.clone(), slot: slot.map(Arc::from), generation, secret })
    }

    /// `None` unless one of the keys signed this name for this namespace.
    pub fn read(namespace: &Arc<str>, secret: &str, keys: &Keyring) -> Option<Self> {
        let (claim, signature) = secret.rsplit_once('.')?;
        let (subject, generation) =
            claim.strip_prefix(PREFIX)?.strip_prefix(".v1.")?.rsplit_once('.')?;
        let (millis, write) = generation.split_once('-')?;
        let generation = Generation {
            millis: millis.parse().ok()?,
            write: u32::from_str_radix(write, 16).ok()?,
        };
        let (function, slot) = match subject.split_once('.') {
            Some((function, slot)) => (function, Some(slot.into())),
            None => (subject, None),
        };
        keys.verify(&message(namespace, claim), signature).then(|| Self {
            function: FunctionId::new(namespace.clone(), function),
            slot,
            generation,
            secret: secret.into(),
        })
    }

    pub fn hides(&self, instance: &Instance) -> bool {
        instance.generation().is_some_and(|generation| self.covers(&instance.name, generation))
            && instance.function() == self.function
    }

    /// Whether it strictly outranks a copy of its function.
    pub fn covers(&self, slot: &str, generation: Generation) -> bool {
        generation < self.generation && self.slot.as_deref().is_none_or(|own| own == slot)
    }
}

fn message(namespace: &str, claim: &str) -> String {
    format!("{namespace}/{claim}")
}
