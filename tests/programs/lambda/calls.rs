//! A call is one `Invoke`, and its answer tells the truth about whether it ran.

use std::net::TcpListener;

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::aws::{Aws, on_ecr};
use super::fake::{error, function_error, hang_up};
use crate::support::eventually;

const DID_NOT_RUN: (u16, &str) = (503, "No endpoints available for: shop.\n");
const MAY_HAVE_RUN: (u16, &str) = (500, "Can't reach service for: shop.\n");

#[tokio::test]
#[ignore = "needs moto"]
async fn each_error_of_lambda_says_whether_the_call_ran_and_none_is_sent_twice() {
    let aws = Aws::start().await;
    let provider = aws.provider_with(|command| _ = command.env("AWS_MAX_ATTEMPTS", "5")).await;
    provider.deploy_live("shop", on_ecr("shop", "1")).await;
    let named = |status, name| error(status, name, "as scripted");
    let reply = |value: serde_json::Value| Json(value).into_response();
    let cases: Vec<(Response, (u16, &str))> = vec![
        (named(429, "TooManyRequestsException"), (429, "Concurrent request limit exceeded")),
        (named(413, "RequestTooLargeException"), (413, "The request is too large for: shop.")),
        (named(404, "ResourceNotFoundException"), DID_NOT_RUN),
        (named(409, "ResourceConflictException"), DID_NOT_RUN),
        (named(409, "CodeArtifactUserDeletedException"), DID_NOT_RUN),
        (named(502, "ResourceNotReadyException"), DID_NOT_RUN),
        (named(502, "KMSDisabledException"), DID_NOT_RUN),
        (named(502, "EC2ThrottledException"), DID_NOT_RUN),
        (named(502, "ENILimitReachedException"), DID_NOT_RUN),
        (named(502, "SubnetIPAddressLimitReachedException"), DID_NOT_RUN),
        (named(400, "RecursiveInvocationException"), DID_NOT_RUN),
        (named(403, "AccessDeniedException"), DID_NOT_RUN),
        (named(403, "InvalidSignatureException"), DID_NOT_RUN),
        (reply(json!({"not_sent": {"cause": "it is slow"}})), DID_NOT_RUN),
        (named(500, "ServiceException"), MAY_HAVE_RUN),
        (named(410, "EFSIOException"), MAY_HAVE_RUN),
        (named(502, "SomeLaterException"), MAY_HAVE_RUN),
        (named(429, "SomeLaterException"), MAY_HAVE_RUN),
        ((http::StatusCode::SERVICE_UNAVAILABLE, "<html>").into_response(), MAY_HAVE_RUN),
        (hang_up(), MAY_HAVE_RUN),
        (function_error("Sandbox.Timedout", "hush"), MAY_HAVE_RUN),
        (function_error("Runtime.ExitError", "hush"), MAY_HAVE_RUN),
        (reply(json!({"lost": {"cause": "it broke"}})), MAY_HAVE_RUN),
        (reply(json!({"statusCode": 200, "body": "hush"})), MAY_HAVE_RUN),
        (reply(json!({"answer": {"status": 101, "headers": [], "body": ""}})), MAY_HAVE_RUN),
    ];
    for (number, (response, (status, text))) in cases.into_iter().enumerate() {
        let before = aws.lambda().count("InvokeFunction");
        aws.lambda().script("InvokeFunction", response);
        let answer = provider.call("shop").await;
        assert!(
            answer.status == status && answer.text().starts_with(text),
            "case {number}: {answer:?}"
        );
        assert_eq!(aws.lambda().count("InvokeFunction"), before + 1, "case {number}");
    }
    assert!(!provider.process.stderr().contains("hush"));

    let before = aws.lambda().count("InvokeFunction");
    provider.call("shop").body(vec![0; 4_718_590]).await.expect(413).naming(&["4.7 MB"]);
    provider.call("shop").header("upgrade", "websocket").await.expect(501).naming(&["WebSocket"]);
    provider.call("shop").body(vec![0; 20_000_000]).await.expect(413);
    provider.post("/async-function/shop").await.expect(404);
    assert_eq!(aws.lambda().count("InvokeFunction"), before);
    provider.call("shop").body(vec![0; 4_600_000]).await.expect(200);
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_call_that_cannot_connect_to_lambda_did_not_run() {
    let aws = Aws::start().await;
    aws.provider().await.deploy_live("shop", on_ecr("shop", "1")).await;
    // It never accepts, so the TLS handshake times out.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let urls =
        ["http://127.0.0.1:1".to_owned(), format!("https://{}", silent.local_addr().unwrap())];
    for url in urls {
        let cut_off =
            aws.provider_with(|command| _ = command.env("AWS_ENDPOINT_URL_LAMBDA", url)).await;
        cut_off.call("shop").await.expect(DID_NOT_RUN.0).naming(&[DID_NOT_RUN.1]);
    }
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_provider_that_is_stopped_answers_its_calls_in_flight() {
    let aws = Aws::start().await;
    let mut provider = aws.provider().await;
    provider.deploy_live("shop", on_ecr("shop", "1")).await;
    let gate = CancellationToken::new();
    aws.lambda().call_gate = Some(gate.clone());
    let call = provider.call("shop").spawn();
    eventually("the call to reach Lambda", async || aws.lambda().calls.len() == 1).await;
    provider.process.signal(rustix::process::Signal::TERM);
    eventually("the listener to close", async || provider.connect().await.is_err()).await;
    gate.cancel();
    call.await.unwrap().expect(200);
    assert_eq!(provider.process.exit_code().await, Some(0));
}

#[tokio::test]
#[ignore = "needs moto"]
async fn small_bodies_of_unknown_length_take_little_room() {
    let aws = Aws::start().await;
    let provider = aws.provider().await;
    provider.deploy_live("shop", on_ecr("shop", "1")).await;
    let gate = CancellationToken::new();
    aws.lambda().call_gate = Some(gate.clone());
    let chunked = || provider.call("shop").header("transfer-encoding", "chunked").body("x").spawn();
    let calls = Vec::from_iter(std::iter::repeat_with(chunked).take(40));
    eventually("all to reach Lambda", async || aws.lambda().calls.len() == 40).await;
    gate.cancel();
    for call in calls {
        call.await.unwrap().expect(200);
    }
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_function_whose_secret_has_been_deleted_does_not_run() {
    let aws = Aws::start().await;
    let provider = aws.provider().await;
    provider.write_secret("POST", "key", "x").await.expect(202);
    provider.deploy_live("shop", on_ecr("shop", "1").field("secrets", ["key"])).await;
    provider.write_secret("DELETE", "key", "").await.expect(202);
    provider.call("shop").await.expect(DID_NOT_RUN.0).naming(&[DID_NOT_RUN.1]);
    assert!(aws.lambda().calls.is_empty());
}
