//! One try of a call on one copy.

use std::pin::pin;
use std::time::Duration;

use http::header::LOCATION;
use http::uri::PathAndQuery;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, StatusCode, Version};
use http_body::Body;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use rustix::io::Errno;
use tokio::time::Instant;
use tokio_util::io::InspectReader;

use super::call::Call;
use super::replay::ReplayReader;
use super::reply::Answer;
use super::response_body::has_ended;
use super::watch::{Flow, Phase, Watch};
use super::{Invoker, ResponseBody, classify, headers};
use crate::backend::{Lease, Need, Pool, SendError};
use crate::model::{Instance, Revision};
use crate::openfaas::answer::{self, Obstacle, Verdict};
use crate::openfaas::header;
use crate::policy::outcome::{BodyEnd, Ending};

/// One try of a call on one copy. `try_copies` makes one for each copy that it sends the call to.
pub struct Attempt<'a> {
    pub pool: &'a Pool<ReplayReader>,
    pub revision: &'a Revision,
    pub instance: &'a Instance,
    pub has_gateway: bool,
    pub may_use_http2: bool,
    pub removed_headers: &'a [HeaderName],
    /// When the call came in, which is where its deadline counts from.
    pub called: Instant,
    /// The call's timeout. It also bounds each silence in the answer's body.
    pub limit: Duration,
    /// The time after any wait for the copy to wake.
    pub now: Instant,
}

/// An attempt that has ended without the function's answer. It has no outcome yet.
pub struct Unanswered {
    pub ending: Ending,
    /// The system's own account of a connection's failure.
    pub cause: Option<String>,
    /// How long the connection had been idle, if it broke and was not a new one.
    pub idle_for: Option<Duration>,
    /// The answer that came instead, if it is one to pass on.
    pub answer: Option<Answer>,
}

impl From<Ending> for Box<Unanswered> {
    fn from(ending: Ending) -> Self {
        Self::new(Unanswered { ending, cause: None, idle_for: None, answer: None })
    }
}

impl From<SendError> for Box<Unanswered> {
    fn from(error: SendError) -> Self {
        let (ending, cause, idle_for) = match error {
            SendError::MaybeSent { cause, idle_for } => (Ending::Lost, cause, idle_for),
            SendError::NoStream(cause) => (Ending::NotSent, cause, None),
            SendError::NeverSent(error) => match Errno::from_io_error(&error) {
                Some(Errno::MFILE | Errno::NFILE) => (Ending::NotSent, error.to_string(), None),
                _ => (Ending::NoConnection, error.to_string(), None),
            },
        };
        Self::new(Unanswered { ending, cause: Some(cause), idle_for, answer: None })
    }
}

impl Attempt<'_> {
    /// Returns the function's own answer, of any status, as soon as its head has come. `watch` is
    /// kept up to date, since this future is dropped if the caller leaves.
    pub async fn run(
        &self,
        invoker: &Invoker,
        call: &mut Call<'_>,
        target: PathAndQuery,
        mut lease: Lease<ReplayReader>,
        watch: &mut Watch,
    ) -> Result<Answer, Box<Unanswered>> {
        let start_time = self.start_time(call);
        let need = if self.may_use_http2 { call.need(&target) } else { Need::Http1 };
        let request = || {
            if !call.body.rewind() {
                return None;
            }
            watch.phase = Phase::Sent;
            let mut request = call.request_to(self.pool, self.instance, target.clone());
            if let Some(time) = &start_time {
                request.headers_mut().insert(&header::START_TIME, time.clone());
            }
            for name in self.removed_headers {
                request.headers_mut().remove(name);
            }
            Some(request)
        };
        let sent = {
            let mut sending = pin!(lease.send(need, request, self.now));
            // The deadline moves on while the caller's upload flows.
            let mut since = self.called;
            loop {
                let deadline = since + self.limit;
                if let Some(result) = invoker.timers.timeout_at(deadline, &mut sending).await {
                    break Some(result);
                }
                match call.body.last_progress() {
                    Some(progress) if progress > since => since = progress,
                    _ => break None,
                }
            }
        };
        let mut response = match (sent, &watch.phase) {
            (Some(result), _) => result?,
            (None, Phase::Unsent) => return Err(Ending::OutOfTime.into()),
            (None, _) => return Err(Ending::Deadline.into()),
        };
        let (status, began) = (response.status(), Instant::now());
        self.pool.backend.health.heard();
        if status == StatusCode::SWITCHING_PROTOCOLS {
            watch.phase = Phase::Answering(Flow::new(status, Verdict::FunctionsOwn, true, began));
            self.label(response.headers_mut());
            return tunnel(invoker, call, response, lease);
        }

        let is_answer_empty = has_ended(response.body());
        let mut response =
            Box::new(response.map(|body| ResponseBody::new(body, lease, self.limit)));
        self.learn_mark(call, response.headers());
        let context = self.context(call, is_answer_empty);
        let verdict = if answer::needs_body(status, response.headers()) {
            Box::pin(classify::classify(context, self.instance, &mut response)).await
        } else {
            answer::of_head(context, status, response.headers())
        };
        self.tidy(call, &mut response, start_time);
        // An answer of known length is no endless stream, whatever its type.
        let is_stream =
            response.body().size_hint().exact().is_none() && answer::is_stream(response.headers());
        let flow = Flow::new(status, verdict, is_stream, began);
        let ending = flow.ending(BodyEnd::Whole, began);
        watch.phase = Phase::Answering(flow);
        let answer = match verdict {
            Verdict::FunctionsOwn => return Ok(response),
            // The platform's text says what the limit is. The federator words the other refusals.
            Verdict::DidNotRun(Obstacle::TooLarge) => Some(response),
            Verdict::DidNotRun(_) => None,
            _ => Some(response),
        };
        Err(Box::new(Unanswered { ending, cause: None, idle_for: None, answer }))
    }

    /// Notes that the backend's gateway marks its answers. A mark that the caller has sent proves
    /// nothing, since a function may echo its headers.
    fn learn_mark(&self, call: &Call<'_>, answer: &HeaderMap) {
        let backend = &self.pool.backend;
        if !backend.marks_answers() && answer::has_mark(answer) && !answer::has_mark(&call.headers)
        {
            backend.saw_marked_answer();
        }
    }

    /// The start time that a gateway would add, if no gateway stands before or behind the
    /// federator. An outer federator always gets one, since it takes this federator for a gateway.
    fn start_time(&self, call: &Call<'_>) -> Option<HeaderValue> {
        let is_missing =
            !self.has_gateway && (call.is_from_federator || !answer::has_mark(&call.headers));
        is_missing.then(|| HeaderValue::from(jiff::Timestamp::now().as_nanosecond() as i64))
    }

    fn context<'c>(
        &'c self,
        call: &'c Call<'_>,
        is_answer_empty: bool,
    ) -> answer::AnsweredCall<'c> {
        answer::AnsweredCall {
            name: &self.instance.name,
            namespace: self.instance.location.own_namespace.as_deref(),
            through_gateway: self.has_gateway,
            expects_mark: self.pool.backend.marks_answers(),
            is_answer_empty,
            through_federator: self.pool.backend.is_federator(),
            is_async: call.path.is_async,
            is_head: call.head.method == Method::HEAD,
            request_headers: &call.headers,
        }
    }

    /// Tells the caller which backend and revision answered.
    fn label(&self, headers: &mut HeaderMap) {
        headers.insert(&header::BACKEND, self.pool.name_header.clone());
        if let Some(tag) = &self.revision.routing.tag_header {
            headers.insert(&header::REVISION, tag.clone());
        }
    }

    /// Makes a backend's answer fit for the caller.
    fn tidy(
        &self,
        call: &Call<'_>,
        response: &mut Response<ResponseBody>,
        start: Option<HeaderValue>,
    ) {
        *response.version_mut() = Version::HTTP_11;
        let is_moved = response.status() == StatusCode::MOVED_PERMANENTLY;
        let headers = response.headers_mut();
        headers::strip_hop_by_hop(headers);
        self.label(headers);

        if let Some(time) = start {
            headers.entry(&header::START_TIME).or_insert(time);
        }
        // The platform redirects a path with `//` to a clean one, under the backend's own names.
        if is_moved && !headers.contains_key(&header::DURATION) {
            let base = call.base_on(&self.pool.backend, self.instance);
            let public = headers.get(LOCATION).and_then(|location| {
                let location = location.to_str().ok()?;
                let unprefixed = || location.strip_prefix(&base[self.pool.backend.prefix.len()..]);
                let suffix = location.strip_prefix(&base).or_else(unprefixed)?;
                if !suffix.starts_with('/') {
                    return None;
                }
                format!("{}{suffix}", call.public_base()).parse().ok()
            });
            if let Some(location) = public {
                headers.insert(LOCATION, location);
            }
        }
    }
}

/// Joins the two connections once both have switched. The tunnel keeps the call in flight.
fn tunnel(
    invoker: &Invoker,
    call: &mut Call<'_>,
    mut response: Response<Incoming>,
    lease: Lease<ReplayReader>,
) -> Result<Answer, Box<Unanswered>> {
    let Some(caller) = call.upgrade.take() else {
        let cause = "it switched protocols unasked".to_owned();
        return Err(SendError::MaybeSent { cause, idle_for: None }.into());
    };
    let upstream = hyper::upgrade::on(&mut response);
    let backend = lease.backend().clone();
    let copying = tokio::task::spawn_local(async move {
        if let Ok((caller, upstream)) = tokio::try_join!(caller, upstream) {
            let mut caller = TokioIo::new(caller);
            // What flows here shows that the link is not cut, however slow the probes are.
            let mut upstream =
                InspectReader::new(TokioIo::new(upstream), |_| backend.health.heard());
            // Either side's failure closes the other, which is all that a tunnel can say.
            let _ = tokio::io::copy_bidirectional(&mut caller, &mut upstream).await;
        }
    });
    lease.hand_over(copying.abort_handle());
    let permit = call.permit.take();
    invoker.tunnels.spawn_local(async move { (copying.await, lease, permit) });
    headers::strip_hop_by_hop(response.headers_mut());
    headers::keep_websocket(response.headers_mut());
    Ok(Box::new(response.map(|_| ResponseBody::default())))
}
