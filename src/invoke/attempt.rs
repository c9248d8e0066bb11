//! One try of a call on one copy.

use std::pin::pin;
use std::time::Duration;

use http::header::{CONTENT_LENGTH, LOCATION, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Version};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::time::{Instant, timeout_at};

use super::call::Call;
use super::failure::Failure;
use super::misses::Miss;
use super::upload::Upload;
use super::{Invoker, Relay, evidence, headers};
use crate::backend::{Lease, Pool, SendError};
use crate::model::{Copy, Revision};
use crate::openfaas::answer::{self, Verdict};
use crate::openfaas::header;

pub struct Attempt<'a> {
    pub pool: &'a Pool<Upload>,
    pub revision: &'a Revision,
    pub copy: &'a Copy,
    pub has_gateway: bool,
    pub started: Instant,
    /// When the call came in, which is where its deadline counts from.
    pub called: Instant,
    pub limit: Duration,
}

pub enum Ending {
    Answered(Response<Relay>),
    /// With the platform's error, if there is one to pass on.
    Missed(Miss, Option<Box<Response<Relay>>>),
    TimedOut,
}

impl Attempt<'_> {
    pub async fn run(
        &self,
        invoker: &Invoker,
        call: &mut Call<'_>,
        mut lease: Lease<Upload>,
        body: Upload,
    ) -> Result<Ending, Failure> {
        let mut request = call.request_to(self.pool, self.copy, body)?;
        let start_time = self.start_time(call);
        request
            .headers_mut()
            .extend(start_time.clone().map(|time| (header::START_TIME.clone(), time)));
        let mut response = match self.send(call, &mut lease, request).await {
            Some(Ok(response)) => response,
            _ if call.body.is_broken() => {
                return Err(Failure::BadRequest("the request's body is cut short or malformed"));
            }
            Some(Err(error)) => return Ok(Ending::Missed(error.into(), None)),
            None => return Ok(Ending::TimedOut),
        };
        self.pool.backend.health.heard();
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            self.label(response.headers_mut());
            return Ok(tunnel(invoker, call, response, lease));
        }

        let mut response = response.map(|body| Relay::new(body, lease, self.limit));
        let verdict = match answer::needs_body(response.status(), response.headers()) {
            true => Box::pin(evidence::judge(self.asked(call), self.copy, &mut response)).await,
            false => Verdict::FunctionsOwn,
        };
        self.tidy(call, &mut response, start_time);
        Ok(match verdict {
            Verdict::FunctionsOwn => Ending::Answered(response),
            Verdict::MayHaveRun => {
                Ending::Missed(Miss::Doubtful(response.status()), Some(response.into()))
            }
            Verdict::DidNotRun(obstacle) => Ending::Missed(Miss::Refused(obstacle), None),
        })
    }

    /// `None` at the deadline, which moves on while the caller's upload flows.
    async fn send(
        &self,
        call: &Call<'_>,
        lease: &mut Lease<Upload>,
        request: Request<Upload>,
    ) -> Option<Result<Response<Incoming>, SendError>> {
        let mut sending = pin!(lease.send(request, self.started));
        let mut since = self.called;
        loop {
            if let Ok(result) = timeout_at(since + self.limit, &mut sending).await {
                return Some(result);
            }
            since = call.body.last_progress().filter(|progress| *progress > since)?;
        }
    }

    /// What a gateway would add, where there is none on either side.
    fn start_time(&self, call: &Call<'_>) -> Option<HeaderValue> {
        let is_missing = !self.has_gateway && !call.headers.contains_key(&header::START_TIME);
        is_missing.then(|| HeaderValue::from(jiff::Timestamp::now().as_nanosecond() as i64))
    }

    fn asked(&self, call: &Call<'_>) -> answer::Call<'_> {
        answer::Call {
            name: &self.copy.name,
            namespace: self.copy.location.own_namespace.as_deref(),
            through_gateway: self.has_gateway,
            is_async: call.path.is_async,
            is_head: call.head.method == Method::HEAD,
        }
    }

    fn label(&self, headers: &mut HeaderMap) {
        headers.insert(&header::BACKEND, self.pool.name_header.clone());
        if let Some(tag) = &self.revision.routing.tag_header {
            headers.insert(&header::REVISION, tag.clone());
        }
    }

    fn tidy(&self, call: &Call<'_>, response: &mut Response<Relay>, start: Option<HeaderValue>) {
        *response.version_mut() = Version::HTTP_11;
        let is_moved = response.status() == StatusCode::MOVED_PERMANENTLY;
        let headers = response.headers_mut();
        headers::strip_hop_by_hop(headers);
        self.label(headers);
        if headers.contains_key(TRANSFER_ENCODING) {
            headers.remove(CONTENT_LENGTH);
        }
        if let Some(time) = start {
            headers.entry(&header::START_TIME).or_insert(time);
        }
        // The platform redirects a path with `//` to a clean one, under the backend's own names.
        if is_moved && !headers.contains_key(&header::DURATION) {
            let base = call.base_on(&self.pool.backend, self.copy);
            let public = headers.get(LOCATION).and_then(|location| {
                let location = location.to_str().ok()?;
                let unprefixed = || location.strip_prefix(&base[self.pool.backend.prefix.len()..]);
                let rest = location.strip_prefix(&base).or_else(unprefixed)?;
                rest.starts_with('/').then(|| format!("{}{rest}", call.own_base()).parse().ok())?
            });
            headers.extend(public.map(|location| (LOCATION, location)));
        }
    }
}

/// Joins the two connections once both have switched. The tunnel keeps the call's place in flight.
fn tunnel(
    invoker: &Invoker,
    call: &mut Call<'_>,
    mut response: Response<Incoming>,
    lease: Lease<Upload>,
) -> Ending {
    let Some(caller) = call.upgrade.take() else {
        let error = SendError::MaybeSent("it switched protocols unasked".to_owned());
        return Ending::Missed(error.into(), None);
    };
    let backend = hyper::upgrade::on(&mut response);
    let copying = tokio::task::spawn_local(async move {
        if let Ok((caller, backend)) = tokio::try_join!(caller, backend) {
            let (mut caller, mut backend) = (TokioIo::new(caller), TokioIo::new(backend));
            // Either side's failure closes the other, which is all that a tunnel can say.
            let _ = tokio::io::copy_bidirectional(&mut caller, &mut backend).await;
        }
    });
    lease.hand_over(copying.abort_handle());
    invoker.tunnels.spawn_local(async move { (copying.await, lease) });
    headers::strip_hop_by_hop(response.headers_mut());
    headers::keep_websocket(response.headers_mut());
    Ending::Answered(response.map(|_| Relay::default()))
}
