//! A call that the federator makes itself, such as a question to a picker.

use std::net::Ipv4Addr;
use std::rc::Rc;
use std::time::Duration;

use http::{HeaderMap, HeaderValue, Request};

use super::admission::Admission;
use super::call::{Arrival, Call};
use super::error::CallError;
use super::headers::Survey;
use super::invoker::WorkerView;
use super::record::CallRecord;
use super::replay::ReplayBody;
use super::reply::Reply;
use super::{Invoker, Peer};
use crate::openfaas::FunctionId;
use crate::policy::routing::steer::Steering;

/// A POST to a function. It needs no login, counts against no limit, and is put to no picker.
pub struct OwnCall<'a> {
    pub function: &'a FunctionId,
    /// The name to call it by, which may end in a revision.
    pub name: &'a FunctionId,
    pub headers: HeaderMap,
    pub body: &'a [u8],
    pub call_id: &'a HeaderValue,
    pub steering: Steering,
    /// Takes the place of the function's own timeout.
    pub timeout: Duration,
}

impl Invoker {
    /// The call is routed, failed over, judged and counted as any caller's is.
    pub(super) async fn make_own_call(
        self: &Rc<Self>,
        current: Rc<WorkerView>,
        own: OwnCall<'_>,
    ) -> Reply {
        let OwnCall { function, name, mut headers, body, call_id, steering, timeout } = own;
        let path = format!("/function/{name}");
        let Ok(request) = Request::post(&path).body(()) else {
            return Reply::DidNotRun(CallError::BadRequest("the name fits in no URL").into());
        };
        let (head, ()) = request.into_parts();
        let peer = Peer::new(Ipv4Addr::LOCALHOST.into(), false);
        let record = CallRecord::begin(self, &head, &path, &mut headers, call_id, &peer);
        let arrival = Arrival {
            headers,
            survey: Survey::default(),
            upgrade: None,
            body: ReplayBody::whole(body),
        };
        let mut call = match Call::new(&head, &path, arrival, call_id, &peer) {
            Ok(call) => call,
            Err(error) => return Reply::DidNotRun(error.into()),
        };
        call.timeout = Some(timeout);
        let admission = Admission { function: function.clone(), is_logged_in: true, steering };
        self.make_call(current, &mut call, record, Some(admission)).await
    }
}
