//! What a picker is told, and how much of its answer holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::header::{AUTHORIZATION, PROXY_AUTHORIZATION};
use http::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

use super::rules::CallHead;
use crate::config::BackendName;
use crate::model::{Function, Revision, TrafficSplit};
use crate::openfaas::header;

pub const MAX_ANSWER_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 32;

/// The headers that a picker may not set: those that frame a call, and those that proxies and
/// gateways set.
const RESERVED: [&str; 15] = [
    "connection",
    "content-encoding",
    "content-length",
    "expect",
    "forwarded",
    "host",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "via",
    "x-call-id",
    "x-openfaas-internal",
    "x-start-time",
];

/// The JSON that a picker is sent about one call. It offers only the revisions and backends that
/// the call may reach, and [`Self::read`] holds the answer to that offer.
#[derive(Serialize)]
pub struct Question<'a> {
    function: &'a str,
    namespace: &'a str,
    method: &'a str,
    path: &'a str,
    query: &'a str,
    headers: BTreeMap<&'a str, String>,
    revisions: Vec<Offer<'a>>,
    backends: Vec<&'a BackendName>,
    #[serde(skip)]
    known: &'a Function,
}

#[derive(Serialize)]
struct Offer<'a> {
    name: &'a str,
    /// In percent.
    share: f64,
    ready: bool,
}

#[derive(Deserialize)]
struct Answer {
    revision: Option<String>,
    backend: Option<String>,
    headers: Option<BTreeMap<String, String>>,
}

/// A picker's answer that [`Question::read`] has accepted. It names only what was offered, and its
/// headers are safe to add to the call.
#[derive(Debug)]
pub struct Pick {
    pub revision: Option<Arc<str>>,
    pub backend: Option<BackendName>,
    pub headers: Vec<(HeaderName, HeaderValue)>,
}

/// Why [`Question::read`] rejects an answer. In each text, "it" is the picker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadAnswer {
    #[error("its answer is not a JSON object with `revision`, `backend` or `headers`")]
    Shape,
    #[error("it names a revision that it was not offered")]
    Revision,
    #[error("it names a backend that it was not offered")]
    Backend,
    #[error("it sets a header that it may not, or over {MAX_HEADERS}")]
    Header,
}

impl<'a> Question<'a> {
    /// `split` is what the call reaches without a picker. If the call's revision `is_named`, no
    /// revision outside the split is offered.
    pub fn new(
        function: &'a Function,
        (split, is_named): (&TrafficSplit, bool),
        head: CallHead<'a>,
        allows: impl Fn(&str) -> bool,
    ) -> Self {
        let reachable = |revision: &'a Revision| {
            revision.targets().map(|target| target.instance.backend()).filter(|name| allows(name))
        };
        let mut offers = Vec::new();
        let mut backends = Vec::new();
        for (position, revision) in function.revisions.iter().enumerate() {
            let share = split.percent_of(position);
            let is_free = !is_named && revision.role.is_offered();
            if (share > 0.0 || is_free) && reachable(revision).next().is_some() {
                let name = function.exact_name(revision);
                offers.push(Offer { name, share, ready: revision.can_serve() });
                backends.extend(Vec::from_iter(
                    reachable(revision).filter(|name| !backends.contains(name)),
                ));
            }
        }
        let mut headers: BTreeMap<&str, String> = BTreeMap::new();
        // Either may be a login to the federator, even on a call to a public function.
        for (name, value) in head
            .headers
            .iter()
            .filter(|(name, _)| ![AUTHORIZATION, PROXY_AUTHORIZATION].contains(name))
        {
            let joined = headers.entry(name.as_str()).or_default();
            if !joined.is_empty() {
                *joined += if name == http::header::COOKIE { "; " } else { ", " };
            }
            *joined += &String::from_utf8_lossy(value.as_bytes());
        }
        Self {
            function: &function.id.name,
            namespace: &function.id.namespace,
            method: head.method.as_str(),
            path: if head.path.is_empty() { "/" } else { head.path },
            query: head.query,
            headers,
            revisions: offers,
            backends,
            known: function,
        }
    }

    /// One bad part spoils the whole answer.
    pub fn read(&self, answer: &[u8]) -> Result<Pick, BadAnswer> {
        let is_object = answer.trim_ascii_start().starts_with(b"{");
        if !is_object {
            return Err(BadAnswer::Shape);
        }
        let answer: Answer = serde_json::from_slice(answer).map_err(|_| BadAnswer::Shape)?;
        let revision = answer.revision.filter(|name| !name.is_empty());
        if revision.as_deref().is_some_and(|name| !self.offers(name)) {
            return Err(BadAnswer::Revision);
        }
        let backend = match answer.backend.filter(|name| !name.is_empty()) {
            Some(name) => Some(self.offered_backend(&name).ok_or(BadAnswer::Backend)?.clone()),
            None => None,
        };
        let headers = answer.headers.unwrap_or_default();
        if headers.len() > MAX_HEADERS {
            return Err(BadAnswer::Header);
        }
        let headers: Option<Vec<_>> = headers.iter().map(added_header).collect();
        let headers = headers.ok_or(BadAnswer::Header)?;
        Ok(Pick { revision: revision.map(Into::into), backend, headers })
    }

    fn offered_backend(&self, name: &str) -> Option<&BackendName> {
        self.backends.iter().copied().find(|offered| offered.eq_ignore_ascii_case(name))
    }

    /// Whether a tag, a range or an alias leads only to revisions that were offered.
    fn offers(&self, name: &str) -> bool {
        let is_offered = |(position, _): &(usize, u64)| {
            let name = self.known.exact_name(&self.known.revisions[*position]);
            self.revisions.iter().any(|offer| offer.name == name)
        };
        super::resolve::split(self.known, name)
            .is_some_and(|split| !split.is_empty() && split.iter().all(is_offered))
    }
}

/// `None` if the header is malformed or reserved.
fn added_header((name, value): (&String, &String)) -> Option<(HeaderName, HeaderValue)> {
    let name: HeaderName = name.parse().ok()?;
    let dashed = name.as_str().replace('_', "-");
    let is_reserved = RESERVED.contains(&dashed.as_str())
        || ["proxy-", "x-forwarded-", "sec-websocket-"]
            .iter()
            .any(|start| dashed.starts_with(start))
        || header::is_of_the_federation(&name);
    if is_reserved {
        return None;
    }
    Some((name, value.parse().ok()?))
}
