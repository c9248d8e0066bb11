//! Control requests as clients really send them, and as they should not.

use serde_json::json;

use crate::federation::fixtures::*;
use crate::support::*;

#[tokio::test]
async fn field_names_may_have_any_case_and_maps_may_be_null() {
    let (east, west, federator) = two_regions("").await;
    let shouted = json!({
        "Service": "echo", "IMAGE": "example/echo:1", "EnvVars": {"Mixed": "Case"},
        "Annotations": {"com.openfaas.federation.gateway": "west"},
        "labels": null, "secrets": null, "constraints": null, "limits": null, "namespace": "",
    });
    federator.post("/system/functions").json(shouted).await.expect(202);
    assert_eq!(holders(&[&east, &west], "echo"), "west");
    assert_eq!(west.function("echo").unwrap().spec["envVars"], json!({"Mixed": "Case"}));

    let scale = json!({"ServiceName": "echo", "Replicas": 2});
    federator.post("/system/scale-function/echo").json(scale).await.expect(202);
    assert_eq!(west.function("echo").unwrap().replicas, 2);
    federator.post("/system/secrets").json(json!({"Name": "key", "VALUE": "x"})).await.expect(202);
    assert_eq!(east.secret(DEFAULT_NAMESPACE, "key").unwrap(), b"x");
    federator.delete("/system/functions").json(json!({"FUNCTIONNAME": "echo"})).await.expect(202);
    assert!(!west.has("echo"));
}

#[tokio::test]
async fn the_content_type_and_the_framing_do_not_matter() {
    let (east, _west, federator) = two_regions("").await;
    let text = |name| function(name).0.to_string();
    let deploy = || federator.post("/system/functions");
    deploy().body(text("untyped")).await.expect(202);
    let form = "application/x-www-form-urlencoded";
    deploy().header("content-type", form).body(text("curled")).await.expect(202);
    deploy().body(format!("\u{feff}{}\r\n", text("notepad"))).await.expect(202);

    let (feed, chunks) = body::streamed();
    let chunked = deploy().streaming(chunks).spawn();
    for piece in text("chunked").as_bytes().chunks(7) {
        feed.send(piece.to_vec()).await;
    }
    drop(feed);
    chunked.await.unwrap().expect(202);
    federator.over_http2().create(function("second")).await.expect(202);
    assert_eq!(east.function_names(), ["chunked", "curled", "notepad", "second", "untyped"]);
    assert_eq!(federator.names_at("/system/functions?namespace=").await.len(), 5);
}

#[tokio::test]
async fn a_bad_request_is_a_400_with_its_cause_and_writes_nothing() {
    let (east, west, federator) = echo_on_both().await;
    for (method, target) in [
        ("POST", "/system/functions"),
        ("PUT", "/system/functions"),
        ("DELETE", "/system/functions"),
        ("POST", "/system/scale-function/echo"),
        ("POST", "/system/secrets"),
    ] {
        for malformed in ["", "{", "[]", "service: echo"] {
            let reply = federator.request(method, target).body(malformed).await;
            let reply = reply.expect(400).naming(&["JSON"]);
            // go-sdk reads a JSON body as success, whatever the status.
            assert!(reply.header("content-type").unwrap().starts_with("text/plain"), "{reply:?}");
        }
    }
    for name in ["Echo", "a_b", "a.b", "-a", "a/b", &"a".repeat(64)] {
        federator.create(function(name)).await.expect(400).naming(&[name]);
    }
    for (case, spec, cause) in [
        ("no name", function(""), "service"),
        ("no image", function("new").image(""), "image"),
        ("number as a label", function("new").field("labels", json!({"size": 3})), "labels"),
        ("unknown backend", function("new").on("north"), "north"),
        ("word for memory", function("new").entry("limits", "memory", "lots"), "lots"),
    ] {
        println!("case: {case}");
        federator.create(spec).await.expect(400).naming(&[cause]);
    }
    federator.remove("").await.expect(400);
    federator.write_secret("POST", "", "x").await.expect(400);
    let negative = json!({"serviceName": "echo", "replicas": -1});
    let reply = federator.post("/system/scale-function/echo").json(negative).await;
    reply.expect(400).naming(&["replicas"]);
    assert_unwritten(&[&east, &west]);
}

#[tokio::test]
async fn unknown_routes_and_methods_are_refused() {
    let (_east, _west, federator) = echo_on_both().await;
    federator.get("/system/nothing").await.expect(404);
    federator.get("/nothing").await.expect(404);
    federator.request("PATCH", "/system/functions").await.expect(405);
    for nameless in ["/function/", "/function/.openfaas-fn", "/function/echo.nowhere"] {
        federator.get(nameless).await.expect(404);
    }
}

#[tokio::test]
async fn slow_bodies_do_not_keep_a_deploy_out() {
    let (_east, _west, federator) = two_regions("").await;
    let login = basic("admin", &password("admin"));
    let head = format!(
        "POST /system/federation/explain HTTP/1.1\r\nHost: a\r\nAuthorization: {login}\r\n\
         Content-Length: 1000000\r\n\r\n"
    );
    let mut stalled = Vec::new();
    for _ in 0..100 {
        let mut raw = federator.raw().await;
        raw.send(format!("{head}{}", " ".repeat(20_000))).await;
        stalled.push(raw);
    }
    federator.deploy(function("echo")).await.expect(202);
}
