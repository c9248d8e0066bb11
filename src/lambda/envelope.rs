//! The event that the provider sends through `Invoke`, and the reply of the shim.
//!
//! The shim's crate includes this file. A shim stays in its image for as long as the image is used,
//! so this is a stored format: `docs/contributing/formats.md` defines it.
//!
//! No type here has `Debug`, so that no secret or body can reach a log.

use std::collections::BTreeMap;

use bytes::Bytes;
use data_encoding::BASE64;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;

/// The most bytes of JSON that Lambda carries, in each direction.
pub const MAX_BYTES: usize = 6 << 20;

/// The headers that describe one connection, and mean nothing on the next.
const HOP_BY_HOP: [&str; 7] =
    ["connection", "expect", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"];

#[derive(Serialize, Deserialize)]
pub struct Event {
    pub version: u32,
    /// The function's secrets by name. They come with every event, so a function needs no right to
    /// read them, and a changed value applies at the next call.
    pub secrets: BTreeMap<String, Binary>,
    /// `None` makes the event a ping, which starts the watchdog and runs no function.
    pub request: Option<Request>,
}

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub method: String,
    /// The path and the query, as the caller encoded them.
    pub target: String,
    pub headers: Headers,
    pub body: Binary,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// The watchdog's answer to the request.
    Answer { status: u16, headers: Headers, body: Binary },
    /// The reply to a ping: the watchdog listens.
    Ready,
    /// The watchdog did not get the request, so the function did not run.
    NotSent { cause: String },
    /// The watchdog got the request, but its answer cannot be passed on.
    Lost { cause: String },
}

/// Any bytes, as Base64.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Binary(pub Bytes);

impl From<Binary> for String {
    fn from(Binary(bytes): Binary) -> Self {
        BASE64.encode(&bytes)
    }
}

impl TryFrom<String> for Binary {
    type Error = data_encoding::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self(BASE64.decode(text.as_bytes())?.into()))
    }
}

/// Names and values, in order. A repeated header has a pair for each value.
#[derive(Serialize, Deserialize)]
pub struct Headers(Vec<(String, Binary)>);

impl From<&HeaderMap> for Headers {
    fn from(headers: &HeaderMap) -> Self {
        let end_to_end = headers.iter().filter(|(name, _)| !HOP_BY_HOP.contains(&name.as_str()));
        let pair = |(name, value): (&HeaderName, &HeaderValue)| {
            (name.to_string(), Binary(Bytes::copy_from_slice(value.as_bytes())))
        };
        Self(end_to_end.map(pair).collect())
    }
}

impl TryFrom<Headers> for HeaderMap {
    type Error = http::Error;

    fn try_from(Headers(pairs): Headers) -> Result<Self, http::Error> {
        let mut headers = Self::new();
        for (name, Binary(value)) in pairs {
            headers
                .try_append(HeaderName::try_from(name)?, HeaderValue::from_maybe_shared(value)?)?;
        }
        Ok(headers)
    }
}
