//! One try of a call on one copy.

use std::pin::pin;
use std::time::Duration;

use http::header::LOCATION;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, Version};
use http_body::Body;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::time::{Instant, timeout_at};
use tokio_util::io::InspectReader;

use super::assignment::Assignment;
use super::call::Call;
use super::error::CallError;
use super::misses::Miss;
use super::replay::ReplayReader;
use super::{Invoker, ResponseBody, classify, headers};
use crate::backend::{Lease, Pool, SendError};
use crate::model::{Instance, Revision};
use crate::openfaas::answer::{self, Verdict};
use crate::openfaas::header;

/// One try of a call on one copy. `try_copies` makes one for each copy that it sends the call to.
pub struct Attempt<'a> {
    pub pool: &'a Pool<ReplayReader>,
    pub revision: &'a Revision,
    pub instance: &'a Instance,
    pub has_gateway: bool,
    pub is_async: bool,
    /// Set if the outcome counts towards a rollout.
    pub assigned: Option<Assignment<'a>>,
    pub started: Instant,
    /// When the call came in, which is where its deadline counts from.
    pub called: Instant,
    /// The call's timeout. It also bounds each silence in the answer's body.
    pub limit: Duration,
}

/// The response for the caller. It is boxed once, so that it is not copied at each step on its way
/// out.
pub type Answer = Box<Response<ResponseBody>>;

/// How an attempt ended.
pub enum AttemptResult {
    /// The function itself answered, with any status. The call ends here.
    Answered(Answer),
    /// The function's answer did not come. Holds the platform's error, if there is one to pass on.
    Missed(Miss, Option<Answer>),
    /// The call's deadline passed, so no other copy is tried.
    TimedOut,
}

impl Attempt<'_> {
    pub async fn run(
        &self,
        invoker: &Invoker,
        call: &mut Call<'_>,
        mut lease: Lease<ReplayReader>,
    ) -> Result<AttemptResult, CallError> {
        let target = call.target_on(&self.pool.backend, self.instance)?;
        let start_time = self.start_time(call);
        let request = || {
            let mut request = call.request_to(self.pool, self.instance, target.clone());
            if let Some(time) = &start_time {
                request.headers_mut().insert(&header::START_TIME, time.clone());
            }
            request
        };
        let sent = {
            let mut sending = pin!(lease.send(request, self.started));
            // The deadline moves on while the caller's upload flows.
            let mut since = self.called;
            loop {
                if let Ok(result) = timeout_at(since + self.limit, &mut sending).await {
                    break Some(result);
                }
                match call.body.last_progress() {
                    Some(progress) if progress > since => since = progress,
                    _ => break None,
                }
            }
        };
        let mut response = match sent {
            Some(Ok(response)) => response,
            _ if call.body.is_broken() => {
                return Err(CallError::BadRequest("the request's body is cut short or malformed"));
            }
            Some(Err(error)) => return Ok(AttemptResult::Missed(error.into(), None)),
            None => return Ok(AttemptResult::TimedOut),
        };
        self.pool.backend.health.heard();
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            self.label(response.headers_mut());
            return Ok(tunnel(invoker, call, response, lease));
        }

        let is_dead_stream = response.body().is_end_stream()
            && answer::may_be_dead_stream(response.status(), response.headers())
            && call.head.method != Method::HEAD
            && answer::accepts_stream(&call.headers);
        let mut response =
            Box::new(response.map(|body| ResponseBody::new(body, lease, self.limit)));
        let verdict = if answer::needs_body(response.status(), response.headers()) {
            Box::pin(classify::classify(self.context(call), self.instance, &mut response)).await
        } else if is_dead_stream {
            Verdict::Foreign
        } else {
            Verdict::FunctionsOwn
        };
        self.tidy(call, &mut response, start_time);
        let miss = match verdict {
            Verdict::FunctionsOwn => {
                if response.status() < StatusCode::BAD_REQUEST {
                    response.body_mut().count_a_break(&invoker.shard, self.revision.routing.key);
                }
                return Ok(AttemptResult::Answered(response));
            }
            Verdict::DidNotRun(obstacle) => {
                return Ok(AttemptResult::Missed(Miss::DidNotRun(obstacle), None));
            }
            Verdict::MayHaveRun => Miss::Doubtful(response.status()),
            Verdict::Unanswered => {
                SendError::MaybeSent("it had no answer from its backend".into()).into()
            }
            Verdict::MayBeFull => Miss::MayBeFull,
            Verdict::Foreign => Miss::Foreign(response.status()),
        };
        Ok(AttemptResult::Missed(miss, Some(response)))
    }

    /// The start time that a gateway would add, if no gateway stands before or behind the
    /// federator.
    fn start_time(&self, call: &Call<'_>) -> Option<HeaderValue> {
        let is_missing = !self.has_gateway && !call.headers.contains_key(&header::START_TIME);
        is_missing.then(|| HeaderValue::from(jiff::Timestamp::now().as_nanosecond() as i64))
    }

    fn context(&self, call: &Call<'_>) -> answer::AnsweredCall<'_> {
        answer::AnsweredCall {
            name: &self.instance.name,
            namespace: self.instance.location.own_namespace.as_deref(),
            through_gateway: self.has_gateway,
            through_federator: self.pool.backend.is_federator(),
            is_async: call.path.is_async,
            is_head: call.head.method == Method::HEAD,
            accepts_stream: answer::accepts_stream(&call.headers),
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
) -> AttemptResult {
    let Some(caller) = call.upgrade.take() else {
        let error = SendError::MaybeSent("it switched protocols unasked".to_owned());
        return AttemptResult::Missed(error.into(), None);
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
    AttemptResult::Answered(Box::new(response.map(|_| ResponseBody::default())))
}
