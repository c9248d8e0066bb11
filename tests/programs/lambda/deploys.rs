//! From a deploy to a version that takes calls, and what happens when Lambda objects.

use std::time::Duration;

use serde_json::{Value, json};

use super::aws::{Aws, Provider, REGISTRY, on_ecr};
use super::fake::error;
use crate::support::{eventually, eventually_eq, function};

const SHOP: &str = "faas_openfaas-fn_shop";

/// The tag and the variable `colour` of the version that answers a call.
async fn serving(provider: &Provider) -> (String, Value) {
    let told = provider.call("shop").await.expect(200).json();
    let tag = told["image"].as_str().unwrap().rsplit(':').next().unwrap();
    (tag.to_owned(), told["environment"]["colour"].clone())
}

#[tokio::test]
#[ignore = "needs moto"]
async fn an_update_switches_code_settings_and_secrets_in_one_step() {
    let aws = Aws::start().await;
    let provider = aws.provider().await;
    provider.write_secret("POST", "old-key", "hush-old").await.expect(202);
    let first = on_ecr("shop", "1").env("colour", "red").field("secrets", ["old-key"]);
    provider.deploy_live("shop", first.field("limits", json!({"memory": "1Gi"}))).await;
    assert_eq!(aws.lambda().functions[SHOP].versions["1"]["MemorySize"], 1024);

    aws.lambda().is_stalled = true;
    provider.update(on_ecr("shop", "2").env("colour", "blue")).await.expect(202);
    assert_eq!(provider.update_of("shop").await.as_deref(), Some("starting"));
    assert!(provider.call("shop").await.expect(200).json()["secrets"]["old-key"].is_string());
    aws.lambda().is_stalled = false;
    eventually("the new version", async || match serving(&provider).await {
        (tag, colour) if tag == "1" && colour == "red" => false,
        (tag, colour) if tag == "2" && colour == "blue" => true,
        mixed => panic!("a call met {mixed:?}"),
    })
    .await;
    assert_eq!(provider.call("shop").await.json()["secrets"], json!({}));

    // The previous version stays for its calls in flight, and an empty environment clears the old.
    for tag in ["3", "4"] {
        provider.deploy_live("shop", on_ecr("shop", tag)).await;
    }
    assert_eq!(serving(&provider).await, ("4".to_owned(), Value::Null));
    eventually_eq("old versions to go", ["3", "4"], async || aws.lambda().versions(SHOP)).await;

    provider.remove("shop").await.expect(202);
    provider.describe("shop").await.expect(404);
    provider.call("shop").await.expect(503).naming(&["No endpoints available for: shop."]);
    eventually("Lambda to lose it", async || aws.lambda().functions.is_empty()).await;
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_deploy_past_a_limit_names_it_and_reaches_neither_the_table_nor_lambda() {
    let aws = Aws::start().await;
    let provider = aws.provider().await;
    let shop = || on_ecr("shop", "1");
    let elsewhere = REGISTRY.replace("eu-west-1", "us-east-1");
    for (spec, words) in [
        (function("shop").image("ghcr.io/shop:1"), ["ghcr.io/shop:1", "not in ECR in eu-west-1"]),
        (function("shop").image(&format!("{elsewhere}/shop:1")), ["us-east-1", "not in ECR"]),
        (shop().env("AWS_REGION", "x"), ["reserves", "AWS_REGION"]),
        (shop().env("AWS_LAMBDA_RUNTIME_API", "x"), ["reserves", "AWS_LAMBDA_RUNTIME_API"]),
        (shop().env("my-name", "x"), ["my-name", "letters"]),
        (shop().env("token", &"hush".repeat(1100)), ["4412 bytes", "4096"]),
        (shop().field("limits", json!({"memory": "11Gi"})), ["11264 MiB", "10240 MiB"]),
        (shop().field("limits", json!({"memory": "lots"})), ["lots", "256Mi"]),
        (shop().env("exec_timeout", "1h"), ["exec_timeout", "900 s"]),
        (shop().annotation("big", &"a".repeat(400_000)), ["bytes", "350000"]),
        (shop().field("secrets", ["absent"]), ["absent", "not found"]),
    ] {
        let refusal = provider.create(spec).await.expect(400).naming(&words);
        assert!(!refusal.text().contains("hush"));
    }
    provider
        .write_secret("POST", "big", &"a".repeat(300_000))
        .await
        .expect(422)
        .naming(&["262144"]);
    assert!(aws.lambda().requests.is_empty());
    assert!(!aws.switches().operations.contains(&"TransactWriteItems".to_owned()));
}

/// A deploy waits 3 s for Lambda's objection. On a busy machine the objection may come later, and
/// is then in the listing.
async fn objection(provider: &Provider, reply: crate::support::Reply) -> String {
    match reply.expect_one_of(&[400, 202]) {
        refusal if refusal.status == 400 => refusal.text(),
        _ => provider.await_failure("shop").await,
    }
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_deploy_that_lambda_refuses_is_taken_back_and_says_why() {
    let aws = Aws::start().await;
    let provider = aws.provider().await;
    // The first write also makes moto load its code.
    provider.write_secret("POST", "key", "hush-secret").await.expect(202);

    aws.lambda().denied.insert("CreateFunction");
    provider
        .create(on_ecr("shop", "1"))
        .await
        .expect(400)
        .naming(&["right", "lambda:CreateFunction"]);
    assert!(provider.list().await.is_empty());
    aws.lambda().denied.clear();

    let first = on_ecr("shop", "1").env("colour", "red").field("secrets", ["key"]);
    provider.deploy_live("shop", first).await;
    let before = provider.describe("shop").await.json();
    provider.update(on_ecr("shop", "absent")).await.expect(400).naming(&["does not exist"]);
    assert_eq!(provider.describe("shop").await.json(), before);

    for (spec, cause) in [
        (on_ecr("shop", "broken"), "The image is an index"),
        (on_ecr("shop", "no-shim"), "Runtime.InvalidEntrypoint"),
        (on_ecr("shop", "2").env("REFUSED", "hush-variable"), "unable to configure"),
    ] {
        let said = objection(&provider, provider.update(spec).await).await;
        assert!(said.contains(cause) && !said.contains("hush"), "{said}");
        assert_eq!(serving(&provider).await, ("1".to_owned(), json!("red")));
    }
    assert!(!provider.process.stderr().contains("hush"));
    let on_lambda = json!(aws.lambda().functions[SHOP].versions).to_string();
    assert!(!on_lambda.contains("hush-secret"));
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_late_failure_leaves_the_old_code_serving_and_is_tried_again() {
    let aws = Aws::start().await;
    let provider = aws.provider_with(|command| _ = command.arg("--check-interval=200ms")).await;
    provider.deploy_live("shop", on_ecr("shop", "1")).await;
    aws.lambda().is_stalled = true;
    aws.lambda().denied.insert("PublishVersion");
    provider.update(on_ecr("shop", "2")).await.expect(202);
    aws.lambda().is_stalled = false;
    assert!(provider.await_failure("shop").await.contains("lambda:PublishVersion"));
    assert_eq!(serving(&provider).await.0, "1");
    assert_eq!(provider.describe("shop").await.json()["availableReplicas"], 1);

    aws.lambda().denied.clear();
    provider.await_live("shop").await;
    assert_eq!(serving(&provider).await.0, "2");
}

#[tokio::test]
#[ignore = "needs moto"]
async fn many_deploys_keep_within_the_rate_and_outlast_throttling_and_conflicts() {
    let aws = Aws::start().await;
    let providers = [aws.provider().await, aws.provider().await];
    aws.lambda().script("CreateFunction", error(429, "TooManyRequestsException", "Rate exceeded"));
    aws.lambda().script("PublishVersion", error(500, "ServiceException", "oops"));
    aws.lambda().script("PublishVersion", error(412, "PreconditionFailedException", "stale"));
    aws.lambda().script("InvokeFunction", error(500, "ServiceException", "oops"));
    // Names this long are cut, and differ only in their hashes.
    let names: Vec<String> =
        (0..10).map(|number| format!("{}-{number}", "long".repeat(15))).collect();
    let deploys = names.iter().zip(providers.iter().cycle());
    let deploys = deploys.map(|(name, provider)| provider.deploy_live(name, on_ecr(name, "1")));
    futures_util::future::join_all(deploys).await;

    let lambda = aws.lambda();
    assert_eq!(lambda.functions.len(), names.len());
    let is_shared = |action: &str| !["GetFunction", "InvokeFunction"].contains(&action);
    let times: Vec<_> = lambda.requests.iter().filter(|(action, _)| is_shared(action)).collect();
    assert!(times.len() > 20);
    for sixteen in times.windows(16) {
        assert!(sixteen[15].1 - sixteen[0].1 >= Duration::from_secs(1), "16 requests in a second");
    }
}

#[tokio::test]
#[ignore = "needs moto"]
async fn idle_versions_are_pinged_and_inactive_or_deleted_ones_come_back() {
    let aws = Aws::start().await;
    let flags = ["--check-interval=100ms", "--ping-interval=300ms"];
    let provider = aws.provider_with(|command| _ = command.args(flags)).await;
    provider.deploy_live("shop", on_ecr("shop", "1")).await;
    eventually("two more pings", async || aws.lambda().pings >= 3).await;
    assert!(aws.lambda().calls.is_empty());

    let state = |aws: &Aws| aws.lambda().functions[SHOP].versions["1"]["State"].clone();
    aws.lambda().functions.get_mut(SHOP).unwrap().versions.get_mut("1").unwrap()["State"] =
        json!("Inactive");
    eventually_eq("a ping to wake it", "Active", async || state(&aws)).await;
    provider.await_available("shop", 1).await;

    aws.lambda().functions.clear();
    eventually_eq("it to be made again", 200, async || provider.call("shop").await.status).await;
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_removal_that_lambda_refuses_is_finished_later_and_spares_a_new_namesake() {
    let aws = Aws::start().await;
    let provider = aws.provider_with(|command| _ = command.arg("--check-interval=200ms")).await;
    provider.deploy_live("shop", on_ecr("shop", "1")).await;
    provider.deploy_live("cart", on_ecr("cart", "1")).await;
    aws.lambda().denied.insert("DeleteFunction");
    provider.remove("shop").await.expect(202);
    provider.remove("cart").await.expect(202);
    eventually("two refusals", async || aws.lambda().count("DeleteFunction") >= 2).await;
    provider.deploy_live("shop", on_ecr("shop", "2")).await;

    aws.lambda().denied.clear();
    let names = async || Vec::from_iter(aws.lambda().functions.keys().cloned());
    eventually_eq("only the new function", [SHOP], names).await;
    assert_eq!(serving(&provider).await.0, "2");
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_deploy_waits_for_a_slow_deletion_of_its_namesake() {
    let aws = Aws::start().await;
    let provider = aws.provider().await;
    provider.deploy_live("shop", on_ecr("shop", "1")).await;
    let gate = tokio_util::sync::CancellationToken::new();
    aws.switches().deletion_gate = Some(gate.clone());
    provider.remove("shop").await.expect(202);
    eventually("the deletion to be sent", async || aws.switches().deletion_gate.is_none()).await;
    provider.create(on_ecr("shop", "2")).await.expect(202);
    gate.cancel();
    eventually("the deletion to land", async || aws.lambda().count("DeleteFunction") == 1).await;
    provider.await_live("shop").await;
    assert_eq!(serving(&provider).await.0, "2");
}
