//! A mark as it is kept: the signed name of a hidden secret.
//!
//! This is a stored format, which `docs/contributing/formats.md` describes.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::mark::BackendDigest;
use super::{
    BackendNamespace, Counts, Fact, Generation, Keyring, Mark, ReleaseStep, SecretWrite, UsedKey,
    Withdrawal,
};
use crate::config::BackendName;
use crate::openfaas::FunctionId;
use crate::openfaas::name::{self, MARK_PREFIX};

/// What Kubernetes allows for a secret's name, less a dot and the signature.
const MAX_UNSIGNED_NAME: usize = 253 - 33;
const BACKEND_DIGITS: usize = 8;
/// A serial starts with one digit, and may grow by this many.
const SERIAL_GROWTH: usize = 4;
const ALL_BACKENDS: &str = "all";

/// A mark on one backend, whose signature one of the keys has made.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoredMark {
    pub mark: Mark,
    pub location: BackendNamespace,
    /// The secret's name.
    pub secret: Arc<str>,
    pub key: UsedKey,
    /// Whether the backend is a federator, and some of its clusters lack the mark.
    pub is_partial: bool,
}

impl StoredMark {
    /// `None` if the mark has no [name](Mark::unsigned_name).
    pub fn sign(mark: &Mark, location: &BackendNamespace, keys: &Keyring) -> Option<Self> {
        let unsigned_name = mark.unsigned_name()?;
        let signature = keys.sign(&signed_text(&location.namespace, &unsigned_name));
        let secret = format!("{unsigned_name}.{signature}").into();
        Some(Self {
            mark: mark.clone(),
            location: location.clone(),
            secret,
            key: keys.first(),
            is_partial: false,
        })
    }

    /// The same mark, after its backend has been given this name.
    pub fn on_backend(&self, backend: &BackendName) -> Self {
        Self { location: self.location.on_backend(backend), ..self.clone() }
    }

    /// `None` unless one of the keys signed this name for this namespace, and its kind is known.
    pub fn read(location: &BackendNamespace, secret: &str, keys: &Keyring) -> Option<Self> {
        let (unsigned_name, signature) = secret.rsplit_once('.')?;
        let mark = Mark::parse(&location.namespace, unsigned_name)?;
        let key = keys.signer(&signed_text(&location.namespace, unsigned_name), signature)?;
        Some(Self {
            mark,
            location: location.clone(),
            secret: secret.into(),
            key,
            is_partial: false,
        })
    }
}

impl Mark {
    /// What a secret's name says as the mark of a release or a secret, whoever has signed it.
    pub fn unverified(namespace: &Arc<str>, secret: &str) -> Option<Self> {
        let (unsigned_name, _) = secret.rsplit_once('.')?;
        let mark = Self::parse(namespace, unsigned_name)?;
        matches!(mark.fact, Fact::Release { .. } | Fact::Secret { .. }).then_some(mark)
    }

    /// The marks that a user with this grant of backends may write. `None` grants every backend.
    pub fn within<'a>(
        self,
        granted: Option<impl IntoIterator<Item = &'a BackendName>>,
    ) -> Vec<Self> {
        match granted {
            Some(backends) => self.limited_to(backends),
            None => vec![self],
        }
    }

    /// The same fact for some backends only, in as many marks as the backends' names need.
    pub fn limited_to<'a>(self, backends: impl IntoIterator<Item = &'a BackendName>) -> Vec<Self> {
        let digests: BTreeSet<BackendDigest> =
            backends.into_iter().map(|name| BackendDigest::of(name)).collect();
        let digests = Vec::from_iter(digests);
        let limited = |part: &[BackendDigest]| Self {
            backends: Some(part.iter().copied().collect()),
            ..self.clone()
        };
        let for_serial = if self.serial().is_some() { SERIAL_GROWTH } else { 0 };
        let for_inner_federators = 3 * super::outer::WRAPPING_BYTES;
        let taken = limited(&[]).text().len() + for_serial + for_inner_federators;
        let room = MAX_UNSIGNED_NAME.saturating_sub(taken).min(name::MAX_LABEL);
        let backends_per_mark = (room / BACKEND_DIGITS).max(1);
        digests.chunks(backends_per_mark).map(limited).collect()
    }

    /// The secret's name without its signature. `None` if the mark cannot be written as one.
    pub fn unsigned_name(&self) -> Option<String> {
        let has_labels =
            name::is_label(self.subject()) && self.slot().is_none_or(|slot| name::is_label(slot));
        let has_backends = match &self.backends {
            Some(backends) => !backends.is_empty(),
            // The format has no move from every backend.
            None => !self.is_move(),
        };
        let text = self.text();
        (has_labels && has_backends && text.len() <= MAX_UNSIGNED_NAME).then_some(text)
    }

    fn text(&self) -> String {
        let kind = kind_text(&self.fact);
        let slot = self.slot().map(|slot| format!(".{slot}")).unwrap_or_default();
        let (subject, generation) = (self.subject(), self.generation);
        let backends = self.backends.as_ref().map(backends_text);
        if let Fact::Expired { since, .. } = self.fact {
            let backends = backends.as_deref().unwrap_or(ALL_BACKENDS);
            return format!("{MARK_PREFIX}.v4.{kind}.{subject}.{since}.{generation}.{backends}");
        }
        let about = format!("{subject}{slot}.{generation}");
        match (self.serial(), backends) {
            (None, None) => format!("{MARK_PREFIX}.v1.{about}"),
            (None, Some(backends)) => format!("{MARK_PREFIX}.v2.{kind}.{about}.{backends}"),
            (Some(serial), backends) => {
                let backends = backends.as_deref().unwrap_or(ALL_BACKENDS);
                format!("{MARK_PREFIX}.v3.{kind}.{about}-{serial}.{backends}")
            }
        }
    }

    fn parse(namespace: &Arc<str>, unsigned_name: &str) -> Option<Self> {
        let after_prefix = unsigned_name.strip_prefix(MARK_PREFIX)?.strip_prefix('.')?;
        let parts: Vec<&str> = after_prefix.split('.').collect();
        let (fact, generation, backends) = match parts[..] {
            ["v1", ref about @ .., generation] => {
                (parse_copies_fact(namespace, "removed", about)?, generation, None)
            }
            ["v2", kind, ref about @ .., generation, backends] => {
                let fact = parse_copies_fact(namespace, kind, about)?;
                (fact, generation, Some(parse_backends(backends)?))
            }
            ["v3", kind, ref about @ .., rank, backends] => {
                let (generation, serial) = rank.rsplit_once('-')?;
                let fact = parse_serial_fact(namespace, kind, about, serial.parse().ok()?)?;
                (fact, generation, parse_backends_or_all(backends)?)
            }
            ["v4", "expired", name, since, generation, backends] => {
                let function = FunctionId::new(namespace.clone(), name);
                let fact = Fact::Expired { function, since: Generation::parse(since)? };
                (fact, generation, parse_backends_or_all(backends)?)
            }
            _ => return None,
        };
        Some(Self { fact, generation: Generation::parse(generation)?, backends })
    }
}

fn kind_text(fact: &Fact) -> String {
    match fact {
        Fact::Removed { .. } => "removed".into(),
        Fact::Expired { .. } => "expired".into(),
        Fact::Moved { .. } => "moved".into(),
        Fact::Secret { write: SecretWrite::Begun, .. } => "begun".into(),
        Fact::Release { step, .. } => step_text(*step),
        Fact::Secret { write: SecretWrite::Set, .. } => "set".into(),
        Fact::Secret { write: SecretWrite::SetFromFile(fingerprint), .. } => {
            format!("set-{fingerprint:016x}")
        }
        Fact::Secret { write: SecretWrite::Unset, .. } => "unset".into(),
    }
}

/// The KIND of a release's mark. A backup stores it too.
pub fn step_text(step: ReleaseStep) -> String {
    let withdrawal = match step {
        ReleaseStep::Share(share) => return format!("share-{share}"),
        ReleaseStep::Replaced => return "replaced".into(),
        ReleaseStep::Current => return "current".into(),
        ReleaseStep::Withdrawn(withdrawal) => withdrawal,
    };
    let counts = |canary: Counts, current: Counts| {
        format!("{}-{}-{}-{}", canary.failed, canary.calls, current.failed, current.calls)
    };
    match withdrawal {
        Withdrawal::Unready => "unready".into(),
        Withdrawal::Untested => "untested".into(),
        Withdrawal::FailsKey => "sticky".into(),
        Withdrawal::Slow { canary, current } => format!("slow-{canary}-{current}"),
        Withdrawal::Declines { canary, current } => format!("4xx-{}", counts(canary, current)),
        Withdrawal::Errors { canary, current } => format!("errors-{}", counts(canary, current)),
        Withdrawal::Rollback => "rollback".into(),
    }
}

fn backends_text(backends: &BTreeSet<BackendDigest>) -> String {
    backends.iter().map(|BackendDigest(digest)| format!("{digest:08x}")).collect()
}

/// A fact of version 1 or 2. `about` is the function's name, and perhaps a slot.
fn parse_copies_fact(namespace: &Arc<str>, kind: &str, about: &[&str]) -> Option<Fact> {
    let (name, slot) = match *about {
        [name] => (name, None),
        [name, slot] => (name, Some(slot.into())),
        _ => return None,
    };
    let function = FunctionId::new(namespace.clone(), name);
    match kind {
        "removed" => Some(Fact::Removed { function, slot }),
        "moved" => Some(Fact::Moved { function, slot }),
        _ => None,
    }
}

/// A fact of version 3. `about` is a secret's subject, or a function's name and a slot.
fn parse_serial_fact(
    namespace: &Arc<str>,
    kind: &str,
    about: &[&str],
    serial: u16,
) -> Option<Fact> {
    match *about {
        [subject] => {
            Some(Fact::Secret { subject: subject.into(), write: parse_write(kind)?, serial })
        }
        [name, slot] => {
            let function = FunctionId::new(namespace.clone(), name);
            Some(Fact::Release { function, step: parse_step(kind)?, slot: slot.into(), serial })
        }
        _ => None,
    }
}

/// Reads what [`step_text`] writes.
pub fn parse_step(kind: &str) -> Option<ReleaseStep> {
    let words: Vec<&str> = kind.split('-').collect();
    let counts = |failed: &str, calls: &str| {
        Some(Counts { failed: failed.parse().ok()?, calls: calls.parse().ok()? })
    };
    let withdrawal = match words[..] {
        ["share", share] => return Some(ReleaseStep::Share(share.parse().ok()?)),
        ["replaced"] => return Some(ReleaseStep::Replaced),
        ["current"] => return Some(ReleaseStep::Current),
        ["unready"] => Withdrawal::Unready,
        ["untested"] => Withdrawal::Untested,
        ["sticky"] => Withdrawal::FailsKey,
        ["slow", canary, current] => {
            Withdrawal::Slow { canary: canary.parse().ok()?, current: current.parse().ok()? }
        }
        [kind, canary_failed, canary_calls, current_failed, current_calls] => {
            let canary = counts(canary_failed, canary_calls)?;
            let current = counts(current_failed, current_calls)?;
            match kind {
                "4xx" => Withdrawal::Declines { canary, current },
                "errors" => Withdrawal::Errors { canary, current },
                _ => return None,
            }
        }
        ["rollback"] => Withdrawal::Rollback,
        _ => return None,
    };
    Some(ReleaseStep::Withdrawn(withdrawal))
}

fn parse_write(kind: &str) -> Option<SecretWrite> {
    let words: Vec<&str> = kind.split('-').collect();
    match words[..] {
        ["begun"] => Some(SecretWrite::Begun),
        ["set"] => Some(SecretWrite::Set),
        ["set", digits] => u64::from_str_radix(digits, 16).ok().map(SecretWrite::SetFromFile),
        ["unset"] => Some(SecretWrite::Unset),
        _ => None,
    }
}

/// The outer `None` stands for a malformed text, and the inner one for all backends.
fn parse_backends_or_all(text: &str) -> Option<Option<BTreeSet<BackendDigest>>> {
    if text == ALL_BACKENDS { Some(None) } else { parse_backends(text).map(Some) }
}

fn parse_backends(text: &str) -> Option<BTreeSet<BackendDigest>> {
    let digest = |chunk: &[u8]| {
        let digits = str::from_utf8(chunk).ok().filter(|digits| digits.len() == BACKEND_DIGITS)?;
        u32::from_str_radix(digits, 16).ok().map(BackendDigest)
    };
    text.as_bytes().chunks(BACKEND_DIGITS).map(digest).collect()
}

/// The namespace is signed too, so that a mark cannot be copied into another one.
fn signed_text(namespace: &str, unsigned_name: &str) -> String {
    format!("{namespace}/{unsigned_name}")
}
