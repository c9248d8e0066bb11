//! Reads the answer to an invocation: did the function run?
//!
//! A function can relay the error of a call that it made itself. So an answer is the platform's
//! only if its status, headers and text all agree, and the text names this function.

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, StatusCode};

use super::header;

/// How much of a body [`read`] needs.
pub const EVIDENCE_BYTES: usize = 512;
/// How a provider starts the one error after a possible run that names the function.
pub const CANNOT_REACH: &str = "Can't reach service for: ";

/// How a provider starts its answer when it has no replica for the call.
pub const NO_ENDPOINTS: &str = "No endpoints available for: ";
/// How the Lambda provider starts its answer to a call that Lambda cannot carry.
pub const TOO_LARGE: &str = "The request is too large for: ";
/// How a watchdog starts its answer when it is at its `max_inflight`.
pub const CONCURRENCY_LIMIT: &str = "Concurrent request limit exceeded";

/// How a federator starts its answer when every queue that it tried was down.
pub const NO_QUEUE_IS_UP: &str = "no queue is up";
/// What a gateway says when it cannot hand a call to NATS at all. `stan: connection closed` is not
/// among them, since a call that was waiting for its acknowledgement gets that text too.
const QUEUE_IS_DOWN: [&str; 2] =
    ["nats: outbound buffer limit exceeded", "nats: connection closed"];
const TOO_LARGE_TO_QUEUE: [&str; 2] = ["request body too large", "nats: maximum payload exceeded"];

/// What [`read`] makes of an answer: who gave it, and so whether the function ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The platform refused the call before it reached the function.
    DidNotRun(Obstacle),
    /// A platform error that can follow a run.
    MayHaveRun,
    /// An error of the gateway's queue that can follow the queuing.
    MayBeQueued,
    /// The empty 200 that a streaming path makes of a dead pod.
    EmptyStream,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The function is at its `max_inflight`.
    Full,
    /// The function is unknown there, or has no ready replica.
    Unavailable,
    NoQueue,
    QueueDown,
    /// The body is too large for the queue, or for Lambda.
    TooLarge,
}

/// What [`read`] must know of the call that was answered, and of the way that the call took.
#[derive(Clone, Copy, Debug)]
pub struct AnsweredCall<'a> {
    /// The function's name on the backend, without a namespace.
    pub name: &'a str,
    /// The backend's own name for the namespace.
    pub namespace: Option<&'a str>,
    pub through_gateway: bool,
    /// Whether the gateway's mark has been seen on an earlier answer of this backend.
    pub expects_mark: bool,
    pub through_federator: bool,
    pub is_async: bool,
    /// The answer to a HEAD has no text to go by.
    pub is_head: bool,
    pub request_headers: &'a HeaderMap,
    /// Whether the answer has no body at all.
    pub is_answer_empty: bool,
}

/// Whether an answer says that it is a stream of events or of lines.
pub fn is_stream(answer: &HeaderMap) -> bool {
    answer.get(CONTENT_TYPE).is_some_and(names_a_stream)
}

fn names_a_stream(media_types: &HeaderValue) -> bool {
    let text = media_types.to_str().unwrap_or_default();
    text.contains("text/event-stream") || text.contains("application/x-ndjson")
}

/// Whether an answer bears the mark that a gateway puts on whatever it relays.
pub fn has_mark(headers: &HeaderMap) -> bool {
    // Every answer is asked this, and a pass over its few names costs less than hashing one.
    headers.keys().any(|name| *name == header::START_TIME)
}

/// Whether the head leaves open who answered, so that [`read`] needs the start of the body.
pub fn needs_body(status: StatusCode, headers: &HeaderMap) -> bool {
    matches!(status.as_u16(), 400 | 404 | 405 | 408 | 413 | 429 | 500..=504)
        && (!headers.contains_key(&header::DURATION) || marker(headers) == Some(b"of-watchdog"))
}

/// Judges an answer by its head and, if it [`needs_body`], the first [`EVIDENCE_BYTES`] of that.
pub fn read(
    call: AnsweredCall<'_>,
    status: StatusCode,
    headers: &HeaderMap,
    body: &[u8],
) -> Verdict {
    use Obstacle::{Full, NoQueue, Unavailable};
    use Verdict::{DidNotRun, Foreign, FunctionsOwn, MayBeFull, MayHaveRun};

    if !needs_body(status, headers) {
        return of_head(call, status, headers);
    }
    let text = String::from_utf8_lossy(body);
    let text = text.trim_end();
    let marker = marker(headers);
    // A federator names the backend on whatever it relays.
    let is_federators_answer =
        marker == Some(header::FEDERATION.as_bytes()) && !headers.contains_key(&header::BACKEND);
    if call.through_federator && is_federators_answer {
        return of_federator(status, text);
    }
    // Older providers and watchdogs send no marker.
    let marked = |sender: &[u8]| marker.is_none_or(|marker| marker == sender);
    let provider_says = |start: &str| {
        let name = text.strip_prefix(start).and_then(|rest| rest.strip_suffix('.'));
        marked(b"proxy") && name.is_some_and(|name| call.is_named(name))
    };
    let names_as_too_large = || {
        let name = text.strip_prefix(TOO_LARGE).and_then(|rest| rest.split_once(".\n"));
        marker == Some(b"proxy") && name.is_some_and(|(name, _)| call.is_named(name))
    };
    let from_gateway = call.through_gateway && !was_relayed(headers);
    let failed_lookup = text
        .strip_prefix("error finding function ")
        .and_then(|rest| rest.split_once(':'))
        .is_some_and(|(name, _)| call.is_named(name));

    // Some refusals name no function, so only a missing duration header shows that no function
    // has relayed them. A call that accepts a stream never gets that header, and stays in doubt.
    let unless_relayed = |verdict, in_doubt| if call.accepts_stream() { in_doubt } else { verdict };
    // A bare provider marks nothing, but it sends no web pages either.
    let is_page_from_bare = !call.through_gateway && is_page(headers) && !call.accepts_stream();

    match status.as_u16() {
        404 if call.is_async => DidNotRun(NoQueue),
        404 | 500 if from_gateway && (failed_lookup || call.is_head) => DidNotRun(Unavailable),
        503 if call.is_head && marker == Some(b"proxy") => DidNotRun(Unavailable),
        429 if call.is_head && marker == Some(b"faas-middleware") => {
            unless_relayed(DidNotRun(Full), MayBeFull)
        }
        404 if from_gateway && text == "404 page not found" => DidNotRun(Unavailable),
        404 if provider_says("Cannot find service: ") => DidNotRun(Unavailable),
        503 if provider_says(NO_ENDPOINTS) => DidNotRun(Unavailable),
        500 if provider_says("Failed to resolve service: ") => DidNotRun(Unavailable),
        400 if marked(b"proxy") && text == "Provide function name in the request path" => {
            unless_relayed(DidNotRun(Unavailable), MayHaveRun)
        }
        405 if text.starts_with("Function invocations disabled due to error") => {
            unless_relayed(DidNotRun(Unavailable), MayHaveRun)
        }
        429 if marked(b"faas-middleware") && text.starts_with(CONCURRENCY_LIMIT) => {
            unless_relayed(DidNotRun(Full), MayBeFull)
        }
        413 if names_as_too_large() => DidNotRun(Obstacle::TooLarge),
        500 if provider_says(CANNOT_REACH) => MayHaveRun,
        502 if text.is_empty() && !headers.contains_key(CONTENT_TYPE) => MayHaveRun,
        500 | 504 if marker == Some(b"of-watchdog") && text.is_empty() => MayHaveRun,
        408 if text == "Killed process." => MayHaveRun,
        _ if from_gateway && marker.is_none() => Foreign,
        404 | 500 | 502..=599 if is_page_from_bare && marker.is_none() => Foreign,
        500 if call.is_async => of_queue(text),
        _ => FunctionsOwn,
    }
}

/// Judges an answer that does not [need its body](needs_body) to be read.
pub fn of_head(call: AnsweredCall<'_>, status: StatusCode, headers: &HeaderMap) -> Verdict {
    let is_untimed = || !headers.contains_key(&header::DURATION);
    let may_be_dead_stream = call.is_answer_empty && !call.is_head && call.accepts_stream();
    if may_be_dead_stream
        && status == StatusCode::OK
        && !headers.contains_key(CONTENT_TYPE)
        && is_untimed()
    {
        return Verdict::EmptyStream;
    }
    // Some backends never show the mark. Their successes must not all be taken for the edge's.
    let needs_mark = call.expects_mark || !status.is_success() || is_page(headers);
    let is_unmarked = || !was_relayed(headers) && marker(headers).is_none() && is_untimed();
    if call.through_gateway && needs_mark && is_unmarked() {
        return Verdict::Foreign;
    }
    Verdict::FunctionsOwn
}

/// Judges a gateway's 500 to an asynchronous call. Only newer gateways send the prefix.
fn of_queue(text: &str) -> Verdict {
    let cause = text.strip_prefix("Error queuing request: ").unwrap_or(text);
    let is_one_of = |starts: [&str; 2]| starts.iter().any(|start| cause.starts_with(start));
    if is_one_of(QUEUE_IS_DOWN) {
        Verdict::DidNotRun(Obstacle::QueueDown)
    } else if is_one_of(TOO_LARGE_TO_QUEUE) {
        Verdict::DidNotRun(Obstacle::TooLarge)
    } else {
        Verdict::MayBeQueued
    }
}

/// Judges an answer that an inner federator gave itself.
fn of_federator(status: StatusCode, text: &str) -> Verdict {
    match status.as_u16() {
        503 if text.starts_with(NO_QUEUE_IS_UP) => Verdict::DidNotRun(Obstacle::QueueDown),
        404 | 503 => Verdict::DidNotRun(Obstacle::Unavailable),
        429 => Verdict::DidNotRun(Obstacle::Full),
        501 => Verdict::DidNotRun(Obstacle::NoQueue),
        502 => Verdict::Unanswered,
        _ => Verdict::FunctionsOwn,
    }
}

impl AnsweredCall<'_> {
    /// Whether the caller accepts a stream. For such a call no hop adds its usual headers, and a
    /// dead pod gives an empty 200.
    fn accepts_stream(&self) -> bool {
        self.request_headers.get_all(ACCEPT).iter().any(names_a_stream)
    }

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

fn was_relayed(headers: &HeaderMap) -> bool {
    has_mark(headers) || headers.contains_key(&header::SERVED_BY)
}

fn is_page(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(b"text/html"))
}

/// The name of the part of the platform that says it answered, if any does.
fn marker(headers: &HeaderMap) -> Option<&[u8]> {
    headers.get(&header::INTERNAL).map(HeaderValue::as_bytes)
}

#[cfg(test)]
mod tests {
    use super::Obstacle::*;
    use super::Verdict::*;
    use super::*;

    const RELAYED: &str = "x-start-time=1";
    const PROXY: &str = "x-start-time=1 x-openfaas-internal=proxy";
    const RAN: &str = "x-start-time=1 x-duration-seconds=0.1";
    const NO_ENDPOINTS: &str = "No endpoints available for: pay.\n";
    const LIMIT: &str = "Concurrent request limit exceeded. Max concurrent requests: 1\n";
    const LOOKUP: &str = "error finding function pay.ns: server returned non-200";

    #[test]
    fn reads_every_known_answer() {
        let no_headers = HeaderMap::new();
        let accepting_events =
            HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("text/event-stream"))]);
        let gateway = AnsweredCall {
            name: "pay",
            namespace: Some("ns"),
            through_gateway: true,
            expects_mark: true,
            is_answer_empty: false,
            through_federator: false,
            is_async: false,
            is_head: false,
            request_headers: &no_headers,
        };
        let provider = AnsweredCall { through_gateway: false, ..gateway };
        let queue = AnsweredCall { is_async: true, ..gateway };
        let head = AnsweredCall { is_head: true, ..gateway };
        let stream = AnsweredCall { request_headers: &accepting_events, ..gateway };
        let empty_stream = AnsweredCall { is_answer_empty: true, ..stream };
        let never_marked = AnsweredCall { expects_mark: false, ..gateway };

        let unavailable = DidNotRun(Unavailable);
        #[rustfmt::skip]
        let table = [
            ("failed lookup", gateway, 404, "", LOOKUP, unavailable),
            ("failed wake-up", gateway, 500, "", LOOKUP, unavailable),
            ("no route", gateway, 404, "", "404 page not found\n", unavailable),
            ("no endpoints", gateway, 503, PROXY, NO_ENDPOINTS, unavailable),
            ("no endpoints, unmarked",
                gateway, 503, RELAYED, "No endpoints available for: pay.ns.\n", unavailable),
            ("no endpoints, bare", provider, 503, "", NO_ENDPOINTS, unavailable),
            ("oldest provider", provider, 404, "", "Cannot find service: pay.", unavailable),
            ("unresolved", gateway, 500, PROXY, "Failed to resolve service: pay.", unavailable),
            ("no name",
                gateway, 400, PROXY, "Provide function name in the request path", unavailable),
            ("disabled", gateway, 405, RELAYED,
                "Function invocations disabled due to error: x", unavailable),
            ("full", gateway, 429, "x-openfaas-internal=faas-middleware", LIMIT, DidNotRun(Full)),
            ("full, unmarked", gateway, 429, RELAYED, LIMIT, DidNotRun(Full)),
            ("no queue", queue, 404, "", "404 page not found\n", DidNotRun(NoQueue)),
            ("HEAD, failed lookup", head, 404, "", "", unavailable),
            ("HEAD, no endpoints", head, 503, PROXY, "", unavailable),
            ("HEAD, relayed 404", head, 404, RELAYED, "", FunctionsOwn),

            ("empty 502", gateway, 502, RELAYED, "", MayHaveRun),
            ("lost connection", gateway, 500, PROXY, "Can't reach service for: pay.\n", MayHaveRun),
            ("lost connection, bare",
                provider, 500, "", "Can't reach service for: pay.ns.\n", MayHaveRun),
            ("watchdog's timeout", gateway, 504,
                "x-openfaas-internal=of-watchdog x-duration-seconds=9", "", MayHaveRun),
            ("classic timeout", gateway, 408, RELAYED, "Killed process.\n", MayHaveRun),

            ("success", gateway, 200, RELAYED, "", FunctionsOwn),
            ("crash", gateway, 500, RELAYED, "exit status 1", FunctionsOwn),
            ("502 with a type",
                gateway, 502, "x-start-time=1 content-type=text/plain", "", FunctionsOwn),
            ("ingress's page", gateway, 404, "content-type=text/html", "<html>", Foreign),
            ("mesh's error",
                gateway, 503, "content-type=text/plain", "no healthy upstream", Foreign),
            ("400 page", gateway, 400, "content-type=text/html", "<html>", Foreign),
            ("edge's 403", gateway, 403, "", "", Foreign),
            ("edge's redirect", never_marked, 308, "", "", Foreign),
            ("edge's 429", gateway, 429, "", "slow down", Foreign),
            ("edge's 200", gateway, 200, "", "", Foreign),
            ("edge's 200 page", never_marked, 200, "content-type=text/html", "", Foreign),
            ("success, never marked", never_marked, 200, "", "", FunctionsOwn),
            ("function's 403, bare", provider, 403, "content-type=text/html", "", FunctionsOwn),
            ("dead pod's stream", empty_stream, 200, RELAYED, "", EmptyStream),
            ("function's page",
                gateway, 404, "x-start-time=1 content-type=text/html", "<html>", FunctionsOwn),
            ("page, bare", provider, 404, "content-type=text/html", "<html>", Foreign),
            ("stream, full", stream, 429, "x-openfaas-internal=faas-middleware", LIMIT, MayBeFull),
            ("stream, no endpoints", stream, 503, PROXY, NO_ENDPOINTS, unavailable),
            ("function's 429", gateway, 429, RELAYED, "slow down", FunctionsOwn),
            ("middleware's 401",
                gateway, 401, "x-openfaas-internal=faas-middleware", "no token", FunctionsOwn),
            ("queue's error", queue, 500, RELAYED, "Error queuing request: timeout", MayBeQueued),
            ("queue's connection closed",
                queue, 500, RELAYED, "stan: connection closed\n", MayBeQueued),
            ("NATS is dead",
                queue, 500, RELAYED, "nats: outbound buffer limit exceeded\n", DidNotRun(QueueDown)),
            ("too large for NATS",
                queue, 500, RELAYED, "nats: maximum payload exceeded\n", DidNotRun(TooLarge)),
            ("too large for the gateway", queue, 500, RELAYED,
                "Error queuing request: request body too large (300000 bytes)", DidNotRun(TooLarge)),
            // A function that relays the error of a call that it made.
            ("relayed no endpoints", gateway, 503, RAN, NO_ENDPOINTS, FunctionsOwn),
            ("relayed full", gateway, 429, RAN, LIMIT, FunctionsOwn),
            ("longer name",
                gateway, 503, PROXY, "No endpoints available for: payroll.\n", FunctionsOwn),
            ("other namespace",
                gateway, 503, PROXY, "No endpoints available for: pay.other.\n", FunctionsOwn),
            ("relayed lookup", gateway, 404, RELAYED, LOOKUP, FunctionsOwn),
            ("relayed no route", gateway, 404, RELAYED, "404 page not found\n", FunctionsOwn),
            ("lookup, bare", provider, 404, "", LOOKUP, FunctionsOwn),
            ("no route, bare", provider, 404, "", "404 page not found\n", FunctionsOwn),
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
