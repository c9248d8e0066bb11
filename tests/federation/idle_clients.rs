//! A client's connection that has been idle for long enough to give its buffers back.

use crate::support::*;

const CALL: &str = "GET /function/echo HTTP/1.1\r\nHost: a\r\n\r\n";

/// Returns once a connection that falls idle now has been closed for it. The others have rested.
async fn await_rest(east: &Backend) {
    let clock = Federator::with(&[east], "").args(&["--idle-timeout", "6s"]).start().await;
    let mut raw = clock.raw().await;
    raw.send(CALL).await;
    raw.rest().await;
}

#[tokio::test]
async fn it_serves_on_and_never_takes_the_rest_of_a_body_for_a_request() {
    let east = Backend::gateway("east");
    for name in ["echo", "early", "smuggled"] {
        east.plant(function(name));
    }
    east.answer("echo", |_| respond(204, &[], ""));
    east.serve("early", async |request| {
        tokio::spawn(http_body_util::BodyExt::collect(request.into_body()));
        respond(204, &[], "")
    });
    let mut federator = Federator::start(&[&east], "").await;
    let [mut plain, mut pipelined, mut uploading, mut silent] = [
        federator.raw().await,
        federator.raw().await,
        federator.raw().await,
        federator.raw().await,
    ];
    let smuggled = CALL.replace("echo", "smuggled");
    let upload = format!(
        "POST /function/early HTTP/1.1\r\nHost: a\r\nContent-Length: {}\r\n\r\n.",
        smuggled.len() + 1
    );
    let (start, end) = CALL.split_at(20);
    for (raw, sent) in [
        (&mut plain, CALL),
        (&mut pipelined, &format!("{CALL}{start}")),
        (&mut uploading, &upload),
        (&mut silent, CALL),
    ] {
        raw.send(sent).await;
        assert_eq!(raw.status().await, Some(204));
    }
    await_rest(&east).await;

    for (raw, sent) in [(&mut plain, CALL), (&mut pipelined, end)] {
        raw.send(sent).await;
        assert_eq!(raw.status().await, Some(204));
    }
    uploading.send(&smuggled).await;
    assert_eq!(uploading.rest().await, "");
    assert!(east.invocations().iter().all(|call| call.name != "smuggled"));
    federator.terminate();
    assert_eq!((silent.rest().await.as_str(), federator.process.exit_code().await), ("", Some(0)));
}

#[tokio::test]
async fn a_refused_upload_that_goes_on_is_never_taken_for_requests() {
    let east = Backend::gateway("east");
    east.plant(function("echo"));
    let federator = Federator::start(&[&east], "").await;
    let mut raw = federator.raw().await;
    raw.send("POST /function/none HTTP/1.1\r\nHost: a\r\nContent-Length: 9000000\r\n\r\n").await;
    assert_eq!(raw.status().await, Some(404));
    let upload = async {
        loop {
            tokio::time::sleep(ms(100)).await;
            raw.send(CALL).await;
        }
    };
    tokio::select! {
        () = await_rest(&east) => {}
        () = upload => {}
    }
    // The only call is that of `await_rest`.
    assert_eq!(east.runs(), 1);
}
