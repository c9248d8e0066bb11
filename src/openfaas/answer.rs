//! Reads the answer to an invocation: did the function run?
//!
//! A function can relay the error of a call that it made itself. So an answer is the platform's
//! only if its status, headers and text all agree, and the text names this function.

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, StatusCode};

use super::header;

/// How much of a body [`read`] needs.
pub const EVIDENCE_BYTES: usize = 512;
/// How a provider starts the one error after a possible run that names the function.
pub const CANNOT_REACH: &str = "Can't reach service for: ";

/// What [`read`] makes of an answer: who gave it, and so whether the function ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The platform refused the call before it reached the function.
    DidNotRun(Obstacle),
    /// A platform error that can follow a run.
    MayHaveRun,
    /// An inner federator's connection to its backend broke.
    Unanswered,
    /// A watchdog is full, but the function may be passing on another's refusal.
    MayBeFull,
    /// The answer did not come from OpenFaaS at all, so the function may or may not have run.
    Foreign,
    /// The function answered, or nothing shows that the platform did.
    FunctionsOwn,
}

/// What kept a call from the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("the function is at its max_inflight there")]
    Full,
    #[error("the function is unknown there, or has no ready replica")]
    Unavailable,
    #[error("it has no queue")]
    NoQueue,
}

/// What [`read`] must know of the call that was answered, and of the way that the call took.
#[derive(Clone, Copy, Debug)]
pub struct AnsweredCall<'a> {
    /// The function's name on the backend, without a namespace.
    pub name: &'a str,
    /// The backend's own name for the namespace.
    pub namespace: Option<&'a str>,
    pub through_gateway: bool,
    pub through_federator: bool,
    pub is_async: bool,
    /// The answer to a HEAD has no text to go by.
    pub is_head: bool,
    /// Whether the caller accepts a stream. For such a call no hop adds its usual headers, and a
    /// dead pod gives an empty 200.
    pub accepts_stream: bool,
}

pub fn accepts_stream(request: &HeaderMap) -> bool {
    let mut accepted = request.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
    accepted.any(|text| text.contains("text/event-stream") || text.contains("application/x-ndjson"))
}

/// Whether a 200 with no body is all that a streaming path makes of a dead upstream.
pub fn may_be_dead_stream(status: StatusCode, headers: &HeaderMap) -> bool {
    status == StatusCode::OK
        && !headers.contains_key(CONTENT_TYPE)
        && !headers.contains_key(&header::DURATION)
}

/// Whether the head leaves open who answered, so that [`read`] needs the start of the body.
pub fn needs_body(status: StatusCode, headers: &HeaderMap) -> bool {
    matches!(status.as_u16(), 400 | 404 | 405 | 408 | 429 | 500..=504)
        && (!headers.contains_key(&header::DURATION) || marker(headers) == Some(b"of-watchdog"))
}

/// Judges an answer by its head and the first [`EVIDENCE_BYTES`] of its body.
pub fn read(
    call: AnsweredCall<'_>,
    status: StatusCode,
    headers: &HeaderMap,
    body: &[u8],
) -> Verdict {
    use Obstacle::{Full, NoQueue, Unavailable};
    use Verdict::{DidNotRun, Foreign, FunctionsOwn, MayBeFull, MayHaveRun};

    if !needs_body(status, headers) {
        return FunctionsOwn;
    }
    let text = String::from_utf8_lossy(body);
    let text = text.trim_end();
    let marker = marker(headers);
    // A federator names the backend on whatever it relays.
    let is_federators_answer =
        marker == Some(header::FEDERATION.as_bytes()) && !headers.contains_key(&header::BACKEND);
    if call.through_federator && is_federators_answer {
        return of_federator(status);
    }
    // Older providers and watchdogs send no marker.
    let marked = |sender: &[u8]| marker.is_none_or(|marker| marker == sender);
    let provider_says = |start: &str| {
        let name = text.strip_prefix(start).and_then(|rest| rest.strip_suffix('.'));
        marked(b"proxy") && name.is_some_and(|name| call.is_named(name))
    };
    // A gateway marks whatever it relays.
    let from_gateway = call.through_gateway
        && !headers.contains_key(&header::START_TIME)
        && !headers.contains_key(&header::SERVED_BY);
    let failed_lookup = text
        .strip_prefix("error finding function ")
        .and_then(|rest| rest.split_once(':'))
        .is_some_and(|(name, _)| call.is_named(name));

    // Some refusals name no function, so only a missing duration header shows that no function
    // has relayed them. A call that accepts a stream never gets that header, and stays in doubt.
    let unless_relayed = |verdict, in_doubt| if call.accepts_stream { in_doubt } else { verdict };
    // A bare provider marks nothing, but it sends no web pages either.
    let content_type = headers.get(CONTENT_TYPE);
    let is_page = content_type.is_some_and(|value| value.as_bytes().starts_with(b"text/html"));
    let is_page_from_bare = !call.through_gateway && is_page && !call.accepts_stream;
    let is_foreign = marker.is_none() && (from_gateway || is_page_from_bare);

    match status.as_u16() {
        404 if call.is_async => DidNotRun(NoQueue),
        404 | 500 if from_gateway && (failed_lookup || call.is_head) => DidNotRun(Unavailable),
        503 if call.is_head && marker == Some(b"proxy") => DidNotRun(Unavailable),
        429 if call.is_head && marker == Some(b"faas-middleware") => {
            unless_relayed(DidNotRun(Full), MayBeFull)
        }
        404 if from_gateway && text == "404 page not found" => DidNotRun(Unavailable),
        404 if provider_says("Cannot find service: ") => DidNotRun(Unavailable),
        503 if provider_says("No endpoints available for: ") => DidNotRun(Unavailable),
        500 if provider_says("Failed to resolve service: ") => DidNotRun(Unavailable),
        400 if marked(b"proxy") && text == "Provide function name in the request path" => {
            unless_relayed(DidNotRun(Unavailable), MayHaveRun)
        }
        405 if text.starts_with("Function invocations disabled due to error") => {
            unless_relayed(DidNotRun(Unavailable), MayHaveRun)
        }
        429 if marked(b"faas-middleware")
            && text.starts_with("Concurrent request limit exceeded") =>
        {
            unless_relayed(DidNotRun(Full), MayBeFull)
        }
        500 if provider_says(CANNOT_REACH) => MayHaveRun,
        502 if text.is_empty() && !headers.contains_key(CONTENT_TYPE) => MayHaveRun,
        500 | 504 if marker == Some(b"of-watchdog") && text.is_empty() => MayHaveRun,
        408 if text == "Killed process." => MayHaveRun,
        404 | 500 | 502..=599 if is_foreign => Foreign,
        _ => FunctionsOwn,
    }
}

/// Judges an answer that an inner federator gave itself.
fn of_federator(status: StatusCode) -> Verdict {
    match status.as_u16() {
        404 | 503 => Verdict::DidNotRun(Obstacle::Unavailable),
        429 => Verdict::DidNotRun(Obstacle::Full),
        501 => Verdict::DidNotRun(Obstacle::NoQueue),
        502 => Verdict::Unanswered,
        _ => Verdict::FunctionsOwn,
    }
}

impl AnsweredCall<'_> {
    /// Whether `name`, from an error's text, is the called function as `NAME` or `NAME.NAMESPACE`.
    fn is_named(&self, name: &str) -> bool {
        let Some(rest) = name.strip_prefix(self.name) else { return false };
        match rest.strip_prefix('.') {
            // Where no namespace was sent, the gateway adds one of its own choice.
            Some(namespace) => self.namespace.is_none_or(|sent| sent == namespace),
            None => rest.is_empty(),
        }
    }
}

/// The name of the part of the platform that says it answered, if any does.
fn marker(headers: &HeaderMap) -> Option<&[u8]> {
    headers.get(&header::INTERNAL).map(http::HeaderValue::as_bytes)
}

#[cfg(test)]
mod tests {
    use super::Obstacle::*;
    use super::Verdict::*;
    use super::*;

    const GATEWAY: AnsweredCall = AnsweredCall {
        name: "pay",
        namespace: Some("ns"),
        through_gateway: true,
        through_federator: false,
        is_async: false,
        is_head: false,
        accepts_stream: false,
    };
    const PROVIDER: AnsweredCall = AnsweredCall { through_gateway: false, ..GATEWAY };
    const QUEUE: AnsweredCall = AnsweredCall { is_async: true, ..GATEWAY };

    const HEAD: AnsweredCall = AnsweredCall { is_head: true, ..GATEWAY };

    const STREAM: AnsweredCall = AnsweredCall { accepts_stream: true, ..GATEWAY };

    const RELAYED: &str = "x-start-time=1";
    const PROXY: &str = "x-start-time=1 x-openfaas-internal=proxy";
    const RAN: &str = "x-start-time=1 x-duration-seconds=0.1";
    const NO_ENDPOINTS: &str = "No endpoints available for: pay.\n";
    const LIMIT: &str = "Concurrent request limit exceeded. Max concurrent requests: 1\n";
    const LOOKUP: &str = "error finding function pay.ns: server returned non-200";

    #[test]
    fn reads_every_known_answer() {
        let unavailable = DidNotRun(Unavailable);
        #[rustfmt::skip]
        let table = [
            ("failed lookup", GATEWAY, 404, "", LOOKUP, unavailable),
            ("failed wake-up", GATEWAY, 500, "", LOOKUP, unavailable),
            ("no route", GATEWAY, 404, "", "404 page not found\n", unavailable),
            ("no endpoints", GATEWAY, 503, PROXY, NO_ENDPOINTS, unavailable),
            ("no endpoints, unmarked",
                GATEWAY, 503, RELAYED, "No endpoints available for: pay.ns.\n", unavailable),
            ("no endpoints, bare", PROVIDER, 503, "", NO_ENDPOINTS, unavailable),
            ("oldest provider", PROVIDER, 404, "", "Cannot find service: pay.", unavailable),
            ("unresolved", GATEWAY, 500, PROXY, "Failed to resolve service: pay.", unavailable),
            ("no name",
                GATEWAY, 400, PROXY, "Provide function name in the request path", unavailable),
            ("disabled", GATEWAY, 405, RELAYED,
                "Function invocations disabled due to error: x", unavailable),
            ("full", GATEWAY, 429, "x-openfaas-internal=faas-middleware", LIMIT, DidNotRun(Full)),
            ("full, unmarked", GATEWAY, 429, RELAYED, LIMIT, DidNotRun(Full)),
            ("no queue", QUEUE, 404, "", "404 page not found\n", DidNotRun(NoQueue)),
            ("HEAD, failed lookup", HEAD, 404, "", "", unavailable),
            ("HEAD, no endpoints", HEAD, 503, PROXY, "", unavailable),
            ("HEAD, relayed 404", HEAD, 404, RELAYED, "", FunctionsOwn),

            ("empty 502", GATEWAY, 502, RELAYED, "", MayHaveRun),
            ("lost connection", GATEWAY, 500, PROXY, "Can't reach service for: pay.\n", MayHaveRun),
            ("lost connection, bare",
                PROVIDER, 500, "", "Can't reach service for: pay.ns.\n", MayHaveRun),
            ("watchdog's timeout", GATEWAY, 504,
                "x-openfaas-internal=of-watchdog x-duration-seconds=9", "", MayHaveRun),
            ("classic timeout", GATEWAY, 408, RELAYED, "Killed process.\n", MayHaveRun),

            ("success", GATEWAY, 200, RELAYED, "", FunctionsOwn),
            ("crash", GATEWAY, 500, RELAYED, "exit status 1", FunctionsOwn),
            ("502 with a type",
                GATEWAY, 502, "x-start-time=1 content-type=text/plain", "", FunctionsOwn),
            ("ingress's page", GATEWAY, 404, "content-type=text/html", "<html>", Foreign),
            ("mesh's error",
                GATEWAY, 503, "content-type=text/plain", "no healthy upstream", Foreign),
            ("400 page", GATEWAY, 400, "content-type=text/html", "<html>", FunctionsOwn),
            ("function's page",
                GATEWAY, 404, "x-start-time=1 content-type=text/html", "<html>", FunctionsOwn),
            ("page, bare", PROVIDER, 404, "content-type=text/html", "<html>", Foreign),
            ("stream, full", STREAM, 429, "x-openfaas-internal=faas-middleware", LIMIT, MayBeFull),
            ("stream, no endpoints", STREAM, 503, PROXY, NO_ENDPOINTS, unavailable),
            ("function's 429", GATEWAY, 429, RELAYED, "slow down", FunctionsOwn),
            ("middleware's 401",
                GATEWAY, 401, "x-openfaas-internal=faas-middleware", "no token", FunctionsOwn),
            ("queue's error", QUEUE, 500, RELAYED, "Error queuing request: timeout", FunctionsOwn),
            // A function that relays the error of a call that it made.
            ("relayed no endpoints", GATEWAY, 503, RAN, NO_ENDPOINTS, FunctionsOwn),
            ("relayed full", GATEWAY, 429, RAN, LIMIT, FunctionsOwn),
            ("longer name",
                GATEWAY, 503, PROXY, "No endpoints available for: payroll.\n", FunctionsOwn),
            ("other namespace",
                GATEWAY, 503, PROXY, "No endpoints available for: pay.other.\n", FunctionsOwn),
            ("relayed lookup", GATEWAY, 404, RELAYED, LOOKUP, FunctionsOwn),
            ("relayed no route", GATEWAY, 404, RELAYED, "404 page not found\n", FunctionsOwn),
            ("lookup, bare", PROVIDER, 404, "", LOOKUP, FunctionsOwn),
            ("no route, bare", PROVIDER, 404, "", "404 page not found\n", FunctionsOwn),
        ];
        for (case, call, status, headers, body, expected) in table {
            let map = headers
                .split_whitespace()
                .map(|pair| pair.split_once('=').unwrap())
                .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
                .collect();
            let verdict = read(call, StatusCode::from_u16(status).unwrap(), &map, body.as_bytes());
            assert_eq!(verdict, expected, "{case}: {status} [{headers}] {body}");
        }
    }
}
