//! What the streams hold, in the format that `docs/contributing/formats.md` defines.
//!
//! No type here has `Debug`, so that no header or body can reach a log.

use std::net::IpAddr;

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use data_encoding::BASE64;
use http::{HeaderMap, HeaderName, HeaderValue};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::config::BackendName;
use crate::model::{KeyId, Keyring};
use crate::openfaas::FunctionId;

pub const VERSION: u8 = 1;
/// NATS takes messages of 1 MiB by default. This leaves room for the headers.
pub const MAX_BODY_BYTES: usize = 900_000;
/// A call's own ID has the call's place in the stream in its first bits, XORed with its last bits so
/// that IDs do not all start alike.
const SEQUENCE_BITS: u32 = 48;

/// A call, or a callback, that waits in the calls stream. Its body travels beside it.
#[derive(Clone, Serialize, Deserialize)]
pub struct QueuedCall {
    /// Tells this call from every other, whatever IDs their callers chose.
    pub nonce: Uuid,
    /// The caller's own `X-Call-Id`. Without one, see [`Self::id`].
    pub call_id: Option<String>,
    /// The function that was called, also in that call's callback.
    pub namespace: String,
    pub function: String,
    pub accepted_at: Timestamp,
    pub sender: Sender,
    /// The address of the client that sent the call, for logs.
    pub client: Option<IpAddr>,
    pub target: Target,
    /// They hold none of the federator's own logins.
    pub headers: StoredHeaders,
}

/// On whose authority a call is made.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sender {
    Anonymous,
    User(String),
    /// The function's own schedule, which needs no login.
    Schedule,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// The function itself. `path` is a synchronous call's path and query, with the namespace.
    Function { path: String, admitted: Admitted, callback: Option<Callback> },
    /// The receiver of a call's result.
    Callback(Callback),
}

/// What a call's login and rules came to when the call was accepted.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Admitted {
    /// The only backends that the call may go to.
    pub fence: Option<Vec<BackendName>>,
    /// The revision that a rule has named.
    pub revision: Option<String>,
    pub sticky_key: Option<u64>,
    /// What the function is told in `X-Federation-User`.
    pub shown_user: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Callback {
    /// A function of the federation, by the path and query of a synchronous call.
    Function(String),
    Url(String),
}

/// Names and values, in order. The values are in Base64, since they need not be text.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StoredHeaders(Vec<(String, String)>);

/// An entry of the failed stream. The call's body travels beside it.
#[derive(Serialize, Deserialize)]
pub struct FailedCall {
    pub id: String,
    pub status: u16,
    pub cause: String,
    /// `None` if the message could not be read.
    pub call: Option<QueuedCall>,
    /// The subject of a message that could not be read. The body is then that message, still sealed.
    pub unread_subject: Option<String>,
}

/// What [`open`] has found in a message.
pub struct Unsealed<Head> {
    pub head: Head,
    pub body: Bytes,
    pub key: KeyId,
}

/// Why a message cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("its message was written by a later release")]
    LaterVersion,
    #[error("its message is damaged or forged, or its key is not in the key file")]
    Unopened,
}

impl QueuedCall {
    /// `None` if the system has no randomness.
    pub fn random_nonce() -> Option<Uuid> {
        let mut bytes = [0; 16];
        aws_lc_rs::rand::fill(&mut bytes).ok()?;
        Some(uuid::Builder::from_random_bytes(bytes).into_uuid())
    }

    /// A nonce on which all federators agree, so that a call which several of them queue is one call.
    pub fn agreed_nonce(name: &str) -> Uuid {
        let hash = digest(&SHA256, name.as_bytes());
        let bytes = hash.as_ref().first_chunk().copied().unwrap_or_default();
        uuid::Builder::from_random_bytes(bytes).into_uuid()
    }

    pub fn function_id(&self) -> FunctionId {
        FunctionId::new(self.namespace.as_str(), self.function.as_str())
    }

    /// The caller's own ID, or else one that holds the call's `sequence` in the stream. Such an ID
    /// finds its call without an index, and its random bits keep others from guessing it.
    pub fn id(&self, sequence: u64) -> String {
        if let Some(own) = &self.call_id {
            return own.clone();
        }
        let random = self.nonce.as_u128() & (u128::MAX >> SEQUENCE_BITS);
        let masked = (u128::from(sequence) ^ random) << (u128::BITS - SEQUENCE_BITS);
        Uuid::from_u128(masked | random).to_string()
    }

    /// The sequence that [`Self::id`] has put into an ID, if the ID is one of those.
    pub fn sequence_in(id: &str) -> Option<u64> {
        let id = Uuid::try_parse(id).ok()?.as_u128();
        let masked = id >> (u128::BITS - SEQUENCE_BITS);
        let sequence = (masked ^ id) as u64 & ((1 << SEQUENCE_BITS) - 1);
        (sequence > 0).then_some(sequence)
    }

    pub fn callback(&self) -> Option<&Callback> {
        match &self.target {
            Target::Function { callback, .. } => callback.as_ref(),
            Target::Callback(_) => None,
        }
    }

    pub fn is_callback(&self) -> bool {
        matches!(self.target, Target::Callback(_))
    }

    /// The path and query to call in the federation. `None` for a callback to a URL.
    pub fn path(&self) -> Option<&str> {
        match &self.target {
            Target::Function { path, .. } | Target::Callback(Callback::Function(path)) => {
                Some(path)
            }
            Target::Callback(Callback::Url(_)) => None,
        }
    }
}

impl From<&HeaderMap> for StoredHeaders {
    fn from(headers: &HeaderMap) -> Self {
        let pair = |(name, value): (&HeaderName, &HeaderValue)| {
            (name.to_string(), BASE64.encode(value.as_bytes()))
        };
        Self(headers.iter().map(pair).collect())
    }
}

impl From<&StoredHeaders> for HeaderMap {
    fn from(StoredHeaders(pairs): &StoredHeaders) -> Self {
        let header = |(name, value): &(String, String)| {
            let value = BASE64.decode(value.as_bytes()).ok()?;
            Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
        };
        pairs.iter().filter_map(header).collect()
    }
}

/// The version, and then the seal of `head` as JSON, a newline and `body`. The seal covers the
/// subject, so a message cannot be moved to another function's lane.
pub fn seal(
    (keys, key): (&Keyring, KeyId),
    subject: &str,
    head: &impl Serialize,
    body: &[u8],
) -> Option<Bytes> {
    let mut plaintext = serde_json::to_vec(head).ok()?;
    plaintext.push(b'\n');
    plaintext.extend_from_slice(body);
    let sealed = keys.seal_with(key, &context(subject), plaintext).ok()?;
    Some([&[VERSION], sealed.as_slice()].concat().into())
}

pub fn open<Head: DeserializeOwned>(
    keys: &Keyring,
    subject: &str,
    payload: &[u8],
) -> Result<Unsealed<Head>, Unreadable> {
    let sealed = match payload.split_first() {
        Some((&VERSION, sealed)) => sealed,
        // Versions stay below the printable characters, which tells them from stray text.
        Some((&version, _)) if version > VERSION && version < b' ' => {
            return Err(Unreadable::LaterVersion);
        }
        _ => return Err(Unreadable::Unopened),
    };
    let opened = keys.open(&context(subject), sealed).ok_or(Unreadable::Unopened)?;
    let plaintext = Bytes::from(opened.plaintext);
    let newline = memchr::memchr(b'\n', &plaintext).ok_or(Unreadable::Unopened)?;
    let head = serde_json::from_slice(&plaintext[..newline]).map_err(|_| Unreadable::Unopened)?;
    Ok(Unsealed { head, body: plaintext.slice(newline + 1..), key: opened.key.id })
}

/// Leaves out the queue's name, so that a stream can be restored under another.
fn context(subject: &str) -> String {
    let (_, unnamed) = subject.split_once('.').unwrap_or_default();
    format!("queue v{VERSION} {unnamed}")
}
