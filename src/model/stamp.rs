//! The stamp: what a federator records in the annotations of each copy that it writes.
//!
//! This is a stored format, which `docs/contributing/formats.md` describes.

use std::collections::BTreeMap;
use std::sync::Arc;

use data_encoding::BASE64URL_NOPAD;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Claim, Generation, Keyring, Rank, TrialKind, UsedKey, tag};
use crate::config::BackendName;
use crate::openfaas::{Deployment, FunctionId, TextMap, annotation, name};

const VERSION: &str = "1";
/// faasd takes 4,096 bytes for a key and its value.
const PART_BYTES: usize = 4_000;
/// Half of the 256 KiB that Kubernetes allows for all of an object's annotations.
const MAX_PARTS: usize = 32;
const MAX_INFLATED_BYTES: usize = 1 << 20;

/// What a copy records of the deploy that made it: which function and revision it is, who deployed
/// it, and where copies were wanted. There is no database, so this is how other federators learn of
/// a deploy.
///
/// The federator that writes a copy seals the stamp into the copy's annotations with
/// [`Stamp::write`]. Every federator gets it back from a listing with [`read`].
///
/// A stamp that has been read has a routable name and a valid revision, and its
/// [slot](Self::slot) is the one in which the copy was found. That does not show who wrote it: only
/// [`StampState::Sealed`] does.
///
/// The fields' names are stored. A new field needs a default, so that earlier stamps still open.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stamp {
    /// The function's public name.
    pub name: Arc<str>,
    /// The public name of the function's namespace.
    pub namespace: Arc<str>,
    /// `None` while revisions are off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<Arc<str>>,
    /// The user who deployed the function.
    pub owner: Arc<str>,
    /// Where the writer wanted copies.
    pub backends: Vec<BackendName>,
    /// Orders this write among the other writes of the slot.
    #[serde(with = "rank_as_list")]
    pub rank: Rank,
    /// The `federation.` constraints, which backends never see.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub constraints: Vec<String>,
    pub origin: Origin,
    /// The only backends that the owner could use at the time. `None` if there was no such limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<Vec<BackendName>>,
    /// The backends that were silent at the time, and may have held the function unseen.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unseen: Vec<BackendName>,
    /// The silent backends on which the deploy would have stayed, had it seen a copy there. If one
    /// of them turns out to hold a copy, the deploy goes back to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub returns_to: Vec<BackendName>,
    /// Whether the function had copies with unreadable stamps, which this deploy replaces.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub recovers: bool,
    /// The slots of the function's trusted revisions that had no sealed stamp at the time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inherits: Vec<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trial: Option<TrialKind>,
    /// The backends on which the deploy was written over a copy that may still have been running.
    /// Only the entry for the copy's own backend counts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub in_place: Vec<BackendName>,
    /// The image that this copy was sent, unless `request` gives the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// `None` if the request was the same for every backend.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overridden: Option<Box<Overridden>>,
    /// The stamp of the federator that sent the deploy, as it came.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outer: Option<Arc<TextMap>>,
    /// The deploy request. Only a sealed stamp keeps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<Box<RawValue>>,
}

/// How one copy's request differs from the deployed one. It holds no other backend's values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overridden {
    /// A digest of the backend's `overrides`, as far as they applied. Empty if none did.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub digest: String,
    /// The name that chose this copy's `KEY@BACKEND` values. Empty if the request has no such key.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub backend: String,
    /// The image as it was deployed.
    pub image: String,
    /// The deployed value of each label that was replaced. `None` for a label that was added.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, Option<String>>,
    /// The steering annotations that an inner federator was not sent as they were deployed.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: TextMap,
}

/// What a copy's annotations turned out to hold.
#[derive(Clone, Debug)]
pub enum StampState {
    /// The copy has no stamp, as when it was deployed straight to the backend.
    Unstamped,
    /// The copy has a stamp that this federator cannot use. Only its [`Claim`] can be read.
    Unreadable(DecodeError),
    /// Written by an earlier release that had no key. Anyone can forge one, and it has no request.
    Plain(Arc<Stamp>),
    /// One of the federation's keys opened the stamp, so one of its federators wrote it.
    Sealed { stamp: Arc<Stamp>, key: UsedKey },
}

/// What gave a function its namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    #[default]
    Request,
    /// A route's `namespace`, the user's first, or the default.
    Implied,
    Selector(TextMap),
}

/// Why a copy's stamp cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("its stamp is of a later format than this federator reads")]
    Version,
    #[error("its stamp is cut short or malformed")]
    Malformed,
    #[error("no key opens its stamp, so the federator's key is wrong or the stamp was altered")]
    Sealed,
    #[error("its stamp belongs to another function")]
    Misplaced,
}

/// Why a stamp cannot be written.
#[derive(Debug, thiserror::Error)]
pub enum EncodeError {
    #[error(
        "the function is too large to stamp: its request may take {MAX_INFLATED_BYTES} bytes, \
         and {} once compressed, with the stamps of any federators above. Move large values to \
         secrets",
        MAX_PARTS * PART_BYTES * 3 / 4
    )]
    TooLarge,
    #[error("the stamp cannot be encoded: {0}")]
    Encoding(#[from] serde_json::Error),
    #[error("the stamp cannot be sealed")]
    Sealing,
}

impl Stamp {
    /// With no backends, revision or request.
    pub fn new(function: &FunctionId, owner: Arc<str>, generation: Generation) -> Self {
        Self {
            name: function.name.clone(),
            namespace: function.namespace.clone(),
            revision: None,
            owner,
            backends: Vec::new(),
            rank: Rank { generation, restamps: 0 },
            constraints: Vec::new(),
            origin: Origin::default(),
            grant: None,
            unseen: Vec::new(),
            returns_to: Vec::new(),
            recovers: false,
            inherits: Vec::new(),
            trial: None,
            in_place: Vec::new(),
            image: None,
            overridden: None,
            outer: None,
            request: None,
        }
    }

    /// The image that this copy was sent. `None` for a plain stamp that does not record the image.
    pub fn sent_image(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Request {
            image: String,
        }
        let requested = || serde_json::from_str::<Request>(self.request.as_ref()?.get()).ok();
        self.image.clone().or_else(|| Some(requested()?.image))
    }

    /// The image that the user deployed, before any override.
    pub fn deployed_image(&self) -> Option<String> {
        match &self.overridden {
            Some(overridden) => Some(overridden.image.clone()),
            None => self.sent_image(),
        }
    }

    pub fn overrides_digest(&self) -> &str {
        self.overridden.as_ref().map_or("", |overridden| &overridden.digest)
    }

    pub fn function(&self) -> FunctionId {
        FunctionId::new(self.namespace.clone(), self.name.clone())
    }

    /// Where its copies live: the public namespace, and their name on the backends.
    pub fn slot(&self) -> FunctionId {
        FunctionId::new(self.namespace.clone(), tag::slot(&self.name, self.revision.as_deref()))
    }

    pub fn deployment(&self) -> Option<Deployment> {
        serde_json::from_str(self.request.as_ref()?.get()).ok()
    }

    /// What it says in the clear, as [`Claim::parse`] reads it.
    pub fn claim(&self) -> String {
        Claim::text(&self.name, self.revision.as_deref(), self.rank.generation)
    }

    /// The annotations that carry it, sealed together with the request.
    pub fn write(&self, request: &Deployment, keys: &Keyring) -> Result<TextMap, EncodeError> {
        let request = Some(serde_json::value::to_raw_value(request)?);
        let compressed = Self { request, ..self.clone() }.compressed()?;
        let sealed = keys.seal(&context(&self.slot()), compressed);
        let mut annotations = in_parts('s', &sealed.map_err(|_| EncodeError::Sealing)?)?;
        annotations.insert(annotation::CLAIM.to_owned(), self.claim());
        Ok(annotations)
    }

    /// The annotations of a plain stamp, which only tests write.
    #[cfg(any(test, fuzzing))]
    pub fn write_plain(&self) -> Result<TextMap, EncodeError> {
        in_parts('p', &self.compressed()?)
    }

    fn compressed(&self) -> Result<Vec<u8>, EncodeError> {
        let json = serde_json::to_vec(self)?;
        if json.len() > MAX_INFLATED_BYTES {
            return Err(EncodeError::TooLarge);
        }
        Ok(miniz_oxide::deflate::compress_to_vec(&json, 6))
    }
}

/// A stamp that no key opens. An inner federator lists it in place of an outer stamp that belongs
/// to another user, or that the inner federator cannot read.
pub fn unopenable() -> TextMap {
    TextMap::from([(part_key(0), format!("{VERSION}.s.1."))])
}

/// Spreads a stamp over annotations. The first begins with `VERSION.FORM.PARTS.`, such as `1.s.2.`
/// for a sealed stamp in two parts. The form of a plain stamp is `p`.
fn in_parts(form: char, bytes: &[u8]) -> Result<TextMap, EncodeError> {
    let text = BASE64URL_NOPAD.encode(bytes);
    let parts = text.len().div_ceil(PART_BYTES);
    if parts > MAX_PARTS {
        return Err(EncodeError::TooLarge);
    }
    let head = format!("{VERSION}.{form}.{parts}.");
    let annotations = text.as_bytes().chunks(PART_BYTES).enumerate().map(|(index, part)| {
        let head = if index == 0 { head.as_str() } else { "" };
        (part_key(index), format!("{head}{}", String::from_utf8_lossy(part)))
    });
    Ok(annotations.collect())
}

impl StampState {
    pub fn stamp(&self) -> Option<&Arc<Stamp>> {
        match self {
            Self::Plain(stamp) | Self::Sealed { stamp, .. } => Some(stamp),
            Self::Unstamped | Self::Unreadable(_) => None,
        }
    }
}

/// Each of `levels` inner federators stamps the request again, with the stamp from above inside.
pub fn check_room_below(annotations: &TextMap, levels: u32) -> Result<(), EncodeError> {
    let stamp_bytes: usize = annotations
        .iter()
        .filter(|(key, _)| annotation::is_stamp(key))
        .map(|(_, part)| part.len())
        .sum();
    // Text that has been sealed compresses a little worse than it was before.
    let innermost_bytes = stamp_bytes * (levels as usize + 1) * 21 / 20;
    if levels > 0 && innermost_bytes > MAX_PARTS * PART_BYTES {
        return Err(EncodeError::TooLarge);
    }
    Ok(())
}

/// Reads the stamp of the copy in `slot`.
pub fn read(annotations: &TextMap, slot: &FunctionId, keys: &Keyring) -> StampState {
    match annotations.get(annotation::STAMP) {
        None => StampState::Unstamped,
        Some(first) => {
            decode(first, annotations, slot, keys).unwrap_or_else(StampState::Unreadable)
        }
    }
}

fn decode(
    first: &str,
    annotations: &TextMap,
    slot: &FunctionId,
    keys: &Keyring,
) -> Result<StampState, DecodeError> {
    let fields: Vec<&str> = first.splitn(4, '.').collect();
    let [VERSION, form, parts, start] = fields[..] else {
        let version = fields.first().and_then(|version| version.parse::<u32>().ok());
        let is_later = version.is_some_and(|version| version > 1);
        return Err(if is_later { DecodeError::Version } else { DecodeError::Malformed });
    };
    let parts = parts.parse().ok().filter(|parts| (1..=MAX_PARTS).contains(parts));
    let mut text = String::new();
    for index in 0..parts.ok_or(DecodeError::Malformed)? {
        let later = || annotations.get(&part_key(index)).map(String::as_str);
        let part = if index == 0 { Some(start) } else { later() };
        text += part.filter(|part| part.len() <= PART_BYTES).ok_or(DecodeError::Malformed)?;
    }
    let bytes = BASE64URL_NOPAD.decode(text.as_bytes()).map_err(|_| DecodeError::Malformed)?;
    match form {
        "p" => Ok(StampState::Plain(Arc::new(Stamp { request: None, ..inflate(&bytes, slot)? }))),
        "s" => {
            let opened = keys.open(&context(slot), &bytes).ok_or(DecodeError::Sealed)?;
            let stamp = Arc::new(inflate(&opened.plaintext, slot)?);
            Ok(StampState::Sealed { stamp, key: opened.key })
        }
        _ => Err(DecodeError::Malformed),
    }
}

fn inflate(bytes: &[u8], slot: &FunctionId) -> Result<Stamp, DecodeError> {
    let json = miniz_oxide::inflate::decompress_to_vec_with_limit(bytes, MAX_INFLATED_BYTES)
        .map_err(|_| DecodeError::Malformed)?;
    let stamp: Stamp = serde_json::from_slice(&json).map_err(|_| DecodeError::Malformed)?;
    // Anyone can write a plain stamp, and these fields reach headers, labels and paths.
    let is_sound = name::is_routable(&stamp.name)
        && stamp.revision.as_deref().is_none_or(tag::is_revision)
        && stamp.rank.generation.millis < Generation::MAX_MILLIS;
    if !is_sound {
        return Err(DecodeError::Malformed);
    }
    if stamp.slot() != *slot {
        return Err(DecodeError::Misplaced);
    }
    Ok(stamp)
}

/// Binds a sealed stamp to one name in one namespace.
fn context(slot: &FunctionId) -> String {
    format!("{VERSION}/{}/{}", slot.namespace, slot.name)
}

fn part_key(index: usize) -> String {
    match index {
        0 => annotation::STAMP.to_owned(),
        _ => format!("{}.{index}", annotation::STAMP),
    }
}

mod rank_as_list {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{Generation, Rank};

    pub fn serialize<S: Serializer>(rank: &Rank, serializer: S) -> Result<S::Ok, S::Error> {
        (rank.generation.millis, rank.generation.write, rank.restamps).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Rank, D::Error> {
        let (millis, write, restamps) = Deserialize::deserialize(deserializer)?;
        Ok(Rank { generation: Generation { millis, write }, restamps })
    }
}
