//! One invocation: what the caller asked for, and the request that each attempt sends.

use std::time::Duration;

use http::header::{HOST, TRANSFER_ENCODING};
use http::request::Parts;
use http::uri::PathAndQuery;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Version};
use hyper::upgrade::OnUpgrade;
use subtle::ConstantTimeEq;

use super::cors::Permission;
use super::error::CallError;
use super::headers::{Forwarding, Survey};
use super::limits::LimitPermit;
use super::replay::{ReplayBody, ReplayReader};
use super::{Peer, headers};
use crate::backend::{Backend, Need, Pool};
use crate::config::Config;
use crate::model::{BareTarget, Instance, Revision};
use crate::openfaas::path::{self, CallPath};
use crate::openfaas::request::{self, RequestLine};
use crate::openfaas::{annotation, header};
use crate::policy::routing::narrow::Confines;
use crate::policy::routing::rules::CallHead;
use crate::policy::routing::steer::Steering;
use crate::queue::{Admitted, Sender};

const MAX_SHARED_BODY_BYTES: u64 = 64 << 10;
/// These two are well below the default limits of nginx and HAProxy.
const MAX_HTTP2_HEAD_BYTES: usize = 4 << 10;
const MAX_HTTP2_HEADERS: usize = 64;

/// A call that has passed this many federators is taken to be in a loop.
const MAX_HOPS: u8 = 8;
static HOP_COUNTS: [HeaderValue; MAX_HOPS as usize] = [
    HeaderValue::from_static("1"),
    HeaderValue::from_static("2"),
    HeaderValue::from_static("3"),
    HeaderValue::from_static("4"),
    HeaderValue::from_static("5"),
    HeaderValue::from_static("6"),
    HeaderValue::from_static("7"),
    HeaderValue::from_static("8"),
];

/// A function that gets its headers as environment variables cannot tell these names apart, so a
/// caller may send none of them.
const USER_SPELLINGS: [&str; 4] =
    ["x-federation-user", "x_federation-user", "x-federation_user", "x_federation_user"];

/// One invocation, with what its attempts share. [`Invoker::invoke`](super::Invoker::invoke) makes
/// one for a caller's request, and `own_call.rs` makes one for a call of the federator's own.
///
/// [`Self::prepare`] must run before [`Self::request_to`] builds an attempt's request.
pub struct Call<'a> {
    pub head: &'a Parts,
    pub path: CallPath<'a>,
    pub peer: &'a Peer,
    /// The caller's headers as they came, until [`Self::prepare`] makes them fit for a backend.
    pub headers: HeaderMap,
    pub id: &'a HeaderValue,
    survey: Survey,
    pub body: ReplayBody,
    /// Set if the caller asks for a WebSocket.
    pub upgrade: Option<OnUpgrade>,
    pin: Option<HeaderValue>,
    revision: Option<HeaderValue>,
    /// How many federators the call has passed, counting this federator.
    hops: &'static HeaderValue,
    is_prepared: bool,
    pub is_from_federator: bool,
    /// The user who has logged in or been vouched for, until [`Self::prepare`] sets the header.
    pub user: Option<HeaderValue>,
    /// One of the federator's own logins, once it has been taken out of `headers`.
    pub removed_login: Option<Box<HeaderValue>>,
    /// The user and the voucher that the caller has sent.
    claim: Option<Box<(HeaderValue, HeaderValue)>>,
    /// The headers that a picker has asked for.
    pub added_headers: Vec<(HeaderName, HeaderValue)>,
    /// A new sticky cookie, which the answer will set.
    pub new_cookie: Option<HeaderValue>,
    /// Set if the function has `cors`.
    pub cors: Option<Box<Permission>>,
    /// The call's place within its function's `limits`. The answer's body or a tunnel takes it
    /// over.
    pub permit: Option<LimitPermit>,
    /// Takes the place of the function's own timeout.
    pub timeout: Option<Duration>,
    /// Set on a call that comes from the queue.
    pub ticket: Option<Box<Ticket>>,
    /// The ID under which the queue has stored the call. The answer bears it in place of `id`.
    pub queued_id: Option<HeaderValue>,
}

/// What a call from the queue has in place of a login.
pub struct Ticket {
    pub sender: Sender,
    /// What the function's rules came to when the call was accepted. `None` for a callback, which
    /// has not met its receiver's rules and limits yet.
    pub admitted: Option<Admitted>,
}

/// The parts of a request that its [`Call`] takes over.
pub struct Arrival {
    pub headers: HeaderMap,
    pub survey: Survey,
    pub upgrade: Option<OnUpgrade>,
    pub body: ReplayBody,
}

/// The path that a request stands for, if its host is one of `domains`.
pub fn mapped_path(config: &Config, head: &Parts) -> Option<String> {
    if config.domains.is_empty() {
        return None;
    }
    let in_header = || head.headers.get(HOST)?.to_str().ok()?.split(':').next();
    let host = head.uri.host().or_else(in_header)?.trim_end_matches('.');
    let base = config.domains.get(&host.to_ascii_lowercase())?;
    Some(format!("{base}{}", head.uri.path()))
}

impl<'a> Call<'a> {
    pub fn new(
        head: &'a Parts,
        full_path: &'a str,
        arrival: Arrival,
        id: &'a HeaderValue,
        peer: &'a Peer,
    ) -> Result<Self, CallError> {
        let Arrival { mut headers, mut survey, upgrade, body } = arrival;
        let is_plain = head.method != Method::CONNECT && head.uri.path().starts_with('/');
        let path = match CallPath::parse(full_path) {
            Some(path) if is_plain => path,
            _ => return Err(CallError::BadRequest("a function is called with a path")),
        };
        if path::has_dot_segment(full_path) {
            return Err(CallError::BadRequest("a path may have no `.` or `..` segment"));
        }

        let (mut pin, mut revision, mut claim, mut hops) = (None, None, None, 0);
        if let Some(authority) = headers::authority(head) {
            survey.host = Some(authority);
        }
        if survey.has_federations {
            claim =
                headers.remove(&header::USER).zip(headers.remove(&header::VOUCHER)).map(Box::new);
            for name in USER_SPELLINGS {
                headers.remove(name);
            }
            // Removed, so that a function which passes its headers on does not pin its own calls.
            let mut take = |name| headers.remove(name).filter(|value| !value.is_empty());
            (pin, revision) = (take(&header::BACKEND), take(&header::REVISION));
            hops = take(&header::HOPS).and_then(|hops| text(&hops).parse().ok()).unwrap_or(0);
            if headers.contains_key(&header::FUNCTION_STATUS) {
                (pin, revision) = (None, None);
            }
        }
        let is_from_federator = hops > 0;
        let hops = HOP_COUNTS.get(hops).ok_or(CallError::Loop(MAX_HOPS))?;
        let upgrade = match upgrade {
            Some(upgrade) if headers::asks_for_websocket(&headers) => Some(upgrade),
            _ => None,
        };
        Ok(Self {
            head,
            path,
            peer,
            headers,
            body,
            upgrade,
            pin,
            revision,
            hops,
            id,
            survey,
            is_prepared: false,
            is_from_federator,
            user: None,
            removed_login: None,
            claim,
            added_headers: Vec::new(),
            new_cookie: None,
            cors: None,
            permit: None,
            timeout: None,
            ticket: None,
            queued_id: None,
        })
    }

    pub fn is_odd(&self) -> bool {
        request::is_odd(RequestLine {
            method: &self.head.method,
            suffix: self.path.suffix,
            is_async: self.path.is_async,
            sets_timeout: self.survey.sets_timeout,
        })
    }

    /// Whether the call's headers may still hold one of the federator's own logins.
    pub fn has_unchecked_login(&self) -> bool {
        self.survey.has_authorization && !self.is_prepared
    }

    /// Accepts the user whom the caller names, if the caller also sends the revision's voucher.
    /// Only the outer federator that deployed the revision knows that voucher.
    pub fn accept_vouched_user(&mut self, revision: &Revision) {
        let Some((user, voucher)) = self.claim.take().map(|claim| *claim) else { return };
        let outer_stamp = revision.input.outer.as_ref();
        let expected = outer_stamp.and_then(|stamp| stamp.get(annotation::VOUCHER));
        if expected.is_some_and(|expected| expected.as_bytes().ct_eq(voucher.as_bytes()).into()) {
            self.user.get_or_insert(user);
        }
    }

    /// Makes the headers fit for a backend. It may run again after a look-up.
    ///
    /// Call rules run earlier, so they see the headers as they came. Headers are added only after
    /// the cleaning, so that the caller's `Connection` header cannot take them out.
    pub fn prepare(&mut self) {
        let headers = &mut self.headers;
        if !self.is_prepared {
            self.is_prepared = true;
            if self.survey.needs_cleaning {
                headers::clean(headers, self.head.version, self.peer);
            }
            if self.head.version == Version::HTTP_2 {
                headers::join_cookies(headers);
            }
            if self.upgrade.is_some() {
                headers::keep_websocket(headers);
            }
            if self.body.has_unknown_length() {
                // Without this header, hyper would drop the body of a GET that came by HTTP/2.
                headers.entry(TRANSFER_ENCODING).or_insert(HeaderValue::from_static("chunked"));
            }
        }
        if let Some(user) = self.user.take() {
            headers.insert(&header::USER, user);
        }
        while let Some((name, value)) = self.added_headers.pop() {
            headers.insert(name, value);
        }
    }

    /// The headers with which the queue can later make the same call, from the same client.
    pub fn headers_to_store(&mut self) -> HeaderMap {
        self.upgrade = None;
        self.prepare();
        let mut headers = std::mem::take(&mut self.headers);
        headers.entry(&header::FORWARDED_FOR).or_insert(self.peer.address.clone());
        headers.entry(&header::FORWARDED_PROTO).or_insert(self.peer.scheme.clone());
        let taken_out = [
            (&HOST, self.survey.host.as_ref()),
            (&header::BACKEND, self.pin.as_ref()),
            (&header::REVISION, self.revision.as_ref()),
            (&header::HOPS, Some(self.hops)),
        ];
        for (name, value) in taken_out {
            headers.extend(value.map(|value| (name.clone(), value.clone())));
        }
        headers
    }

    pub fn as_head(&self) -> CallHead<'_> {
        CallHead {
            method: &self.head.method,
            path: self.path.suffix,
            query: self.head.uri.query().unwrap_or_default(),
            headers: &self.headers,
        }
    }

    pub fn authority(&self) -> Option<HeaderValue> {
        headers::authority(self.head)
    }

    /// Whether the caller used HTTPS, to this federator or to a proxy in front.
    pub fn is_encrypted(&self) -> bool {
        self.headers.get(&header::FORWARDED_PROTO).unwrap_or(&self.peer.scheme) == "https"
    }

    pub fn ignore_pins(&mut self) {
        self.pin = None;
        self.revision = None;
    }

    /// Which connections may carry the call to a backend that speaks HTTP/2.
    ///
    /// HTTP/2 carries no WebSocket here, and no transfer coding such as `gzip, chunked`. It carries
    /// no large head, for which nginx and HAProxy would end every stream, and not say why. A large
    /// upload shares no connection: unread, it would use up the server's window for every other stream.
    pub fn need(&self, target: &PathAndQuery) -> Need {
        let sizes = self.headers.iter().map(|(name, value)| name.as_str().len() + value.len());
        let has_large_head = self.headers.len() > MAX_HTTP2_HEADERS
            || target.as_str().len() + sizes.sum::<usize>() > MAX_HTTP2_HEAD_BYTES;
        let is_coded =
            || self.headers.get_all(TRANSFER_ENCODING).iter().any(|coding| coding != "chunked");
        if has_large_head
            || self.upgrade.is_some()
            || (self.body.has_unknown_length() && is_coded())
        {
            Need::Http1
        } else if self.body.has_unknown_length()
            || self.body.length().is_some_and(|length| length > MAX_SHARED_BODY_BYTES)
        {
            Need::Unshared
        } else {
            Need::Any
        }
    }

    /// `DELETE /async-function/CALL-ID` cancels a queued call.
    pub fn is_cancellation(&self) -> bool {
        self.path.is_async && self.head.method == Method::DELETE
    }

    pub fn confines<'c>(&'c self, steering: &'c Steering) -> Confines<'c> {
        Confines { steering, pin: self.pin(), is_queued: self.path.is_async }
    }

    /// The only backend that the caller wants.
    pub fn pin(&self) -> Option<&str> {
        self.pin.as_ref().map(text)
    }

    /// The revision that a header asks for.
    pub fn revision(&self) -> Option<&str> {
        self.revision.as_ref().map(text)
    }

    /// The path at which a backend serves a copy, such as `/function/derek-0-6-0.staging`.
    pub fn base_on(&self, backend: &Backend, instance: &Instance) -> String {
        const ROOM: usize = 96;
        let route = if self.path.is_async { "/async-function/" } else { "/function/" };
        let mut base = String::with_capacity(ROOM);
        base.extend([&*backend.prefix, route, &instance.name]);
        if let Some(namespace) = &instance.location.own_namespace {
            base.push('.');
            base.push_str(namespace);
        }
        base
    }

    /// The part of the caller's path that named the function.
    pub fn public_base(&self) -> &str {
        self.head.uri.path().strip_suffix(self.path.suffix).unwrap_or_default()
    }

    /// The path and query of this call on a backend.
    pub fn target_on(
        &self,
        backend: &Backend,
        instance: &Instance,
    ) -> Result<PathAndQuery, CallError> {
        let has_more = !self.path.suffix.is_empty() || self.head.uri.query().is_some();
        let is_bare = !has_more && !self.path.is_async;
        let known = instance.bare_target.get().filter(|known| *known.prefix == *backend.prefix);
        if is_bare && let Some(known) = known {
            return Ok(known.target.clone());
        }
        let target = self.build_target(backend, instance)?;
        if is_bare {
            let prefix = Box::from(&*backend.prefix);
            instance
                .bare_target
                .get_or_init(|| Box::new(BareTarget { prefix, target: target.clone() }));
        }
        Ok(target)
    }

    fn build_target(
        &self,
        backend: &Backend,
        instance: &Instance,
    ) -> Result<PathAndQuery, CallError> {
        let mut target = self.base_on(backend, instance);
        target.push_str(self.path.suffix);
        if let Some(query) = self.head.uri.query() {
            target.extend(["?", query]);
        }
        target.try_into().map_err(|_| CallError::BadRequest("the URL is too long"))
    }

    pub fn request_to(
        &self,
        pool: &Pool<ReplayReader>,
        instance: &Instance,
        target: PathAndQuery,
    ) -> Request<ReplayReader> {
        let forwarding = Forwarding {
            backend_host: &pool.host_header,
            call_id: self.id,
            peer: self.peer,
            version: self.head.version,
            hops: self.hops,
            callers_host: self.survey.host.as_ref(),
        };
        let mut request = Request::new(self.body.reader());
        *request.uri_mut() = target.into();
        *request.method_mut() = self.head.method.clone();
        *request.headers_mut() = forwarding.with(&self.headers);
        if let Some(voucher) = &instance.voucher
            && self.headers.contains_key(&header::USER)
        {
            request.headers_mut().insert(&header::VOUCHER, HeaderValue::clone(voucher));
        }
        request
    }
}

/// A value that is not text matches no name.
fn text(value: &HeaderValue) -> &str {
    value.to_str().map_or("\u{FFFD}", str::trim)
}
