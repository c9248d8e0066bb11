//! A mark as it is kept: the signed name of a hidden secret.
//!
//! This is a stored format, which `docs/formats.md` describes.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::mark::BackendDigest;
use super::{BackendNamespace, Counts, Generation, Keyring, Mark, MarkKind, UsedKey, Withdrawal};
use crate::config::BackendName;
use crate::openfaas::FunctionId;
use crate::openfaas::name::{self, MARK_PREFIX};

/// What Kubernetes allows for a secret's name, less a dot and the signature.
const MAX_CLAIM: usize = 253 - 33;
const BACKEND_DIGITS: usize = 8;
const ALL_BACKENDS: &str = "all";

/// A mark on one backend.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoredMark {
    pub mark: Mark,
    pub location: BackendNamespace,
    /// The secret's name.
    pub secret: Arc<str>,
    pub key: UsedKey,
}

impl StoredMark {
    /// `None` if the mark has no [claim](Mark::claim).
    pub fn sign(mark: &Mark, location: &BackendNamespace, keys: &Keyring) -> Option<Self> {
        let claim = mark.unsigned_name()?;
        let signature = keys.sign(&message(&location.namespace, &claim));
        let secret = format!("{claim}.{signature}").into();
        Some(Self { mark: mark.clone(), location: location.clone(), secret, key: keys.first() })
    }

    /// `None` unless one of the keys signed this name for this namespace, and its kind is known.
    pub fn read(location: &BackendNamespace, secret: &str, keys: &Keyring) -> Option<Self> {
        let (claim, signature) = secret.rsplit_once('.')?;
        let mark = Mark::parse(&location.namespace, claim)?;
        let key = keys.signer(&message(&location.namespace, claim), signature)?;
        Some(Self { mark, location: location.clone(), secret: secret.into(), key })
    }
}

impl Mark {
    /// What a secret's name says as a mark of a release or a secret, whoever has signed it.
    pub fn unverified(namespace: &Arc<str>, secret: &str) -> Option<Self> {
        let (unsigned_name, _) = secret.rsplit_once('.')?;
        Self::parse(namespace, unsigned_name).filter(|mark| !mark.kind.covers_copies())
    }
    /// The same for some backends only, in as many marks as their names need.
    pub fn limited_to<'a>(self, backends: impl IntoIterator<Item = &'a BackendName>) -> Vec<Self> {
        let digests: BTreeSet<_> =
            backends.into_iter().map(|name| BackendDigest::of(name)).collect();
        let digests = Vec::from_iter(digests);
        let with = |part: &[BackendDigest]| Self {
            backends: Some(part.iter().copied().collect()),
            ..self.clone()
        };
        // Its serial may grow by this many digits.
        let spare = if self.kind.covers_copies() { 0 } else { 4 };
        let for_inner_federators = 3 * super::outer::WRAPPING_BYTES;
        let room = MAX_CLAIM
            .saturating_sub(with(&[]).text().len() + spare + for_inner_federators)
            .min(name::MAX_LABEL);
        digests.chunks((room / BACKEND_DIGITS).max(1)).map(with).collect()
    }

    /// The secret's name without its signature. `None` if the function's name cannot be in one.
    pub fn unsigned_name(&self) -> Option<String> {
        let fits =
            name::is_label(&self.function.name) && self.slot.as_deref().is_none_or(name::is_label);
        let has_backends =
            self.backends.as_ref().map_or(self.kind != MarkKind::Moved, |own| !own.is_empty());
        Some(self.text()).filter(|text| fits && has_backends && text.len() <= MAX_CLAIM)
    }

    fn text(&self) -> String {
        let kind = kind_text(self.kind);
        let slot = self.slot.as_ref().map(|slot| format!(".{slot}")).unwrap_or_default();
        let Generation { millis, write } = self.generation;
        let about = format!("{}{slot}.{millis}-{write:08x}", self.function.name);
        let backends: Option<String> = (self.backends.as_ref())
            .map(|backends| backends.iter().map(|own| format!("{:08x}", own.0)).collect());
        match (self.kind.covers_copies(), backends) {
            (true, None) => format!("{MARK_PREFIX}.v1.{about}"),
            (true, Some(backends)) => format!("{MARK_PREFIX}.v2.{kind}.{about}.{backends}"),
            (false, backends) => {
                let backends = backends.as_deref().unwrap_or(ALL_BACKENDS);
                format!("{MARK_PREFIX}.v3.{kind}.{about}-{}.{backends}", self.serial)
            }
        }
    }

    fn parse(namespace: &Arc<str>, claim: &str) -> Option<Self> {
        let parts: Vec<&str> =
            claim.strip_prefix(MARK_PREFIX)?.strip_prefix('.')?.split('.').collect();
        let (kind, subject, generation, serial, backends) = match parts[..] {
            ["v1", ref subject @ .., generation] => {
                (MarkKind::Removed, subject, generation, 0, None)
            }
            ["v2", kind, ref subject @ .., generation, backends] => {
                let kind = parse_kind(kind).filter(|kind| kind.covers_copies())?;
                (kind, subject, generation, 0, Some(parse_backends(backends)?))
            }
            ["v3", kind, ref subject @ .., rank, backends] => {
                let kind = parse_kind(kind).filter(|kind| !kind.covers_copies())?;
                let (generation, serial) = rank.rsplit_once('-')?;
                let backends =
                    if backends == ALL_BACKENDS { None } else { Some(parse_backends(backends)?) };
                (kind, subject, generation, serial.parse().ok()?, backends)
            }
            _ => return None,
        };
        let (name, slot) = match *subject {
            [name] => (name, None),
            [name, slot] => (name, Some(slot.into())),
            _ => return None,
        };
        let generation = Generation::parse(generation)?;
        let function = FunctionId::new(namespace.clone(), name);
        Some(Self { function, kind, slot, generation, serial, backends })
    }
}

fn kind_text(kind: MarkKind) -> String {
    match kind {
        MarkKind::Removed => "removed".into(),
        MarkKind::Moved => "moved".into(),
        MarkKind::Share(share) => format!("share-{share}"),
        MarkKind::Current => "current".into(),
        MarkKind::Withdrawn(Withdrawal::Unready) => "unready".into(),
        MarkKind::Withdrawn(Withdrawal::Slow { canary, current }) => {
            format!("slow-{canary}-{current}")
        }
        MarkKind::Withdrawn(Withdrawal::Errors { canary, current }) => {
            format!(
                "errors-{}-{}-{}-{}",
                canary.failed, canary.calls, current.failed, current.calls
            )
        }
        MarkKind::Withdrawn(Withdrawal::Rollback) => "rollback".into(),
        MarkKind::Set(None) => "set".into(),
        MarkKind::Set(Some(fingerprint)) => format!("set-{fingerprint:016x}"),
        MarkKind::Unset => "unset".into(),
    }
}

fn parse_kind(text: &str) -> Option<MarkKind> {
    let counts = |failed: &str, calls: &str| {
        Some(Counts { failed: failed.parse().ok()?, calls: calls.parse().ok()? })
    };
    Some(match text.split('-').collect::<Vec<_>>()[..] {
        ["removed"] => MarkKind::Removed,
        ["moved"] => MarkKind::Moved,
        ["share", share] => MarkKind::Share(share.parse().ok()?),
        ["current"] => MarkKind::Current,
        ["unready"] => MarkKind::Withdrawn(Withdrawal::Unready),
        ["slow", canary, current] => MarkKind::Withdrawn(Withdrawal::Slow {
            canary: canary.parse().ok()?,
            current: current.parse().ok()?,
        }),
        ["errors", failed, calls, others_failed, others_calls] => {
            MarkKind::Withdrawn(Withdrawal::Errors {
                canary: counts(failed, calls)?,
                current: counts(others_failed, others_calls)?,
            })
        }
        ["rollback"] => MarkKind::Withdrawn(Withdrawal::Rollback),
        ["set"] => MarkKind::Set(None),
        ["set", fingerprint] => MarkKind::Set(Some(u64::from_str_radix(fingerprint, 16).ok()?)),
        ["unset"] => MarkKind::Unset,
        _ => return None,
    })
}

fn parse_backends(text: &str) -> Option<BTreeSet<BackendDigest>> {
    let digest = |digits: &[u8]| {
        let digits = str::from_utf8(digits).ok().filter(|own| own.len() == BACKEND_DIGITS)?;
        u32::from_str_radix(digits, 16).ok().map(BackendDigest)
    };
    text.as_bytes().chunks(BACKEND_DIGITS).map(digest).collect()
}

fn message(namespace: &str, claim: &str) -> String {
    format!("{namespace}/{claim}")
}
