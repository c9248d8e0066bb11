//! What changes in a call's headers as they pass.

use std::net::IpAddr;

use http::header::{
    CONNECTION, COOKIE, EXPECT, Entry, HOST, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION, TE,
    TRANSFER_ENCODING, UPGRADE, VIA,
};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Version};
use smallvec::SmallVec;

use crate::model::digest;
use crate::openfaas::header;

/// Where a connection comes from.
pub struct Peer {
    pub address: HeaderValue,
    /// A digest of the address. One IPv6 host can use any in its /64.
    pub network: u64,
    pub scheme: HeaderValue,
}

impl Peer {
    pub fn new(address: IpAddr, is_encrypted: bool) -> Self {
        let network = match address.to_canonical() {
            IpAddr::V4(address) => digest(address),
            IpAddr::V6(address) => digest(address.to_bits() >> 64),
        };
        let address = HeaderValue::try_from(address.to_canonical().to_string());
        Self {
            network,
            address: address.unwrap_or(HeaderValue::from_static("unknown")),
            scheme: HeaderValue::from_static(if is_encrypted { "https" } else { "http" }),
        }
    }
}

/// The caller's call ID, else a new one, which is then added.
pub fn call_id(headers: &mut HeaderMap, random: &mut fastrand::Rng) -> HeaderValue {
    /// This and the forwarding headers, so that the map grows only once.
    const ADDED: usize = 7;
    let mut new = || {
        let id = uuid::Builder::from_random_bytes(random.u128(..).to_le_bytes()).into_uuid();
        let text = id.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).parse();
        text.unwrap_or(HeaderValue::from_static(""))
    };
    headers.reserve(ADDED);
    let id = headers.entry(&header::CALL_ID).or_insert_with(&mut new);
    if id.is_empty() {
        *id = new();
    }
    id.clone()
}

/// Whether the caller asks for a WebSocket. No other upgrade passes: after `h2c`, the caller
/// could send the backend any path.
pub fn asks_for_websocket(headers: &HeaderMap) -> bool {
    has_token(headers, &UPGRADE, "websocket") && has_token(headers, &CONNECTION, "upgrade")
}

pub fn keep_websocket(headers: &mut HeaderMap) {
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
}

/// Makes a caller's headers fit for a backend.
pub fn forward(headers: &mut HeaderMap, head: &Parts, peer: &Peer) {
    let is_hop = |name: &HeaderName| is_hop_by_hop(name) || name == EXPECT;
    if headers.keys().any(is_hop) {
        let takes_trailers = has_token(headers, &TE, "trailers");
        strip_hop_by_hop(headers);
        headers.remove(EXPECT);
        if takes_trailers {
            headers.insert(TE, HeaderValue::from_static("trailers"));
        }
    }
    if head.version == Version::HTTP_2 {
        join(headers, &COOKIE, "; ", None);
    }
    if let Some(host) = authority(head).or_else(|| headers.get(HOST).cloned()) {
        headers.entry(&header::FORWARDED_HOST).or_insert(host);
    }
    headers.entry(&header::FORWARDED_PROTO).or_insert_with(|| peer.scheme.clone());
    join(headers, &header::FORWARDED_FOR, ", ", Some(&peer.address));
    headers.append(
        VIA,
        match head.version {
            Version::HTTP_10 => const { HeaderValue::from_static("1.0 faas-federated") },
            Version::HTTP_2 => const { HeaderValue::from_static("2 faas-federated") },
            _ => const { HeaderValue::from_static("1.1 faas-federated") },
        },
    );
}

/// The host in the request's target, which is where HTTP/2 has it.
pub fn authority(head: &Parts) -> Option<HeaderValue> {
    head.uri.authority()?.as_str().rsplit('@').next()?.parse().ok()
}

/// `Transfer-Encoding` stays: hyper frames the next hop by it, and it may name other codings.
pub fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let mut doomed: SmallVec<[HeaderName; 4]> =
        headers.keys().filter(|name| is_hop_by_hop(name)).cloned().collect();
    if doomed.is_empty() {
        return;
    }
    // A caller may not use `Connection` to take out what this hop relies on.
    let is_needed =
        |name: &HeaderName| [&HOST, &TRANSFER_ENCODING, &header::CALL_ID].contains(&name);
    let named = tokens(headers, &CONNECTION).filter(|token| !is_connection_option(token));
    let named = named.filter_map(|token| HeaderName::from_bytes(token).ok());
    doomed.extend(named.filter(|name| !is_needed(name)));
    for name in doomed {
        headers.remove(name);
    }
}

fn is_hop_by_hop(name: &HeaderName) -> bool {
    matches!(*name, CONNECTION | TE | UPGRADE | PROXY_AUTHENTICATE | PROXY_AUTHORIZATION)
        || matches!(name.as_str(), "keep-alive" | "proxy-connection")
}

fn is_connection_option(token: &[u8]) -> bool {
    token.eq_ignore_ascii_case(b"keep-alive") || token.eq_ignore_ascii_case(b"close")
}

/// Makes one line of a header's values, with `last` at its end.
fn join(headers: &mut HeaderMap, name: &HeaderName, separator: &str, last: Option<&HeaderValue>) {
    match (headers.entry(name), last) {
        (Entry::Vacant(entry), Some(last)) => drop(entry.insert(last.clone())),
        (Entry::Vacant(_), None) => {}
        (Entry::Occupied(mut entry), _) => {
            let values: Vec<&[u8]> = entry.iter().chain(last).map(HeaderValue::as_bytes).collect();
            if let Ok(joined) = HeaderValue::try_from(values.join(separator.as_bytes())) {
                entry.insert(joined);
            }
        }
    }
}

fn has_token(headers: &HeaderMap, name: &HeaderName, token: &str) -> bool {
    tokens(headers, name).any(|given| given.eq_ignore_ascii_case(token.as_bytes()))
}

fn tokens<'a>(headers: &'a HeaderMap, name: &HeaderName) -> impl Iterator<Item = &'a [u8]> {
    let values = headers.get_all(name).into_iter();
    values.flat_map(|value| value.as_bytes().split(|byte| *byte == b',')).map(<[u8]>::trim_ascii)
}
