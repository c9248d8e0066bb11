//! The real shim under AWS's emulator, with moto as Lambda's control plane.

use data_encoding::BASE64;
use serde_json::{Value, json};

use super::aws::{Aws, on_ecr, signed_for};
use super::emulator::{Emulator, shim};
use crate::programs::program::{program, succeeds};

const INVOKE: &str = "/2015-03-31/functions/function/invocations";

#[tokio::test]
#[ignore = "needs moto, the emulator and the shim"]
async fn a_call_reaches_the_watchdog_and_comes_back_intact() {
    let (aws, emulator) = tokio::join!(Aws::start(), Emulator::start(&[]));
    aws.switches().moto_controls_lambda = true;
    aws.switches().emulator = Some(emulator.endpoint.clone());
    let role = "Action=CreateRole&Version=2010-05-08&RoleName=faas&AssumeRolePolicyDocument=%7B%7D";
    let iam = aws.moto().await.post("/").header("authorization", &signed_for("iam"));
    iam.header("content-type", "application/x-www-form-urlencoded").body(role).await.expect(200);
    let provider = aws.provider().await;

    let binary_secret = json!({"name": "key", "rawValue": BASE64.encode(b"\xFF\x00hush")});
    provider.post("/system/secrets").json(binary_secret).await.expect(202);
    provider.write_secret("POST", "other", "x").await.expect(202);
    provider.deploy_live("shop", on_ecr("shop", "1").field("secrets", ["key", "other"])).await;

    let every_byte: Vec<u8> = (0..=255).cycle().take(4_600_000).collect();
    let request = provider.request("PATCH", "/function/shop/a%2Fb//c?x=1&x=%20&y");
    let request = request.header("x-twice", "one").header("x-twice", "two, é");
    let answer =
        request.header("content-type", "text/plain").body(every_byte.clone()).await.expect(201);
    assert_eq!(answer.header("x-request"), Some("PATCH /a%2Fb//c?x=1&x=%20&y"));
    let twice: Vec<&[u8]> =
        answer.headers.get_all("x-twice").iter().map(|value| value.as_bytes()).collect();
    assert_eq!(twice, [b"one".as_slice(), "two, é".as_bytes()]);
    assert!(answer.body == every_byte);

    assert_eq!(provider.get("/function/shop/secrets").await.body, b"key=\xFF\x00hush;other=x;");
    let head = provider.request("HEAD", "/function/shop/secrets").await.expect(201);
    assert_eq!(head.header("content-length"), Some("19"));
    provider.write_secret("PUT", "key", "changed").await.expect(202);
    provider.deploy_live("shop", on_ecr("shop", "2").field("secrets", ["key", "other"])).await;
    assert_eq!(provider.get("/function/shop/secrets").await.text(), "key=changed;other=x;");

    for path in ["huge", "crash"] {
        provider.get(&format!("/function/shop/{path}")).await.expect(500).naming(&["Can't reach"]);
    }
    crate::support::eventually_eq("a new watchdog", 201, async || {
        provider.call("shop").await.status
    })
    .await;
    assert!(emulator.output().contains("bytes that Lambda carries"));
    assert!(!emulator.output().contains("hush"));
}

#[tokio::test]
#[ignore = "needs the emulator and the shim"]
async fn the_shim_reads_the_frozen_events_and_gives_the_frozen_replies() {
    let frozen = include_str!("../../fixtures/formats-v8/lambda-events.json");
    let emulator = Emulator::start(&[]).await;
    for exchange in serde_json::from_str::<Vec<Value>>(frozen).unwrap() {
        let mut reply =
            emulator.endpoint.post(INVOKE).json(&exchange["event"]).await.expect(200).json();
        if let Some(Value::Array(headers)) = reply.pointer_mut("/answer/headers") {
            headers.retain(|pair| pair[0] != "server" && pair[0] != "date");
        }
        assert_eq!(reply, exchange["reply"]);
    }
}

#[tokio::test]
#[ignore = "needs the emulator and the shim"]
async fn a_watchdog_that_cannot_start_is_reported_as_not_sent() {
    let emulator = Emulator::start(&[("exit_at_start", "yes")]).await;
    let ping = json!({"version": 1, "secrets": {}, "request": null});
    let reply = emulator.endpoint.post(INVOKE).json(ping).await.expect(200).json();
    assert_eq!(reply["not_sent"]["cause"], "the watchdog has ended, with exit status: 3");
}

#[test]
#[ignore = "needs the shim"]
fn the_shim_needs_no_library_of_its_image() {
    let headers = succeeds(program("readelf").args(["--program-headers", "--dynamic"]).arg(shim()));
    assert!(headers.contains("LOAD") && !headers.contains("INTERP") && !headers.contains("NEEDED"));
}
