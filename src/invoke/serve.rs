//! The start and the end of a call.

use std::rc::Rc;

use http::header::SET_COOKIE;
use http::request::Parts;
use hyper::body::Incoming;

use super::attempt::Answer;
use super::call::{self, Call};
use super::error::CallError;
use super::headers::{self, Survey};
use super::invoker::WorkerView;
use super::record::CallRecord;
use super::replay::ReplayBody;
use super::{Invoker, Peer};
use crate::openfaas::{header, path};

/// A request that [`Invoker::recognise`] has found to be a call, with the view that it used.
pub struct RecognisedCall {
    current: Rc<WorkerView>,
    /// The path that the request stands for, if its host is one of `domains`.
    mapped_path: Option<String>,
}

impl Invoker {
    /// `None` if the request is no invocation.
    pub fn recognise(&self, head: &Parts) -> Option<RecognisedCall> {
        let current = self.current();
        let mapped_path = call::mapped_path(current.view.config(), head);
        let is_call = mapped_path.is_some() || path::is_invocation(head.uri.path());
        is_call.then_some(RecognisedCall { current, mapped_path })
    }

    /// Serves a call up to its answer's head. A [`CallError`] becomes an answer too.
    pub async fn invoke(
        self: &Rc<Self>,
        RecognisedCall { current, mapped_path }: RecognisedCall,
        head: &mut Parts,
        body: Incoming,
        peer: &Peer,
    ) -> Answer {
        let mut survey = Survey::of(&head.headers);
        let call_id = survey.call_id(&mut head.headers, &mut self.random.borrow_mut());
        let path = mapped_path.as_deref().unwrap_or(head.uri.path());
        let mut record =
            CallRecord::begin(self, &head.method, path, &mut head.headers, &call_id, peer);
        let (headers, extensions) = (std::mem::take(&mut head.headers), &mut head.extensions);
        let upgrade = extensions.remove();
        let body = ReplayBody::new(body, &self.replay_memory);
        let refuse = |error: CallError| {
            self.shard.refusal(error.status().as_u16());
            Box::new(error.into_response())
        };
        let mut response =
            match Call::new(head, path, (headers, survey), &call_id, upgrade, body, peer) {
                Ok(ref mut call) => {
                    let answer = self.forward(current, call, &mut record, None).await;
                    let mut response = answer.unwrap_or_else(|error| {
                        // A gateway's queue-worker repeats whatever is marked as the platform's.
                        let must_not_repeat = error.may_have_run()
                            && self.context.is_provider
                            && !call.is_from_federator;
                        let mut response = refuse(error);
                        if must_not_repeat {
                            response.headers_mut().remove(&header::INTERNAL);
                        }
                        response
                    });
                    // A host under `domains` is the function's alone.
                    if mapped_path.is_none() {
                        headers::confine_service_worker(response.headers_mut(), &call.path);
                    }
                    if let Some(permit) = call.permit.take() {
                        response.body_mut().hold(permit);
                    }
                    if let Some(cookie) = call.new_cookie.take() {
                        response.headers_mut().append(SET_COOKIE, cookie);
                    }
                    response
                }
                Err(error) => refuse(error),
            };
        response.headers_mut().insert(&header::CALL_ID, call_id);
        record.end(response.status());
        response
    }
}
