//! The ways in which a copy fails its callers, and in which a caller spoils its own call.

use std::time::Duration;

use futures_util::StreamExt;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use strum::VariantArray;
use tokio::time::{sleep, timeout};

use super::{Backend, Call, Endpoint, Failure, body, ms, respond};

/// How long an impatient caller waits.
pub const PATIENCE: Duration = Duration::from_secs(1);

/// A fault of a copy, or of its edge. The backend goes on passing its probes.
#[derive(Clone, Copy, Debug, PartialEq, VariantArray)]
pub enum Trouble {
    ServerError,
    Hangs,
    Disconnects,
    BreaksOff,
    Stalls,
    EdgeForbids,
    EdgeRedirects,
    EdgeLimits,
}

/// What a caller does to its own call.
#[derive(Clone, Copy, Debug, PartialEq, VariantArray)]
pub enum Mischief {
    LeavesEarly,
    StallsUpload,
    BreaksUpload,
    /// The edge answers 413.
    SendsTooMuch,
    /// The gateway drops the connection.
    SendsOddPath,
    /// The watchdog answers 504.
    SetsTimeout,
    OverfillsQueue,
}

impl Trouble {
    /// Whether only the caller's patience ends a call.
    pub fn is_endless(self) -> bool {
        matches!(self, Self::Hangs | Self::Stalls)
    }

    pub fn afflict(self, backend: &Backend, name: &str) {
        match self {
            Self::ServerError => backend.answer(name, |_| respond(500, &[], "no database")),
            Self::Hangs => backend.serve(name, |_| std::future::pending()),
            Self::Disconnects => backend.fail(name, Failure::Disconnect),
            Self::BreaksOff => backend.answer(name, |_| {
                let (feed, body) = body::streamed();
                tokio::spawn(async move {
                    feed.send("so far").await;
                    // The head must leave before the break.
                    sleep(ms(20)).await;
                    feed.break_off().await;
                });
                body::respond_with(200, &[], body)
            }),
            Self::Stalls => backend.answer(name, |_| {
                let first = futures_util::stream::iter([Ok(Frame::data("so far".into()))]);
                let frames = first.chain(futures_util::stream::pending());
                body::respond_with(200, &[], BodyExt::boxed_unsync(StreamBody::new(frames)))
            }),
            Self::EdgeForbids => backend.fail(name, Failure::Edge(403)),
            Self::EdgeRedirects => backend.fail(name, Failure::Edge(308)),
            Self::EdgeLimits => backend.fail(name, Failure::Edge(429)),
        }
    }
}

impl Mischief {
    /// Makes one spoilt call to a function on `backend`, and returns once the backend is done with
    /// it. The function works again afterwards.
    pub async fn commit(self, endpoint: &Endpoint, backend: &Backend, name: &str) {
        let upload = format!(
            "POST /function/{name} HTTP/1.1\r\nHost: test\r\n\
             Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"
        );
        match self {
            Self::LeavesEarly => {
                Trouble::Hangs.afflict(backend, name);
                let _call = endpoint.call(name).spawn();
                backend.await_running(1).await;
            }
            Self::StallsUpload | Self::BreaksUpload => {
                backend.serve(name, async |request| match request.into_body().collect().await {
                    Ok(_) => respond(200, &[], "whole"),
                    Err(_) => respond(500, &[], "cut short"),
                });
                let mut raw = endpoint.raw().await;
                raw.send(upload).await;
                backend.await_running(1).await;
                if self == Self::StallsUpload {
                    let _ = timeout(PATIENCE, raw.status()).await;
                } else {
                    raw.send("not a chunk\r\n").await;
                    assert_eq!(raw.status().await, Some(400));
                }
            }
            Self::SendsTooMuch => {
                backend.fail(name, Failure::Edge(413));
                endpoint.call(name).body(vec![0; 100_000]).await.expect(413);
            }
            Self::SendsOddPath => {
                backend.fail(name, Failure::Disconnect);
                endpoint.call(&format!("{name}/%25zz")).await.expect_own(502);
            }
            Self::SetsTimeout => {
                backend.fail(name, Failure::WatchdogTimeout);
                endpoint.call(name).header("x-timeout", "1ns").await.expect(504);
            }
            Self::OverfillsQueue => {
                let call = endpoint.post(&format!("/async-function/{name}"));
                call.body(vec![0; 300_000]).await.expect(500);
            }
        }
        backend.await_running(0).await;
        backend.mend(name);
    }
}

/// The backend that gives a whole 200 within `patience`, if any does. The caller then hangs up.
pub async fn served_within(patience: Duration, call: Call) -> Option<String> {
    let reply = timeout(patience, call.try_send()).await.ok()?.ok()?;
    (reply.status == 200).then(|| reply.backend())
}
