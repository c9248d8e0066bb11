//! A federator over a cluster and the provider.

use serde_json::Value;

use super::aws::{Aws, Provider, REGISTRY};
use super::fake::error;
use crate::support::{Backend, Federator, eventually, eventually_some, function};

async fn federator(cluster: &Backend, provider: &Provider, order: &str) -> Federator {
    let routing = format!(
        "
        backends:
          cluster: {{$cluster, max_inflight: 1}}
          lambda:
            url: {}
            auth: {{username: admin, password_file: admin-password}}
            overrides: {{images: {{ghcr.io/shop/: {REGISTRY}/faas/}}}}
        default: [{order}]
        ",
        provider.url()
    );
    let federator = Federator::start(&[cluster], &routing).await;
    federator.deploy(function("shop").image("ghcr.io/shop/shop:1")).await.expect(202);
    federator.await_available("shop", 2).await;
    federator
}

#[tokio::test]
#[ignore = "needs moto"]
async fn posts_spill_to_lambda_and_fail_over_to_it_and_each_runs_once() {
    let (aws, cluster) = (Aws::start().await, Backend::gateway("cluster"));
    let provider = aws.provider().await;
    let federator = federator(&cluster, &provider, "cluster, lambda").await;

    cluster.hold_calls();
    let held = federator.call("shop").body("first").spawn();
    cluster.await_running(1).await;
    assert_eq!(federator.call("shop").body("second").await.expect(200).backend(), "lambda");
    cluster.release_calls();
    assert_eq!(held.await.unwrap().expect(200).backend(), "cluster");

    cluster.kill();
    assert_eq!(federator.call("shop").body("third").await.expect(200).backend(), "lambda");
    assert_eq!((cluster.runs(), aws.lambda().calls.len()), (1, 2));
}

#[tokio::test]
#[ignore = "needs moto"]
async fn what_lambda_cannot_take_or_did_not_run_goes_to_the_cluster() {
    let (aws, cluster) = (Aws::start().await, Backend::gateway("cluster"));
    let provider = aws.provider().await;
    let federator = federator(&cluster, &provider, "lambda, cluster").await;
    federator.await_served_by("shop", "lambda").await;

    let before = aws.lambda().count("InvokeFunction");
    assert_eq!(federator.call("shop").body(vec![0; 5_000_000]).await.backend(), "cluster");
    let socket = federator
        .get("/function/shop")
        .header("connection", "upgrade")
        .header("upgrade", "websocket");
    assert_eq!(socket.await.backend(), "cluster");
    assert_eq!(federator.post("/async-function/shop").await.expect(202).backend(), "cluster");
    assert_eq!(aws.lambda().count("InvokeFunction"), before);
    for (header, reason) in
        [("upgrade%3Dwebsocket", "no WebSocket"), ("content-length%3D5000000", "4.6 MB")]
    {
        let plan =
            federator.report(&format!("explain/shop?header={header}")).await["calls"][0].clone();
        assert_eq!(plan["backends"][0], "cluster");
        assert!(plan["reasons"]["lambda"].as_str().unwrap().contains(reason), "{plan}");
    }

    for (status, name) in [
        (429, "TooManyRequestsException"),
        (413, "RequestTooLargeException"),
        (502, "ResourceNotReadyException"),
    ] {
        federator.await_served_by("shop", "lambda").await;
        aws.lambda().script("InvokeFunction", error(status, name, "as scripted"));
        assert_eq!(
            federator.call("shop").body("x").await.expect(200).backend(),
            "cluster",
            "{name}"
        );
    }
    federator.await_served_by("shop", "lambda").await;
    let runs = cluster.runs();
    aws.lambda().script("InvokeFunction", error(500, "ServiceException", "as scripted"));
    federator.call("shop").body("x").await.expect(500);
    assert_eq!(cluster.runs(), runs);
}

#[tokio::test]
#[ignore = "needs moto"]
async fn status_tells_of_an_update_that_has_failed_on_lambda() {
    let (aws, cluster) = (Aws::start().await, Backend::gateway("cluster"));
    let provider = aws.provider().await;
    let federator = federator(&cluster, &provider, "lambda, cluster").await;
    aws.lambda().is_stalled = true;
    federator.deploy(function("shop").image("ghcr.io/shop/shop:broken")).await.expect(202);
    assert_eq!(federator.report("wait/shop").await["detail"], "it is starting on lambda");
    aws.lambda().is_stalled = false;
    let stuck = eventually_some("status to show it", async || {
        Some(federator.report("status").await["releases"][0].clone()).filter(Value::is_object)
    });
    let stuck = stuck.await;
    assert_eq!(stuck["state"], "stuck");
    assert!(stuck["detail"].as_str().unwrap().contains("The image is an index"), "{stuck}");
    // Lambda comes first in the route, but only the cluster has the new code.
    assert_eq!(federator.call("shop").await.expect(200).backend(), "cluster");
    federator.call("shop").pinned("lambda").await.expect(200);

    federator.remove("shop").await.expect(202);
    eventually("Lambda to lose it", async || aws.lambda().functions.is_empty()).await;
}
