//! The start and the end of a call.

use std::rc::Rc;

use http::HeaderMap;
use http::request::Parts;
use hyper::body::Incoming;

use super::call::{self, Arrival, Call};
use super::headers::{self, Survey};
use super::invoker::WorkerView;
use super::record::CallRecord;
use super::replay::ReplayBody;
use super::reply::{Answer, Reply, Setback, own_answer};
use super::{Invoker, Peer};
use crate::auth::ClientAddress;
use crate::openfaas::{header, path};

/// A request that [`Invoker::recognise`] has found to be a call, with the view that it used.
pub struct RecognisedCall {
    current: Rc<WorkerView>,
    /// The path that the request stands for, if its host is one of `domains`.
    mapped_path: Option<String>,
}

impl WorkerView {
    /// `None` if the routing file has no `trusted_proxies`.
    fn apply_trusted_proxies(&self, peer: &Peer, headers: &mut HeaderMap) -> Option<Box<Peer>> {
        Some(peer.apply_trusted_proxies(self.view.config().trusted_proxies.as_ref()?, headers))
    }
}

impl Invoker {
    /// Applies `trusted_proxies` to a request that is no call, and returns its client.
    pub fn vet_client(&self, peer: &Peer, headers: &mut HeaderMap) -> ClientAddress {
        let proxied = self.current().apply_trusted_proxies(peer, headers);
        ClientAddress(proxied.as_deref().unwrap_or(peer).client.clone())
    }

    /// `None` if the request is no invocation.
    pub fn recognise(&self, head: &Parts) -> Option<RecognisedCall> {
        let current = self.current();
        let mapped_path = call::mapped_path(current.view.config(), head);
        let is_call = mapped_path.is_some() || path::is_invocation(head.uri.path());
        is_call.then_some(RecognisedCall { current, mapped_path })
    }

    /// Serves a call up to its answer's head. Whatever else comes of the call becomes an answer too.
    pub async fn invoke(
        self: &Rc<Self>,
        RecognisedCall { current, mapped_path }: RecognisedCall,
        head: &mut Parts,
        body: Incoming,
        peer: &Peer,
    ) -> Answer {
        let mut headers = std::mem::take(&mut head.headers);
        let proxied = current.apply_trusted_proxies(peer, &mut headers);
        let peer = proxied.as_deref().unwrap_or(peer);
        let upgrade = head.extensions.remove();
        let mut survey = Survey::of(&headers);
        let call_id = survey.call_id(&mut headers, &mut self.random.borrow_mut());
        let path = mapped_path.as_deref().unwrap_or(head.uri.path());
        let mut record = CallRecord::begin(self, head, path, &mut headers, &call_id, peer);
        let body = ReplayBody::new(body, &self.replay_memory);
        let arrival = Arrival { headers, survey, upgrade, body };
        let mut queued_id = None;
        let mut response = match Call::new(head, path, arrival, &call_id, peer) {
            Ok(ref mut call) => {
                let reply = self.make_call(current, call, record, None).await;
                let mut response = self.respond(reply, call);
                queued_id = call.queued_id.take();
                // A host under `domains` is the function's alone.
                if mapped_path.is_none() {
                    headers::confine_service_worker(response.headers_mut(), &call.path);
                }
                response
            }
            Err(error) => {
                record.refuses(&error);
                own_answer(&error)
            }
        };
        response.headers_mut().insert(&header::CALL_ID, queued_id.unwrap_or(call_id));
        response
    }

    fn respond(&self, reply: Reply, call: &mut Call<'_>) -> Answer {
        // A gateway's queue-worker repeats whatever is marked as the platform's.
        let may_be_queue_worker = self.context.is_provider && !call.is_from_federator;
        let mut response = match reply {
            Reply::Answered(answer) => answer,
            Reply::MayHaveRun(setback @ Setback::Own(_)) if may_be_queue_worker => {
                let mut response = setback.into_answer();
                response.headers_mut().remove(&header::INTERNAL);
                response
            }
            Reply::DidNotRun(setback) | Reply::MayHaveRun(setback) => setback.into_answer(),
        };
        if let Some(permit) = call.permit.take() {
            response.body_mut().hold(permit);
        }
        if let Some(cookie) = call.new_cookie.take() {
            headers::set_sticky_cookie(response.headers_mut(), cookie);
        }
        if let Some(permission) = call.cors.take() {
            permission.add_to(response.headers_mut());
        }
        response
    }
}
