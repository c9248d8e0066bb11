//! Bodies flow as they come, and either side may stop.

use futures_util::{SinkExt, StreamExt};
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{WebSocketStream, client_async};

use crate::federation::fixtures::*;
use crate::support::*;

async fn mirror(request: Request<Incoming>) -> Response<Body> {
    body::respond_with(200, &[], request.into_body().map_err(std::io::Error::other).boxed_unsync())
}

async fn websocket_mirror(request: Request<Incoming>) -> Response<Body> {
    assert_eq!(request.headers()["upgrade"], "websocket");
    assert!(request.headers()["connection"].as_bytes().eq_ignore_ascii_case(b"upgrade"));
    let accept = derive_accept_key(request.headers()["sec-websocket-key"].as_bytes());
    tokio::spawn(async move {
        let io = TokioIo::new(hyper::upgrade::on(request).await.unwrap());
        let (output, input) =
            WebSocketStream::from_raw_socket(io, Role::Server, None).await.split();
        let _ = input.forward(output).await;
    });
    let headers =
        [("connection", "upgrade"), ("upgrade", "websocket"), ("sec-websocket-accept", &accept)];
    respond(101, &headers, "")
}

#[tokio::test]
async fn events_and_lines_arrive_one_by_one() {
    let (east, _west, federator) = echo_on_both().await;
    for client in [federator.clone(), federator.over_http2()] {
        for content_type in ["text/event-stream", "application/x-ndjson"] {
            let feed = east.stream("echo", &[("content-type", content_type)]);
            let mut stream =
                client.get("/function/echo").header("accept", content_type).open().await;
            assert_eq!(stream.head.header("content-type"), Some(content_type));
            for n in 0..3 {
                feed.send(format!("data: {n}\n")).await;
                assert_eq!(stream.line().await.unwrap(), format!("data: {n}"));
            }
            drop(feed);
            assert_eq!(stream.line().await, None);
            assert_eq!(east.last_invocation().header("accept"), Some(content_type));
        }
    }
}

#[tokio::test]
async fn an_answer_flows_while_the_request_still_does() {
    let (east, _west, federator) = echo_on_both().await;
    east.serve("echo", mirror);
    for client in [federator.clone(), federator.over_http2()] {
        let (feed, upload) = body::streamed();
        let mut stream = client.call("echo").streaming(upload).open().await;
        for word in ["ping", "pong"] {
            feed.send(format!("{word}\n")).await;
            assert_eq!(stream.line().await.unwrap(), word);
        }
        drop(feed);
        assert_eq!(stream.line().await, None);

        let large = body::patterned(8 << 20);
        assert!(client.call("echo").body(large.clone()).await.expect(200).body == large);
    }
}

#[tokio::test]
async fn a_slow_reader_holds_the_backend_back() {
    let (east, _west, federator) = echo_on_both().await;
    let feed = east.stream("echo", &[]);
    let _not_reading = federator.call("echo").open().await;
    let mebibyte = body::patterned(1 << 20);
    let mut sent = 0;
    loop {
        tokio::select! {
            _ = feed.send(mebibyte.clone()) => sent += 1,
            () = east.await_listings(3) => break,
        }
        assert!(sent < 128, "the federator buffers what its caller does not read");
    }
}

#[tokio::test]
async fn websockets_pass_fail_over_and_hold_a_slot() {
    let (east, west, federator) = echo_on_both().await;
    east.fail("echo", Failure::NoEndpoints);
    west.serve("echo", websocket_mirror);
    let open = async |name| {
        let url = format!("ws://{}/function/{name}/chat", federator.address);
        in_time("the upgrade", client_async(url, federator.transport().await.unwrap())).await
    };
    let (mut socket, response) = open("echo").await.unwrap();
    assert_eq!(response.headers()["x-federation-backend"], "west");
    for message in [Message::text("hello"), Message::binary(body::patterned(100_000))] {
        socket.send(message.clone()).await.unwrap();
        assert!(in_time("the echo", socket.next()).await.unwrap().unwrap() == message);
    }
    let inflight = "faas_federated_backend_inflight";
    assert_eq!(federator.count(inflight, &[("backend", "west")]).await, 1);
    drop(socket);
    federator.await_metric(inflight, &[], 0).await;

    let (mut socket, _) = open("echo").await.unwrap();
    west.kill();
    assert!(!matches!(in_time("the end", socket.next()).await, Some(Ok(_))));
    // West may hold it.
    assert!(matches!(open("unknown").await, Err(Error::Http(refusal)) if refusal.status() == 503));
}

#[tokio::test]
async fn a_websocket_that_flows_outlasts_probes_that_time_out() {
    let routing = format!("{EAST_THEN_WEST}\ntimeouts: {{connect: 1s, list: 1s}}");
    let (east, _west, federator) = two_regions_with(&[function("echo")], &routing).await;
    east.serve("echo", websocket_mirror);
    let url = format!("ws://{}/function/echo", federator.address);
    let (mut socket, _) = client_async(url, federator.transport().await.unwrap()).await.unwrap();
    east.forget_requests();
    east.intercept(|_| std::future::pending());
    eventually("six probes", async || {
        socket.send(Message::text("hello")).await.unwrap();
        assert!(in_time("the echo", socket.next()).await.unwrap().unwrap().is_text());
        east.reads("/healthz") > 6
    })
    .await;
}

#[tokio::test]
async fn an_upload_that_is_not_read_stalls_no_other_on_its_http2_connection() {
    let specs = [function("echo"), function("deaf")];
    let (east, _west, federator) = two_regions_with(&specs, EAST_THEN_WEST).await;
    east.serve("deaf", async |_unread| std::future::pending().await);
    let client = federator.over_http2();
    let mut connection = client.connect().await.unwrap();
    let (feed, endless) = body::streamed();
    let mut stalled = connection.share();
    let call = client.call("deaf").streaming(endless);
    let _stalled = tokio::spawn(async move { stalled.send(call).await.is_ok() });
    while tokio::time::timeout(ms(500), feed.send(body::patterned(1 << 20))).await.is_ok() {}

    let upload = client.call("echo").body(body::patterned(4 << 20));
    connection.send(upload).await.unwrap().expect(200);
}

#[tokio::test]
async fn a_callers_hang_up_cancels_the_call_and_blames_no_backend() {
    let (east, west, federator) = echo_on_both().await;
    // After so slow an answer, leaving is early even on a busy machine.
    east.set(|quirks| quirks.latency = PATIENCE);
    federator.call("echo").await.expect(200);
    east.set(|quirks| quirks.latency = ms(0));
    east.hold_calls();
    for client in [federator.clone(), federator.over_http2()] {
        let callers: Vec<_> = (0..8).map(|_| client.get("/function/echo").spawn()).collect();
        east.await_running(8).await;
        drop(callers);
        east.await_running(0).await;
    }
    east.release_calls();
    assert_eq!(share_of("east", &federator, "echo", 5).await, 5);
    assert_eq!(west.invocations().len(), 0);
}

#[tokio::test]
async fn a_broken_upload_never_looks_whole_to_the_function() {
    let spec = function("echo").federation("idempotent", "true");
    let (east, west, federator) = two_regions_with(&[spec], EAST_THEN_WEST).await;
    for broken in 1..=6 {
        let mut raw = federator.raw().await;
        let head = "POST /function/echo HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked";
        raw.send(format!("{head}\r\n\r\n4\r\nhalf\r\n")).await;
        eventually("the upload", async || east.connections().opened_for_calls == broken).await;
        drop(raw);
        eventually("its end", async || east.connections().closed_for_calls == broken).await;
    }
    assert_eq!(federator.call("echo").await.expect(200).backend(), "east");
    assert_eq!((east.runs(), west.connections().opened_for_calls), (1, 0));
}

#[tokio::test]
async fn a_broken_stream_reaches_the_caller_as_broken() {
    let spec = function("echo").federation("idempotent", "true");
    let (east, west, federator) = two_regions_with(&[spec], EAST_THEN_WEST).await;
    for client in [federator.clone(), federator.over_http2()] {
        for headers in [&[][..], &[("content-length", "1000")]] {
            let feed = east.stream("echo", headers);
            feed.send("so far\n").await;
            let mut stream = client.get("/function/echo").open().await;
            assert_eq!(stream.line().await.unwrap(), "so far");
            feed.break_off().await;
            assert!(stream.finish().await.is_err(), "{headers:?}");
        }
    }
    assert_eq!(west.invocations().len(), 0);
}

#[tokio::test]
async fn the_deadline_does_not_cut_a_stream_that_flows() {
    let routing = format!("{EAST_THEN_WEST}\ntimeouts: {{invoke: 1s, list: 10s}}");
    let specs = [function("flowing"), function("stuck")];
    let (east, _west, federator) = two_regions_with(&specs, &routing).await;
    let feed = east.stream("flowing", &[]);
    let mut stream = federator.call("flowing").open().await;

    // A later call that meets its deadline shows that the stream's has passed too.
    east.serve("stuck", |_| std::future::pending());
    let stuck = federator.call("stuck").spawn();
    let mut tick = async || {
        feed.send("tick\n").await;
        assert_eq!(stream.line().await.unwrap(), "tick");
    };
    eventually("the later call's deadline", async || {
        tick().await;
        stuck.is_finished()
    })
    .await;
    stuck.await.unwrap().expect_own(504);
    tick().await;
    drop(feed);
    assert_eq!(stream.line().await, None);
}

#[tokio::test]
async fn an_answer_that_breaks_off_counts_as_an_error() {
    let east = Backend::gateway("east");
    east.plant(function("echo"));
    let federator = Federator::start(&[&east], "").await;
    let _feed = east.stream("echo", &[]);
    let answer = federator.call("echo").open().await;
    east.kill();
    assert!(answer.finish().await.is_err());
    let status = federator.report("status").await;
    let of_function = federator.report("traffic").await["functions"]["echo.openfaas-fn"].take();
    for tally in [&status["calls"], &status["backends"][0], &of_function] {
        assert_eq!([&tally["calls"], &tally["errors"]], [1, 1], "{tally}");
    }
}
