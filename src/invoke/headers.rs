//! What changes in a call's headers as they pass.

use std::sync::LazyLock;

use bytes::Bytes;
use http::header::{
    AUTHORIZATION, CACHE_CONTROL, CONNECTION, CONTENT_TYPE, COOKIE, EXPECT, Entry, HOST,
    PROXY_AUTHENTICATE, PROXY_AUTHORIZATION, SET_COOKIE, TE, TRANSFER_ENCODING, UPGRADE, VIA,
};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Version};
use smallvec::SmallVec;

use super::Peer;
use crate::openfaas::header;
use crate::openfaas::path::{CallPath, Form};

/// The headers that every request to a backend has, with empty values. Copying this map costs a
/// third of what inserting the names does.
static FORWARDING: LazyLock<HeaderMap> = LazyLock::new(|| {
    let names = [
        &HOST,
        &header::CALL_ID,
        &header::FORWARDED_FOR,
        &header::FORWARDED_PROTO,
        &VIA,
        &header::HOPS,
        &header::FORWARDED_HOST,
    ];
    names.into_iter().map(|name| (name.clone(), HeaderValue::from_static(""))).collect()
});

/// What one pass over a caller's headers finds, which spares a look-up for each.
#[derive(Default)]
pub struct Survey {
    pub host: Option<HeaderValue>,
    call_id: Option<HeaderValue>,
    /// Whether any header is one of the federation's, such as a pin or the hop count.
    pub has_federations: bool,
    pub has_authorization: bool,
    pub sets_timeout: bool,
    /// Whether [`clean`] has anything to do.
    pub needs_cleaning: bool,
}

/// The values of [`FORWARDING`] for one request.
pub struct Forwarding<'a> {
    pub backend_host: &'a HeaderValue,
    pub call_id: &'a HeaderValue,
    pub peer: &'a Peer,
    pub version: Version,
    pub hops: &'a HeaderValue,
    pub callers_host: Option<&'a HeaderValue>,
}

impl Survey {
    pub fn of(headers: &HeaderMap) -> Self {
        let mut survey = Self::default();
        for (name, value) in headers {
            if name == HOST {
                survey.host = Some(value.clone());
            } else if name == AUTHORIZATION {
                survey.has_authorization = true;
            } else if *name == header::CALL_ID {
                survey.call_id.get_or_insert_with(|| value.clone());
            } else {
                survey.sets_timeout |= *name == header::TIMEOUT;
                survey.has_federations |= header::is_of_the_federation(name);
                survey.needs_cleaning |= is_hop_by_hop(name)
                    || matches!(*name, EXPECT | VIA)
                    || *name == header::FORWARDED_FOR;
            }
        }
        survey
    }

    /// The caller's call ID, or a new ID if the caller's is missing or empty.
    pub fn call_id(&mut self, headers: &mut HeaderMap, random: &mut fastrand::Rng) -> HeaderValue {
        match self.call_id.take() {
            Some(id) if !id.is_empty() => return id,
            Some(_) => drop(headers.remove(&header::CALL_ID)),
            None => {}
        }
        let id = uuid::Builder::from_random_bytes(random.u128(..).to_le_bytes()).into_uuid();
        let mut text = [0; uuid::fmt::Hyphenated::LENGTH];
        id.hyphenated().encode_lower(&mut text);
        HeaderValue::from_maybe_shared(Bytes::from_owner(text))
            .unwrap_or(HeaderValue::from_static(""))
    }
}

impl Forwarding<'_> {
    /// The headers for a backend: the forwarding values, then the caller's headers. A header of the
    /// caller's replaces the forwarding value of the same name, except for `Host`.
    pub fn with(&self, callers: &HeaderMap) -> HeaderMap {
        let mut headers = FORWARDING.clone();
        for (name, slot) in &mut headers {
            *slot = self.value_of(name).unwrap_or(self.backend_host).clone();
        }
        if self.callers_host.is_none() {
            headers.remove(&header::FORWARDED_HOST);
        }
        let mut replaced: SmallVec<[&HeaderName; 4]> = SmallVec::new();
        for (name, value) in callers.iter().filter(|(name, _)| *name != HOST) {
            // A name's first value replaces the forwarding value, and its further values are added.
            if self.value_of(name).is_some() && !replaced.contains(&name) {
                headers.insert(name, value.clone());
                replaced.push(name);
            } else {
                headers.append(name, value.clone());
            }
        }
        headers
    }

    fn value_of(&self, name: &HeaderName) -> Option<&HeaderValue> {
        match name.as_str() {
            "host" => Some(self.backend_host),
            "via" => Some(via(self.version)),
            "x-call-id" => Some(self.call_id),
            "x-federation-hops" => Some(self.hops),
            "x-forwarded-for" => Some(&self.peer.address),
            "x-forwarded-host" => self.callers_host,
            "x-forwarded-proto" => Some(&self.peer.scheme),
            _ => None,
        }
    }
}

fn via(version: Version) -> &'static HeaderValue {
    static BY_VERSION: [HeaderValue; 3] = [
        HeaderValue::from_static("1.0 faas-federated"),
        HeaderValue::from_static("1.1 faas-federated"),
        HeaderValue::from_static("2 faas-federated"),
    ];
    match version {
        Version::HTTP_10 => &BY_VERSION[0],
        Version::HTTP_2 => &BY_VERSION[2],
        _ => &BY_VERSION[1],
    }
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

/// Takes out what is for this hop only, and adds this hop to the lists that the caller has begun.
pub fn clean(headers: &mut HeaderMap, version: Version, peer: &Peer) {
    let takes_trailers = has_token(headers, &TE, "trailers");
    strip_hop_by_hop(headers);
    headers.remove(EXPECT);
    if takes_trailers {
        headers.insert(TE, HeaderValue::from_static("trailers"));
    }
    join(headers, &header::FORWARDED_FOR, ", ", Some(&peer.address));
    if let Entry::Occupied(mut entry) = headers.entry(VIA) {
        entry.append(via(version).clone());
    }
}

/// Keeps a function's service worker within the function's own path. With a wider scope, it would
/// stand between the browser and the status page, or another function.
pub fn confine_service_worker(headers: &mut HeaderMap, script: &CallPath<'_>) {
    // The scope is relative to the script, so that it holds behind a proxy that adds a prefix.
    let function_root = if script.suffix.is_empty() {
        // Left alone, a script at `/function/NAME` could have all of `/function/`.
        if !is_script(headers) {
            return;
        }
        let last_segment = match script.form {
            Form::Release(Some(revision)) => revision,
            Form::Release(None) | Form::Function => script.name,
        };
        format!("./{last_segment}/")
    } else if headers.contains_key(&header::SERVICE_WORKER_ALLOWED) {
        let depth = script.suffix.matches('/').count().saturating_sub(1);
        format!("./{}", "../".repeat(depth))
    } else {
        return;
    };
    let scope = function_root.parse().unwrap_or(HeaderValue::from_static("./"));
    headers.insert(&header::SERVICE_WORKER_ALLOWED, scope);
}

/// A browser takes a service worker only from a JavaScript content type, and every such type
/// contains the word "script".
fn is_script(headers: &HeaderMap) -> bool {
    let has_word = |kind: &HeaderValue| {
        kind.as_bytes().windows("script".len()).any(|word| word.eq_ignore_ascii_case(b"script"))
    };
    headers.get_all(CONTENT_TYPE).iter().any(has_word)
}

/// Has an answer set a sticky cookie, unless the function sets a cookie of that name itself.
pub fn set_sticky_cookie(headers: &mut HeaderMap, cookie: HeaderValue) {
    fn name(cookie: &HeaderValue) -> Option<&[u8]> {
        cookie.as_bytes().split(|byte| *byte == b'=').next().map(<[u8]>::trim_ascii)
    }
    if headers.get_all(SET_COOKIE).iter().all(|own| name(own) != name(&cookie)) {
        headers.append(SET_COOKIE, cookie);
        // A shared cache that kept the cookie would put all its callers on one side.
        headers.append(CACHE_CONTROL, HeaderValue::from_static(r#"private="Set-Cookie""#));
    }
}

/// HTTP/2 may send each cookie on a line of its own, and HTTP/1 may not.
pub fn join_cookies(headers: &mut HeaderMap) {
    join(headers, &COOKIE, "; ", None);
}

/// The host in the request's target, which is where HTTP/2 has it.
pub fn authority(head: &Parts) -> Option<HeaderValue> {
    head.uri.authority()?.as_str().rsplit('@').next()?.parse().ok()
}

/// Removes the headers that are meant for one hop only. `Transfer-Encoding` stays: hyper frames the
/// next hop by that header, and it may name other codings.
pub fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let mut doomed: SmallVec<[HeaderName; 2]> = SmallVec::new();
    for (name, value) in headers.iter().filter(|(name, _)| is_hop_by_hop(name)) {
        doomed.push(name.clone());
        if name == CONNECTION && !is_connection_option(value.as_bytes()) {
            // A caller may not use `Connection` to take out what this hop relies on.
            let is_needed =
                |name: &HeaderName| [&HOST, &TRANSFER_ENCODING, &header::CALL_ID].contains(&name);
            let named = tokens(value).filter_map(|token| HeaderName::from_bytes(token).ok());
            doomed.extend(named.filter(|name| !is_needed(name)));
        }
    }
    for name in &doomed {
        headers.remove(name);
    }
}

fn is_hop_by_hop(name: &HeaderName) -> bool {
    matches!(*name, CONNECTION | TE | UPGRADE | PROXY_AUTHENTICATE | PROXY_AUTHORIZATION)
        || matches!(name.as_str(), "keep-alive" | "proxy-connection")
}

fn is_connection_option(token: &[u8]) -> bool {
    matches!(token, b"keep-alive" | b"close")
}

/// Makes one line of a header's values, with `last` at its end.
fn join(headers: &mut HeaderMap, name: &HeaderName, separator: &str, last: Option<&HeaderValue>) {
    let Entry::Occupied(mut entry) = headers.entry(name) else { return };
    let values: Vec<&[u8]> = entry.iter().chain(last).map(HeaderValue::as_bytes).collect();
    if let Ok(joined) = HeaderValue::try_from(values.join(separator.as_bytes())) {
        entry.insert(joined);
    }
}

fn has_token(headers: &HeaderMap, name: &HeaderName, token: &str) -> bool {
    let mut given = headers.get_all(name).into_iter().flat_map(tokens);
    given.any(|given| given.eq_ignore_ascii_case(token.as_bytes()))
}

fn tokens(value: &HeaderValue) -> impl Iterator<Item = &[u8]> {
    value.as_bytes().split(|byte| *byte == b',').map(<[u8]>::trim_ascii)
}
