//! Sends a call from the queue along the path that every call takes.

use std::net::Ipv4Addr;
use std::rc::Rc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::{HeaderMap, HeaderValue, Request, StatusCode};
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout};

use super::call::{Arrival, Call, Ticket};
use super::error::CallError;
use super::headers::Survey;
use super::record::CallRecord;
use super::replay::ReplayBody;
use super::reply::{Answer, Reply, Setback};
use super::{Invoker, Peer};
use crate::openfaas::name::quoted;
use crate::policy::retry::AttemptKind;
use crate::policy::routing::resolve::{self, Unknown};
use crate::queue::{Attempt, FunctionCaller, MAX_BODY_BYTES, QueuedCall, Target};

impl FunctionCaller for Rc<Invoker> {
    async fn call(&self, queued: &QueuedCall, id: &str, body: &Bytes) -> Attempt {
        let reply = self.send_queued(queued, id, body).await;
        let (kind, mut answer) = match reply.unwrap_or_else(|error| Reply::DidNotRun(error.into()))
        {
            Reply::Answered(answer) => (AttemptKind::Answered, answer),
            Reply::MayHaveRun(setback) => (AttemptKind::MayHaveRun, setback.into_answer()),
            Reply::DidNotRun(Setback::Own(error)) if error.is_transient() => {
                (AttemptKind::DidNotRun, Setback::Own(error).into_answer())
            }
            Reply::DidNotRun(setback) => (AttemptKind::Refused, setback.into_answer()),
        };
        // A platform can answer with an empty 200 when a function dies.
        if kind != AttemptKind::Answered && answer.status().as_u16() < 400 {
            *answer.status_mut() = StatusCode::BAD_GATEWAY;
        }
        // The function's timeout bounds each silence in the body. This bounds an endless stream.
        let settings = self.current().view.config().queue.clone();
        let limit = settings.map_or(Duration::MAX, |settings| settings.streams.max_age);
        let unfinished =
            |cause| Attempt::own(AttemptKind::MayHaveRun, StatusCode::BAD_GATEWAY, cause);
        match timeout(limit, read(kind, answer)).await {
            Ok(Some(attempt)) => attempt,
            Ok(None) => unfinished("its answer broke off"),
            Err(_) => unfinished("its answer did not end within the queue's `max_age`"),
        }
    }
}

impl Invoker {
    async fn send_queued(
        self: &Rc<Self>,
        queued: &QueuedCall,
        id: &str,
        body: &[u8],
    ) -> Result<Reply, CallError> {
        let malformed = || CallError::BadRequest("the queued call's path or ID is malformed");
        let request =
            Request::post(queued.path().unwrap_or_default()).body(()).map_err(|_| malformed())?;
        let (head, ()) = request.into_parts();
        let call_id = HeaderValue::try_from(id).map_err(|_| malformed())?;
        let mut headers = HeaderMap::from(&queued.headers);
        // The stored headers are clean, and name the client already.
        let mut survey = Survey::of(&headers);
        survey.needs_cleaning = false;
        let peer = Peer::new(queued.client.unwrap_or(Ipv4Addr::LOCALHOST.into()), false);
        let mut record =
            CallRecord::begin(self, &head, head.uri.path(), &mut headers, &call_id, &peer);
        record.mark_as_queued();
        let body = ReplayBody::whole(body);
        let arrival = Arrival { headers, survey, upgrade: None, body };

        let current = self.current();
        let mut call = Call::new(&head, head.uri.path(), arrival, &call_id, &peer)
            .inspect_err(|error| record.refuses(error))?;
        let admitted = match &queued.target {
            Target::Function { admitted, .. } => Some(admitted.clone()),
            Target::Callback(_) => None,
        };
        call.ticket = Some(Box::new(Ticket { sender: queued.sender.clone(), admitted }));
        // The name may since have come to mean a revision of another function.
        let found = resolve::locate(&current.view.snapshot, &call.path).ok();
        let found =
            found.filter(|found| queued.is_callback() || found.function.id == queued.function_id());
        let admission = match found {
            // A call's own fence holds even if the function has lost its call settings since.
            Some(found) => {
                record.names(found.function);
                let policy = found.function.calls.as_deref().cloned().unwrap_or_default();
                self.admit(&current, (found, &policy), &mut call, Instant::now()).await
            }
            None => Err(Unknown::Function(quoted(call.path.name)).into()),
        };
        let admission = admission.inspect_err(|error| record.refuses(error))?;
        Ok(self.make_call(current, &mut call, record, Some(admission)).await)
    }
}

/// Reads an answer to its end, since a function may work until then. `None` if it breaks off.
async fn read(kind: AttemptKind, answer: Answer) -> Option<Attempt> {
    let (head, mut body) = answer.into_parts();
    let mut kept = Some(BytesMut::new());
    while let Some(part) = body.frame().await {
        let data = part.ok()?.into_data().unwrap_or_default();
        kept.take_if(|bytes| bytes.len() + data.len() > MAX_BODY_BYTES);
        if let Some(bytes) = &mut kept {
            bytes.extend_from_slice(&data);
        }
    }
    Some(Attempt {
        kind,
        status: head.status,
        headers: head.headers,
        body: kept.map(BytesMut::freeze),
    })
}
